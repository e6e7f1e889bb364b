#include "formula/breakpoints.hpp"

#include <fmt/format.h>

#include "formula/operations.hpp"

namespace sgdcast {
namespace {

struct Range {
  double low = -inf;
  double high = inf;
};

Range hull(std::initializer_list<double> values) {
  if (std::ranges::any_of(values, [](double x) { return std::isnan(x); })) return {};
  return {std::min(values), std::max(values)};
}

bool holds(Range r, double x) { return r.low <= x && x <= r.high; }

Range sine_range(double low, double high) {
  const auto reaches = [&](double phase) { return std::floor((high - phase) / (2 * pi)) * 2 * pi + phase >= low; };
  const Range ends = hull({std::sin(low), std::sin(high)});
  return {reaches(-pi / 2) ? -1 : ends.low, reaches(pi / 2) ? 1 : ends.high};
}

// Intervals alone would never settle t < t, however short they became.
bool compares_with_itself(const Program::Instruction& instruction) {
  const Op op = instruction.op;
  return (op == Op::less || op == Op::less_equal || op == Op::equal || op == Op::subtract) &&
         instruction.arguments[0] == instruction.arguments[1];
}

Range range_of(const Program::Instruction& instruction, Range a, Range b, Range c) {
  const Op op = instruction.op;
  if (compares_with_itself(instruction)) return hull({operate(op, 0, 0)});
  const auto corners = [&] {
    return hull({operate(op, a.low, b.low), operate(op, a.low, b.high), operate(op, a.high, b.low),
                 operate(op, a.high, b.high)});
  };
  const auto from_zero = [&] {
    return Range{holds(a, 0) ? 0 : std::min(std::abs(a.low), std::abs(a.high)), std::max(-a.low, a.high)};
  };
  switch (op) {
    case Op::constant:
      return {instruction.value, instruction.value};
    case Op::abs:
      return from_zero();
    case Op::sin:
      return sine_range(a.low, a.high);
    case Op::cos:
      return sine_range(a.low + pi / 2, a.high + pi / 2);
    case Op::tan:
      return holds(sine_range(a.low + pi / 2, a.high + pi / 2), 0) ? Range{} : corners();
    case Op::divide:
      return holds(b, 0) ? Range{} : corners();
    case Op::power:
      if (b.low == b.high && b.low == std::floor(b.low)) {  // A whole power is defined for a negative base too.
        if (b.low < 0 && holds(a, 0)) return {};
        if (std::fmod(b.low, 2) == 0) a = from_zero();
        return corners();
      }
      [[fallthrough]];
    case Op::log:
    case Op::sqrt:
      a = {std::max(a.low, 0.0), std::max(a.high, 0.0)};
      return corners();
    case Op::multiply:
      if (instruction.arguments[0] == instruction.arguments[1]) a = b = from_zero();
      return corners();
    case Op::equal:
      if (a.high < b.low || b.high < a.low) return {0, 0};
      return {a.low == a.high && b.low == b.high ? 1.0 : 0.0, 1};
    case Op::select:
      if (!holds(a, 0)) return b;
      return a.low == a.high ? c : hull({b.low, b.high, c.low, c.high});
    default:
      return corners();  // The rest are monotone in each argument.
  }
}

bool may_switch(const Program::Instruction& instruction, Range value, Range a, Range b, bool with_steps) {
  const auto crosses = [&](double level) { return a.low < level && a.high >= level; };
  switch (instruction.op) {
    case Op::sign:
    case Op::floor:
    case Op::less:
    case Op::less_equal:
    case Op::equal:
      return value.low != value.high;
    case Op::abs:
      return a.low < 0 && a.high >= 0;
    case Op::min:
    case Op::max:
      return instruction.arguments[0] != instruction.arguments[1] && a.low < b.high && b.low <= a.high;
    case Op::exp:
      return crosses(-16) || crosses(-1);
    case Op::erf:
      return with_steps && (crosses(-3.7) || crosses(3.7));
    case Op::tanh:
      return with_steps && (crosses(-8.3) || crosses(8.3));
    case Op::sigmoid:
      return with_steps && (crosses(-16.1) || crosses(16.1));
    default:
      return false;
  }
}

class Search {
 public:
  Search(const Program& program, size_t time_variable) : program_(program), ranges_(program.instructions.size()) {
    std::vector<bool> timed(ranges_.size());
    for (size_t i = 0; i < ranges_.size(); ++i) {
      const Program::Instruction& instruction = program.instructions[i];
      timed[i] = instruction.op != Op::variable || instruction.value == time_variable;
      for (size_t k = 0; k < arity(instruction.op); ++k) timed[i] = timed[i] && timed[instruction.arguments[k]];
      if (timed[i]) relevant_.push_back(i);
    }
  }

