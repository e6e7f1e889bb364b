#include "update/switches.hpp"

namespace sgdcast {
namespace {

constexpr size_t most_switches = 16;
constexpr int curved = 2;

/// An instruction, as it depends on one variable.
struct Part {
  Formula formula;
  bool has_others = false;
};

int piecewise_degree(Op op, int a, int b, int c) {
  switch (op) {
    case Op::sign:
    case Op::less:
    case Op::less_equal:
    case Op::equal:
      return 0;
    case Op::negate:
    case Op::abs:
    case Op::add:
    case Op::subtract:
    case Op::min:
    case Op::max:
      return std::max(a, b);
    case Op::multiply:
      return std::min(a + b, curved);
    case Op::divide:
      return b == 0 ? a : curved;
    case Op::select:
      return std::max(b, c);
    default:
      return a + b > 0 ? curved : 0;
  }
}

// Of each instruction in one variable, between its jumps and corners, up to `curved`.
std::vector<int> piecewise_degrees(const Program& program, size_t variable) {
  std::vector<int> degrees;
  for (const auto& [op, value, arguments, slot] : program.instructions) {
    std::array<int, 3> below{};
    for (size_t k = 0; k < arity(op); ++k) below[k] = degrees[arguments[k]];
    degrees.push_back(op == Op::variable && value == variable ? 1 : piecewise_degree(op, below[0], below[1], below[2]));
  }
  return degrees;
}

bool is_flat(const Program& program, const std::vector<int>& degrees) {
  return std::ranges::all_of(program.outputs, [&](size_t i) { return degrees[i] == 0; });
}

size_t variable_of(const SampledUpdate& update, size_t law) {
  return update.direction.size() + update.rows.columns + law;
}

struct Candidate {
  Switches switches;
  size_t moving_jumps = 0;
};

Candidate candidate(const Program& program, size_t law, size_t variable) {
  Candidate found{{.law = law, .are_straight = true}};
  const std::vector<int> degrees = piecewise_degrees(program, variable);
  std::vector<Part> parts;
  for (const auto& [op, value, arguments, slot] : program.instructions) {
    if (arity(op) == 0) {
      parts.push_back({op == Op::variable ? Formula::variable(static_cast<size_t>(value)) : Formula(value),
                       op == Op::variable && value != variable});
      continue;
    }
    std::array<Part, 3> below;
    for (size_t k = 0; k < arity(op); ++k) below[k] = parts[arguments[k]];
    const auto& [a, b, c] = below;
    const Part& part = parts.emplace_back(
        Part{apply(op, a.formula, b.formula, c.formula), a.has_others || b.has_others || c.has_others});
    const int degree = std::max(degrees[arguments[0]], arity(op) > 1 ? degrees[arguments[1]] : 0);
    if (degree == 0) continue;
    if (op == Op::floor) return {};
    const bool jumps = op == Op::sign || op == Op::less || op == Op::less_equal;
    if (!jumps && op != Op::abs && op != Op::min && op != Op::max) continue;
    found.moving_jumps += jumps && part.has_others ? 1 : 0;
    const Formula gap = a.formula - b.formula;
    // A turning point lies between any two zeros, however close.
    if (degree == curved) found.switches.formulas.push_back(gap.derivative(variable));
    found.switches.formulas.push_back(gap);
    found.switches.are_straight = found.switches.are_straight && degree < curved;
  }
  found.switches.is_flat = found.switches.are_straight && is_flat(program, degrees);
  return found.switches.formulas.size() > most_switches ? Candidate() : found;
}

bool stands_alone(const SampledUpdate& update, const Switches& switches) {
  for (size_t j = 0; j < update.laws.size(); ++j) {
    const auto has_draw = [&](const Formula& formula) { return formula.degree(variable_of(update, j)) > 0; };
    if (j != switches.law && !update.laws[j].is_discrete() && std::ranges::any_of(switches.formulas, has_draw))
      return false;
  }
  return switches.is_flat;
}

}  // namespace

bool takes_few_values(const SampledUpdate& update, const Program& program) {
  for (size_t j = 0; j < update.laws.size(); ++j) {
    if (!update.laws[j].is_discrete() && !is_flat(program, piecewise_degrees(program, variable_of(update, j))))
      return false;
  }
  return true;
}

std::optional<Switches> moving_switches(const SampledUpdate& update, const Program& program) {
  const auto merit = [](const Candidate& each) {
    return std::tuple(each.moving_jumps, each.switches.is_flat, each.switches.are_straight);
  };
  std::vector<Candidate> all;
  for (size_t j = update.laws.size(); j-- > 0;) {
    if (!update.laws[j].is_discrete()) all.push_back(candidate(program, j, variable_of(update, j)));
  }
  std::erase_if(all, [](const Candidate& each) { return each.moving_jumps == 0; });
  if (all.empty()) return std::nullopt;
  Switches best = std::ranges::max(all, {}, merit).switches;
  for (Candidate& each : all) {
    if (each.switches.law == best.law || !stands_alone(update, each.switches)) continue;
    each.switches.before = best.before;
    best.before = std::make_shared<const Switches>(std::move(each.switches));
  }
  return best;
}

}  // namespace sgdcast
