#include "update/switched_rule.hpp"

#include "update/draws.hpp"

namespace sgdcast {
namespace {

constexpr double inside = 1e-9;  // Of a panel: how far from its ends a switch is read, since it may jump there.
constexpr double negligible = 1e-17;

// Regula falsi, in which an end that stays loses half its value.
struct Bracket {
  size_t panel;
  std::array<double, 2> places;
  std::array<double, 2> values;

  double guess() const { return std::lerp(places[0], places[1], values[0] / (values[0] - values[1])); }

  void narrow(double value) {
    const double place = guess();
    if ((value < 0) == (values[1] < 0)) {
      values[0] /= 2;
    } else {
      places[0] = places[1];
      values[0] = values[1];
    }
    places[1] = place;
    values[1] = value;
  }
};

}  // namespace

SwitchedLaw::SwitchedLaw(const SampledUpdate& update, const Switches& switches, SampleRule other_atoms, View cuts,
                         size_t count)
    : law(update.laws[switches.law]),
      row(update.rows.columns + switches.law),
      are_straight(switches.are_straight),
      is_flat(switches.is_flat),
      others(std::move(other_atoms)) {
  if (switches.before) before = std::make_shared<const SwitchedLaw>(update, *switches.before, others, View(), 2);
  for (const Formula& formula : switches.formulas) programs.emplace_back(std::vector{formula});
  for (const Vector& stretch : panel_ends(law, cuts, count)) append(ends, View(stretch).subspan(ends.empty() ? 0 : 1));
  for (size_t k = 0; k + 1 < ends.size(); ++k) add_gauss_pair(law, {ends[k], ends[k + 1]}, even);
}

SwitchedRule::SwitchedRule(std::shared_ptr<const SwitchedLaw> fixed)
    : fixed_(std::move(fixed)), others_(&fixed_->others) {
  if (fixed_->before) before_ = std::make_unique<SwitchedRule>(fixed_->before);
  for (const Program& program : fixed_->programs) evaluators_.emplace_back(program);
}

void SwitchedRule::gather() {
  Matrix& samples = rule_.samples;
  samples.rows = others_->samples.rows;
  samples.columns = atoms_.size();
  samples.values.resize(samples.rows * samples.columns);
  for (size_t j = 0; j < samples.rows; ++j) {
    const View from = others_->samples.row(j);
    const Span to = samples.row(j);
    for (size_t q = 0; q < to.size(); ++q)
      to[q] = j == fixed_->row ? fixed_->law.mean + fixed_->law.deviation * places_[q] : from[atoms_[q]];
  }
}

Vector SwitchedRule::values_of(Evaluator& formula, View state) {
  gather();
  Vector values(atoms_.size());
  formula.evaluate(inputs_of(state, rule_.samples), values);
  atoms_.clear();
  places_.clear();
  return values;
}

void SwitchedRule::cut(Evaluator& formula, View state) {
  const auto near_ends = [](const Panel& panel) {
    const double margin = inside * (panel.to - panel.from);
    return std::array{panel.from + margin, panel.to - margin};
  };
  for (const Panel& panel : panels_) {
    atoms_.insert(atoms_.end(), 2, panel.atom);
    append(places_, near_ends(panel));
  }
  const Vector values = values_of(formula, state);
  std::vector<Bracket> brackets;
  for (size_t k = 0; k < panels_.size(); ++k) {
    const std::array both{values[2 * k], values[2 * k + 1]};
    if ((both[0] < 0) != (both[1] < 0) && all_finite(both)) brackets.push_back({k, near_ends(panels_[k]), both});
  }
  if (brackets.empty()) return;
  constexpr int rounds = 40;
  for (int round = 0; round < rounds && !fixed_->are_straight; ++round) {
    for (const Bracket& each : brackets) {
      atoms_.push_back(panels_[each.panel].atom);
      places_.push_back(each.guess());
    }
    const Vector found = values_of(formula, state);
    bool is_done = true;
    for (size_t k = 0; k < brackets.size(); ++k) {
      if (!std::isfinite(found[k]) || std::abs(brackets[k].guess() - brackets[k].places[1]) < square(inside)) continue;
      brackets[k].narrow(found[k]);
      is_done = false;
    }
    if (is_done) break;
  }
  std::vector<Panel> finer;
  auto next = brackets.begin();
  for (size_t k = 0; k < panels_.size(); ++k) {
    finer.push_back(panels_[k]);
    if (next == brackets.end() || next->panel != k) continue;
    finer.back().to = (next++)->guess();
    finer.push_back({panels_[k].atom, finer.back().to, panels_[k].to});
  }
  panels_ = std::move(finer);
}

void SwitchedRule::add_node(size_t atom, double place, double weight) {
  if (weight < negligible) return;
  atoms_.push_back(atom);
  places_.push_back(place);
  rule_.weights.push_back(weight);
}

// All first pieces come first, and so on, so that neighbouring nodes land side by side.
void SwitchedRule::add_pieces() {
  const double whole = probability(fixed_->law, {fixed_->ends.front(), fixed_->ends.back()});
  std::vector<size_t> round;
  for (size_t k = 0; k < panels_.size(); ++k) {
    if (k == 0 || panels_[k].atom != panels_[k - 1].atom) round.push_back(k);
  }
  while (!round.empty()) {
    for (size_t& k : round) {
      const auto [atom, from, to] = panels_[k++];
      add_node(atom, (from + to) / 2, others_->weights[atom] * probability(fixed_->law, {from, to}) / whole);
    }
    std::erase_if(round, [&](size_t k) { return k == panels_.size() || panels_[k].atom != panels_[k - 1].atom; });
  }
}

void SwitchedRule::add_panels() {
  const Vector& ends = fixed_->ends;
  const double whole = sum(fixed_->even.weights);
  Quadrature part;
  size_t k = 0;  // The even panel in which the next one begins.
  for (const auto& [atom, from, to] : panels_) {
    if (from == ends.front()) k = 0;
    for (; k + 1 < ends.size() && ends[k] < to; ++k) {
      const bool is_whole = ends[k] >= from && ends[k + 1] <= to;
      if (!is_whole) {
        part.nodes.clear();
        part.weights.clear();
        add_gauss_pair(fixed_->law, {std::max(from, ends[k]), std::min(to, ends[k + 1])}, part);
      }
      const Quadrature& pairs = is_whole ? fixed_->even : part;
      for (const size_t q : {is_whole ? 2 * k : 0, is_whole ? 2 * k + 1 : 1})
        add_node(atom, pairs.nodes[q], others_->weights[atom] * pairs.weights[q] / whole);
      if (ends[k + 1] > to) break;
    }
  }
}

const SampleRule& SwitchedRule::at(View state) {
  const Vector& ends = fixed_->ends;
  if (before_) others_ = &before_->at(state);
  panels_.clear();
  atoms_.clear();
  places_.clear();
  const size_t stride = fixed_->are_straight ? ends.size() - 1 : 1;
  for (size_t atom = 0; atom < others_->weights.size(); ++atom) {
    for (size_t k = 0; k + 1 < ends.size(); k += stride) panels_.push_back({atom, ends[k], ends[k + stride]});
  }
  for (Evaluator& formula : evaluators_) cut(formula, state);
  rule_.weights.clear();
  fixed_->is_flat ? add_pieces() : add_panels();
  scale(rule_.weights, 1 / sum(rule_.weights));
  gather();
  return rule_;
}

}  // namespace sgdcast
