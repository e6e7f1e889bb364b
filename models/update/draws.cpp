#include "update/draws.hpp"

#include <bit>
#include <boost/math/special_functions/erf.hpp>
#include "formula/breakpoints.hpp"

namespace sgdcast {
namespace {

constexpr size_t most_cuts = 200;
constexpr double root3 = std::numbers::sqrt3;

// In deviations from the mean.
Piece support(const Law& law) {
  return law.kind == Law::Kind::normal    ? Piece{-8.5, 8.5}
         : law.kind == Law::Kind::uniform ? Piece{-root3, root3}
                                          : Piece{-1, 32};
}

// Up to a factor.
double density(const Law& law, double z) {
  return law.kind == Law::Kind::normal ? std::exp(-z * z / 2) : law.kind == Law::Kind::uniform ? 1 : std::exp(-z);
}

// (point, axis): those whose coordinates are whole but for a shift.
Matrix lattice_in_ball(size_t dimension, double shift, double radius) {
  Matrix points(1, 0);
  for (size_t j = 0; j < dimension; ++j) {
    Matrix longer(0, j + 1);
    for (size_t q = 0; q < points.rows; ++q) {
      const double left = std::sqrt(std::max(0.0, square(radius) - dot(points.row(q), points.row(q))));
      for (double k = std::ceil(-left - shift); k + shift <= left; ++k, ++longer.rows) {
        append(longer.values, points.row(q));
        longer.values.push_back(k + shift);
      }
    }
    points = std::move(longer);
  }
  return points;
}

}  // namespace

double probability(const Law& law, Piece piece) {
  if (law.kind == Law::Kind::uniform) return piece.to - piece.from;
  if (law.kind == Law::Kind::exponential) return std::exp(-piece.from) - std::exp(-piece.to);
  const double outward = (piece.from + piece.to < 0 ? -1 : 1) / std::numbers::sqrt2;
  return std::abs(std::erfc(outward * piece.from) - std::erfc(outward * piece.to));
}

void add_gauss_pair(const Law& law, Piece panel, Quadrature& rule) {
  for (const double side : {-1, 1}) {
    rule.nodes.push_back(std::lerp(panel.from, panel.to, (1 + side / root3) / 2));
    rule.weights.push_back(density(law, rule.nodes.back()) * (panel.to - panel.from));
  }
}

std::vector<View> inputs_of(View state, const Matrix& samples) {
  std::vector<View> inputs;
  inputs.reserve(state.size() + samples.rows);
  for (size_t i = 0; i < state.size(); ++i) inputs.push_back(state.subspan(i, 1));
  for (size_t j = 0; j < samples.rows; ++j) inputs.push_back(samples.row(j));
  return inputs;
}

std::vector<Vector> cuts_in_draws(const SampledUpdate& update, const std::vector<Formula>& formulas) {
  std::vector<Vector> cuts(update.laws.size());
  for (size_t j = 0; j < cuts.size(); ++j) {
    const Law& law = update.laws[j];
    const size_t variable = update.direction.size() + update.rows.columns + j;
    const auto is_rough = [&](const Formula& formula) { return formula.degree(variable) == Formula::rough; };
    if (law.is_discrete() || std::ranges::none_of(formulas, is_rough)) continue;
    const auto [low, high] = support(law);
    try {
      cuts[j] = find_breakpoints(Program(formulas), variable, law.mean + low * law.deviation,
                                 law.mean + high * law.deviation);
    } catch (const InputError&) {  // So many jumps are as good as none.
      continue;
    }
    if (cuts[j].size() > most_cuts) cuts[j].clear();
  }
  return cuts;
}

std::vector<Vector> panel_ends(const Law& law, View cuts, size_t count) {
  Vector standard;
  for (const double cut : cuts) standard.push_back((cut - law.mean) / law.deviation);
  const auto [low, high] = support(law);
  std::vector<Vector> stretches;
  for (const Piece piece : pieces(low, high, standard)) {
    const size_t panels = ceil_size(std::max(count / 2.0, 8.0) * (piece.to - piece.from) / (high - low));
    Vector& ends = stretches.emplace_back();
    for (size_t k = 0; k <= panels; ++k) ends.push_back(std::lerp(piece.from, piece.to, 1.0 * k / panels));
  }
  return stretches;
}

Quadrature cut_rule(const Law& law, View cuts, size_t count) {
  if (cuts.empty()) return law.even_rule(count);
  Quadrature rule;
  for (const Vector& ends : panel_ends(law, cuts, count)) {
    for (size_t k = 0; k + 1 < ends.size(); ++k) add_gauss_pair(law, {ends[k], ends[k + 1]}, rule);
    const Span own = Span(rule.weights).last(2 * (ends.size() - 1));
    scale(own, probability(law, {ends.front(), ends.back()}) / sum(own));
  }
  for (double& node : rule.nodes) node = law.mean + law.deviation * node;
  scale(rule.weights, 1 / sum(rule.weights));
  return rule;
}

// Frolov's rule on the unit cube. Its turn is a cosine transform, which keeps the dual lattice as far from the axes as
// can be. The shift puts its mirror image between its points, which doubles it for an even integrand. The quantiles of
// a wider normal law take the cube to the draws, so that the integrand vanishes smoothly on the faces.
SampleRule normal_lattice(size_t dimension, double side, double reach) {
  using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  constexpr double shift = 0.25;
  constexpr double usual_deviation = 2.5;
  constexpr double at_reach = 4;  // Points that would lie beyond it along an axis.
  if (dimension == 0) return {Matrix(0, 1), {1}};
  const auto quantile = [](double x) { return std::numbers::sqrt2 * boost::math::erf_inv(x, InDouble()); };
  // Few points need a wider law to go as far, and then more of them to be as close.
  const double deviation = std::max(usual_deviation, reach / quantile(1 / (1 + at_reach / std::pow(side, dimension))));
  side *= deviation / usual_deviation;
  const Matrix points = lattice_in_ball(dimension, shift, side * std::sqrt(dimension) / 2);
  const double period = 2 * dimension + (std::has_single_bit(dimension) ? 0 : 1);
  Matrix turn(dimension, dimension);
  for (size_t i = 0; i < dimension; ++i) {
    for (size_t j = 0; j < dimension; ++j)
      turn(i, j) = 4 / side / std::sqrt(period) * std::cos((2 * i + 1) * (2 * j + 1) * pi / (2 * period));
  }
  Matrix cube = multiply(points, turn);  // It is symmetric.
  Matrix draws(0, dimension);
  Vector weights;
  for (size_t q = 0; q < cube.rows; ++q) {
    const Span z = cube.row(q);
    if (max_abs(z) >= 1) continue;
    for (double& each : z) each = deviation * quantile(each);
    if (norm(z) > reach) continue;
    append(draws.values, z);
    ++draws.rows;
    weights.push_back(std::exp(dot(z, z) * (1 / square(deviation) - 1) / 2));
  }
  scale(weights, 1 / sum(weights));
  return {transpose(draws), weights};
}

SampleRule crossed(const SampleRule& rule, const SampleRule& lattice, const NormalVariables& variables) {
  const size_t points = lattice.weights.size();
  Averager::check_atoms(1.0 * rule.weights.size() * points);
  SampleRule all{Matrix(rule.samples.rows, rule.weights.size() * points)};
  for (size_t q = 0; q < all.samples.columns; ++q) {
    for (size_t j = 0; j < rule.samples.rows; ++j) all.samples(j, q) = rule.samples(j, q / points);
    for (size_t k = 0; k < variables.size(); ++k)
      all.samples(variables[k].number, q) += variables[k].deviation * lattice.samples(k, q % points);
    all.weights.push_back(rule.weights[q / points] * lattice.weights[q % points]);
  }
  return all;
}

Turner::Turner(const Matrix& samples, NormalVariables variables)
    : variables_(std::move(variables)), standard_(0, samples.columns) {
  for (const auto& [number, mean, deviation] : variables_) {
    for (const double x : samples.row(number)) standard_.values.push_back((x - mean) / deviation);
    ++standard_.rows;
  }
}

// Each pair of axes is turned by an angle that goes round at an irrational pace.
void Turner::operator()(double number, Matrix& samples) const {
  Matrix rotation = identity(variables_.size());
  double pace = 1;
  for (size_t i = 0; i < rotation.rows; ++i) {
    for (size_t j = 0; j < i; ++j) {
      const double angle = number * (pace = std::sqrt(pace + 1 + i + j));
      const Vector first(rotation.row(i).begin(), rotation.row(i).end());
      scale(rotation.row(i), std::cos(angle));
      add_scaled(rotation.row(i), std::sin(angle), rotation.row(j));
      scale(rotation.row(j), std::cos(angle));
      add_scaled(rotation.row(j), -std::sin(angle), first);
    }
  }
  for (size_t i = 0; i < rotation.rows; ++i) {
    const Span own = samples.row(variables_[i].number);
    std::ranges::fill(own, variables_[i].mean);
    for (size_t j = 0; j < rotation.rows; ++j)
      add_scaled(own, variables_[i].deviation * rotation(i, j), standard_.row(j));
  }
}

}  // namespace sgdcast
