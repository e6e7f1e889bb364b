#include "update/draws.hpp"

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

SampleRule normal_lattice(size_t dimension, double spacing, double reach) {
  constexpr double even = 5;  // The points are evenly spaced in asinh(z / even).
  Matrix points(1, 0);
  Vector weights{1};
  for (size_t j = 0; j < dimension; ++j) {
    Matrix longer(0, j + 1);
    Vector shares;
    for (size_t q = 0; q < points.rows; ++q) {
      const double left = std::sqrt(std::max(0.0, square(reach) - dot(points.row(q), points.row(q))));
      const double end = even * std::asinh(left / even) / spacing;
      const double shift = std::fmod(0.25 + q * std::numbers::phi, 1);
      for (double k = std::ceil(-end - shift); k + shift <= end; ++k, ++longer.rows) {
        const double u = (k + shift) * spacing / even;
        append(longer.values, points.row(q));
        longer.values.push_back(even * std::sinh(u));
        shares.push_back(weights[q] * std::cosh(u) * std::exp(-square(longer.values.back()) / 2));
      }
    }
    points = std::move(longer);
    weights = std::move(shares);
  }
  const double cosine = 1 / std::hypot(1, std::numbers::phi - 1);
  const double sine = cosine * (std::numbers::phi - 1);
  for (size_t q = 0; q < points.rows; ++q) {
    for (size_t j = 1; j < dimension; ++j) {
      const std::array pair{points(q, j - 1), points(q, j)};
      points(q, j - 1) = cosine * pair[0] - sine * pair[1];
      points(q, j) = sine * pair[0] + cosine * pair[1];
    }
  }
  scale(weights, 1 / sum(weights));
  return {transpose(points), weights};
}

SampleRule crossed(const SampleRule& rule, const SampleRule& lattice, const std::vector<size_t>& variables,
                   View deviations) {
  const size_t points = lattice.weights.size();
  Averager::check_atoms(1.0 * rule.weights.size() * points);
  SampleRule all{Matrix(rule.samples.rows, rule.weights.size() * points)};
  for (size_t q = 0; q < all.samples.columns; ++q) {
    for (size_t j = 0; j < rule.samples.rows; ++j) all.samples(j, q) = rule.samples(j, q / points);
    for (size_t k = 0; k < variables.size(); ++k)
      all.samples(variables[k], q) += deviations[k] * lattice.samples(k, q % points);
    all.weights.push_back(rule.weights[q / points] * lattice.weights[q % points]);
  }
  return all;
}

}  // namespace sgdcast
