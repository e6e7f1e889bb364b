#include "formula/breakpoints.hpp"

#include <fmt/format.h>

#include "formula/enclose.hpp"
#include "formula/operations.hpp"
#include "formula/pulses.hpp"

namespace sgdcast {
namespace {

bool may_switch(const Program::Instruction& instruction, Extremes value, Extremes a, Extremes b, bool with_steps) {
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
  Search(const Program& program, size_t time_variable)
      : program_(program), time_variable_(time_variable), variables_(time_variable + 1) {
    std::vector<bool> timed(program.instructions.size());
    for (size_t i = 0; i < program.instructions.size(); ++i) {
      const Program::Instruction& instruction = program.instructions[i];
      timed[i] = instruction.op != Op::variable || instruction.value == time_variable;
      for (size_t k = 0; k < arity(instruction.op); ++k) timed[i] = timed[i] && timed[instruction.arguments[k]];
      if (instruction.op == Op::variable && instruction.value >= variables_.size())
        variables_.resize(static_cast<size_t>(instruction.value) + 1);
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
    variables_[time_variable_] = {from, to};
    const std::vector<Extremes> ranges = enclose_instructions(program_, variables_);
    // A rate that is halved for ever reaches zero, and its steps then change nothing.
    const bool is_still = std::ranges::all_of(program_.outputs, [&](size_t i) {
      return std::ranges::binary_search(relevant_, i) && ranges[i].low == ranges[i].high;
    });
    return std::ranges::none_of(relevant_, [&](size_t i) {
      const Program::Instruction& instruction = program_.instructions[i];
      if (is_still && instruction.op == Op::floor) return false;
      const auto [a, b, c] = instruction.arguments;
      return may_switch(instruction, ranges[i], ranges[a], ranges[b], with_steps_);
    });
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
  size_t time_variable_;
  std::vector<Extremes> variables_;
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

Vector find_switches(const Program& program, size_t time_variable, double from, double to) {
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

}  // namespace

Vector find_breakpoints(const Program& program, size_t time_variable, double from, double to) {
  if (!(from < to)) return {};
  const Vector switches = find_switches(program, time_variable, from, to);
  return merge_times(switches, find_pulses(program, time_variable, from, to, switches));
}

SchedulePtr formula_schedule(const Formula& formula) {
  if (formula.is_constant()) return constant_schedule(formula.node().value);
  return std::make_shared<FormulaSchedule>(formula);
}

}  // namespace sgdcast