  Vector run(double from, double to, bool with_steps) {
    with_steps_ = with_steps;
    resolution_ = 1e-18 * (to - from);
    bisect(from, to);
    std::erase_if(found_, [&](double t) { return t <= from + 2 * resolution_ || t >= to; });
    return found_;
  }

 private:
  bool is_smooth(double from, double to) {
    for (const size_t i : relevant_) {
      const Program::Instruction& instruction = program_.instructions[i];
      const auto [a, b, c] = instruction.arguments;
      ranges_[i] =
          instruction.op == Op::variable ? Range{from, to} : range_of(instruction, ranges_[a], ranges_[b], ranges_[c]);
      if (may_switch(instruction, ranges_[i], ranges_[a], ranges_[b], with_steps_)) return false;
    }
    return true;
  }

  void bisect(double from, double to) {
    if (is_smooth(from, to)) return;
    if (++visits_ > 60 * max_breakpoints || found_.size() > max_breakpoints) {
      throw InputError(
          fmt::format("a formula in t may have {} jumps or corners where it is integrated in continuous "
                      "time; smooth it, or shorten the window",
                      max_breakpoints));
    }
    const double middle = from + (to - from) / 2;
    if (to - from > resolution_ && from < middle && middle < to) {
      bisect(from, middle);
      bisect(middle, to);
    } else if (found_.empty() || to - found_.back() > 1e-14 * std::abs(to) + 4 * resolution_) {
      found_.push_back(to);
    }
  }

  const Program& program_;
  std::vector<Range> ranges_;
  std::vector<size_t> relevant_;
  Vector found_;
  double resolution_ = 0;
  size_t visits_ = 0;
  bool with_steps_ = false;
};

class FormulaSchedule final : public Schedule {
 public:
  explicit FormulaSchedule(const Formula& formula) : program_({formula}) {}

  void fill(View times, Span values) const override {
    if (times.size() > 1 || program_.slots > few_slots) return Evaluator(program_).evaluate({&times, 1}, values);
    if (times.empty()) return;
    std::array<double, few_slots> slots{};  // Integrators ask for one time at a time.
    const auto value = [&](size_t i) { return slots[program_.instructions[i].slot]; };
    for (const Program::Instruction& instruction : program_.instructions) {
      const auto [a, b, c] = instruction.arguments;
      const double leaf = instruction.op == Op::variable ? times[0] : instruction.value;
      slots[instruction.slot] =
          arity(instruction.op) == 0 ? leaf : operate(instruction.op, value(a), value(b), value(c));
    }
    values[0] = value(program_.outputs[0]);
  }

  Vector breakpoints(double from, double to) const override { return find_breakpoints(program_, 0, from, to); }
  bool is_constant() const override { return false; }

 private:
  static constexpr size_t few_slots = 16;
  Program program_;
};

}  // namespace

Vector find_breakpoints(const Program& program, size_t time_variable, double from, double to) {
  if (!(from < to)) return {};
  Vector needed = Search(program, time_variable).run(from, to, false);
  const auto is_step = [](const Program::Instruction& each) {
    return each.op == Op::erf || each.op == Op::tanh || each.op == Op::sigmoid;
  };
  try {
    return std::ranges::any_of(program.instructions, is_step) ? Search(program, time_variable).run(from, to, true)
                                                              : needed;
  } catch (const InputError&) {  // So many smooth steps cannot be overlooked.
    return needed;
  }
}

SchedulePtr formula_schedule(const Formula& formula) {
  if (formula.is_constant()) return constant_schedule(formula.node().value);
  return std::make_shared<FormulaSchedule>(formula);
}

}  // namespace sgdcast
