#include "update/averager.hpp"

#include <fmt/format.h>

#include <utility>

#include "update/draws.hpp"
#include "update/switched_rule.hpp"

namespace sgdcast {

void Averager::check_atoms(double total) {
  if (total > max_atoms) {
    throw InputError("model", fmt::format("averaging over its random variables takes {:.7g} points, and the limit is "
                                          "{:.7g}; use the method simulation",
                                          total, max_atoms));
  }
}

SampleRule product_rule(const Matrix& rows, const std::vector<Quadrature>& rules, std::optional<size_t> leading) {
  const size_t row_count = std::max<size_t>(rows.rows, 1);
  double total = row_count;
  for (const Quadrature& rule : rules) total *= rule.nodes.size();
  Averager::check_atoms(total);
  Matrix atoms(0, rows.columns + rules.size());
  Vector weights;
  Vector atom(atoms.columns);
  for (size_t k = 0; k < total; ++k) {
    size_t rest = k;
    double weight = 1.0 / row_count;
    const auto next = [&](size_t count) { return std::exchange(rest, rest / count) % count; };
    const auto draw = [&](size_t j) {
      const size_t node = next(rules[j].nodes.size());
      atom[rows.columns + j] = rules[j].nodes[node];
      weight *= rules[j].weights[node];
    };
    if (leading) draw(*leading);
    if (!rows.empty()) std::ranges::copy(rows.row(next(row_count)), atom.begin());
    for (size_t j = 0; j < rules.size(); ++j) {
      if (j != leading) draw(j);
    }
    if (weight < 1e-17 && total > 2000) continue;
    append(atoms.values, atom);
    ++atoms.rows;
    weights.push_back(weight);
  }
  scale(weights, 1 / sum(weights));
  return {transpose(atoms), weights};
}

Averager::Averager(const SampledUpdate& update, const std::vector<Formula>& formulas, double atoms)
    : dimension_(update.direction.size()), program_(formulas) {
  const size_t first_law = dimension_ + update.rows.columns;
  std::vector<int> degrees(update.laws.size());
  double open = 0;
  for (size_t j = 0; j < degrees.size(); ++j) {
    for (const Formula& formula : formulas) degrees[j] = std::max(degrees[j], formula.degree(first_law + j));
    open += degrees[j] > 120 && !update.laws[j].is_discrete() ? 1 : 0;
  }
  is_exact_ = open == 0;
  const std::vector<Vector> cuts = cuts_in_draws(update, formulas);
  std::vector<Quadrature> rules;
  for (size_t j = 0; j < degrees.size(); ++j) {
    const Law& law = update.laws[j];
    const double share = std::pow(atoms, 1 / std::max(open, 1.0));
    // A smooth integrand needs fewer nodes, and the even rule, unlike Gauss's, bears poles near the real line.
    const size_t count =
        2 * ceil_size(std::min(share, degrees[j] == Formula::rough ? atoms / 4 : std::sqrt(atoms)) / 2);
    rules.push_back(degrees[j] <= 120 ? law.gauss_rule(degrees[j] / 2 + 1)
                    : degrees[j] < Formula::rough && law.kind != Law::Kind::normal
                        ? law.gauss_rule(std::min<size_t>(count / 2, 64))
                        : cut_rule(law, cuts[j], count));
  }
  rule_ = product_rule(update.rows, rules);
  if (atoms <= plain_atoms) return;
  if (const std::optional<Switches> switches = moving_switches(update, program_)) {
    const size_t j = switches->law;
    const size_t count = std::min(rules[j].nodes.size(), ceil_size(2 * std::sqrt(atoms)));
    for (size_t k = 0; k < rules.size(); ++k) {
      if (switches->covers(k)) rules[k] = update.laws[k].gauss_rule(1);
    }
    switched_ =
        std::make_shared<const SwitchedLaw>(update, *switches, product_rule(update.rows, rules), cuts[j], count);
  }
}

double Averager::cost() const {
  constexpr double in_vectors = 0.25;
  if (!switched_) return in_vectors * operations();
  return switched_->size() * (SwitchedLaw::cutting + in_vectors * program_.instructions.size());
}

Matrix Averager::switched_means(View points) const {
  Matrix means(program_.outputs.size(), points.size() / dimension_);
  Evaluator evaluator(program_);
  SwitchedRule rules(switched_);
  Vector state(dimension_);
  Vector values;
  for (size_t k = 0; k < means.columns; ++k) {
    for (size_t i = 0; i < dimension_; ++i) state[i] = points[i * means.columns + k];
    const auto& [samples, weights] = rules.at(state);
    values.resize(means.rows * weights.size());
    evaluator.evaluate(inputs_of(state, samples), values);
    for (size_t f = 0; f < means.rows; ++f)
      means(f, k) = dot(View(values).subspan(f * weights.size(), weights.size()), weights);
  }
  return means;
}

Matrix Averager::means(View points) const {
  if (switched_) return switched_means(points);
  const size_t count = points.size() / dimension_;
  const size_t atoms = rule_.weights.size();
  Matrix means(program_.outputs.size(), count);
  Evaluator evaluator(program_);
  std::vector<View> inputs(dimension_ + rule_.samples.rows);
  const auto over_atoms = atoms > std::min<size_t>(count, 256);  // Whichever fills the evaluator's batches.
  Matrix values(means.rows, over_atoms ? atoms : count);
  for (size_t k = 0; k < (over_atoms ? count : atoms); ++k) {
    for (size_t i = 0; i < dimension_; ++i)
      inputs[i] = over_atoms ? points.subspan(i * count + k, 1) : points.subspan(i * count, count);
    for (size_t j = 0; j < rule_.samples.rows; ++j)
      inputs[dimension_ + j] = over_atoms ? rule_.samples.row(j) : rule_.samples.row(j).subspan(k, 1);
    evaluator.evaluate(inputs, values.values);
    if (!over_atoms) add_scaled(means.values, rule_.weights[k], values.values);
    for (size_t f = 0; over_atoms && f < means.rows; ++f) means(f, k) = dot(values.row(f), rule_.weights);
  }
  return means;
}

std::vector<Extremes> Averager::enclose(const Box& box) const {
  const std::vector<Extremes> values = enclose_each(program_, box, rule_.samples);
  const size_t atoms = rule_.weights.size();
  std::vector<Extremes> means(program_.outputs.size());
  for (size_t f = 0; f < means.size(); ++f) {
    for (size_t k = 0; k < atoms; ++k) {
      means[f].low += rule_.weights[k] * values[f * atoms + k].low;
      means[f].high += rule_.weights[k] * values[f * atoms + k].high;
    }
  }
  return means;
}

// For each atom, the most that it makes of any mean's size or range over any of the boxes.
Vector Averager::greatest_shares(std::span<const Box> boxes) const {
  constexpr double endless = 1e200;
  const size_t atoms = rule_.weights.size();
  Vector greatest = rule_.weights;
  Vector parts(atoms);
  for (const Box& box : boxes) {
    const std::vector<Extremes> values = enclose_each(program_, box, rule_.samples);
    for (size_t row = 0; row < 2 * program_.outputs.size(); ++row) {
      for (size_t k = 0; k < atoms; ++k) {
        const auto [low, high, unused] = values[row / 2 * atoms + k];
        parts[k] = rule_.weights[k] * std::min(endless, or_inf(row % 2 == 0 ? high - low : std::max(-low, high)));
      }
      const double total = sum(parts);
      for (size_t k = 0; k < atoms && total > 0; ++k) greatest[k] = std::max(greatest[k], parts[k] / total);
    }
  }
  return greatest;
}

// Systematic sampling in proportion to those shares. Each atom that is taken stands for those that were not.
Averager Averager::thinned(std::span<const Box> boxes) const {
  constexpr double sure_share = 1.0 / 12;
  const Vector shares = greatest_shares(boxes);
  Matrix atoms(0, rule_.samples.rows);
  Vector weights;
  double due = 0.5;
  for (size_t k = 0; k < shares.size(); ++k) {
    const double chance = std::min(1.0, shares[k] / sure_share);
    due += chance;
    if (due < 1) continue;
    due -= 1;
    for (size_t j = 0; j < atoms.columns; ++j) atoms.values.push_back(rule_.samples(j, k));
    ++atoms.rows;
    weights.push_back(rule_.weights[k] / chance);
  }
  scale(weights, 1 / sum(weights));
  return {dimension_, program_, {transpose(atoms), std::move(weights)}};
}

double Averager::reach(View state, size_t axis, size_t count) const {
  constexpr double wanted = 0.2;
  Evaluator evaluator(program_);
  Vector moved(state.begin(), state.end());
  const std::vector<View> inputs = inputs_of(moved, rule_.samples);
  std::array values{Matrix(program_.outputs.size(), rule_.weights.size()),
                    Matrix(program_.outputs.size(), rule_.weights.size())};
  // The change is mostly in proportion to the distance. Where it is not, the bracket closes in.
  std::array<double, 2> bracket{0, inf};
  double distance = (1 + std::abs(state[axis])) / 30;
  for (int round = 0; round < 30 && bracket[1] > 2 * bracket[0]; ++round) {
    for (size_t side = 0; side < 2; ++side) {
      moved[axis] = state[axis] + (side == 0 ? -distance : distance);
      evaluator.evaluate(inputs, values[side].values);
    }
    double change = 0;
    double size = 0;
    for (size_t f = 0; f < count; ++f) {
      for (size_t k = 0; k < rule_.weights.size(); ++k) {
        change += rule_.weights[k] * std::abs(values[1](f, k) - values[0](f, k));
        size += rule_.weights[k] * (std::abs(values[1](f, k)) + std::abs(values[0](f, k))) / 2;
      }
    }
    const double factor = change > 0 ? wanted * size / change : inf;
    if (std::abs(factor - 1) < wanted) return factor * distance;
    bracket[factor > 1 ? 0 : 1] = distance;
    distance =
        bracket[0] > 0 && bracket[1] < inf ? std::sqrt(bracket[0] * bracket[1]) : distance * std::min(factor, 8.0);
  }
  return bracket[0] > 0 ? bracket[0] : distance;
}

}  // namespace sgdcast
