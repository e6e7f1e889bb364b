#include "formula/enclose.hpp"

#include "core/simd.hpp"
#include "formula/operations.hpp"

namespace sgdcast {
namespace {

constexpr Extremes unbounded{-inf, inf};

template <class... More>
SGDCAST_INLINE Extremes hull(double first, More... more) {
  Extremes all{first, first};
  ((all = {std::min(all.low, more), std::max(all.high, more)}), ...);
  return (std::isnan(first) || ... || std::isnan(more)) ? unbounded : all;
}

bool holds(Extremes r, double x) { return r.low <= x && x <= r.high; }

bool is_zero(Extremes r) { return r.low == 0 && r.high == 0; }

Extremes sine_range(double low, double high) {
  const auto reaches = [&](double phase) { return std::floor((high - phase) / (2 * pi)) * 2 * pi + phase >= low; };
  const Extremes ends = hull(std::sin(low), std::sin(high));
  return {reaches(-pi / 2) ? -1 : ends.low, reaches(pi / 2) ? 1 : ends.high};
}

// Intervals alone would never settle t < t, however short they became.
bool compares_with_itself(const Program::Instruction& instruction) {
  const Op op = instruction.op;
  return (op == Op::less || op == Op::less_equal || op == Op::equal || op == Op::subtract) &&
         instruction.arguments[0] == instruction.arguments[1];
}

// `function` is that of the operation.
template <class Function>
SGDCAST_INLINE Extremes range_of(const Program::Instruction& instruction, Op op, Function function, Extremes a,
                                 Extremes b, Extremes c) {
  if (compares_with_itself(instruction)) return hull(function(0, 0, 0));
  const auto corners = [&]() SGDCAST_LAMBDA {
    if (arity(op) == 1) return hull(function(a.low, 0, 0), function(a.high, 0, 0));
    return hull(function(a.low, b.low, 0), function(a.low, b.high, 0), function(a.high, b.low, 0),
                function(a.high, b.high, 0));
  };
  const auto from_zero = [&]() SGDCAST_LAMBDA {
    return Extremes{holds(a, 0) ? 0 : std::min(std::abs(a.low), std::abs(a.high)), std::max(-a.low, a.high)};
  };
  switch (op) {
    case Op::abs:
      return from_zero();
    case Op::sin:
      return sine_range(a.low, a.high);
    case Op::cos:
      return sine_range(a.low + pi / 2, a.high + pi / 2);
    case Op::tan:
      return holds(sine_range(a.low + pi / 2, a.high + pi / 2), 0) ? unbounded : corners();
    case Op::asin:
    case Op::acos:
      a = {std::clamp(a.low, -1.0, 1.0), std::clamp(a.high, -1.0, 1.0)};
      return corners();
    case Op::cosh:
      a = from_zero();
      return corners();
    case Op::divide:
      return holds(b, 0) ? unbounded : corners();
    case Op::power:
      if (b.low == b.high && b.low == std::floor(b.low)) {  // A whole power is defined for a negative base too.
        if (b.low < 0 && holds(a, 0)) return unbounded;
        if (std::fmod(b.low, 2) == 0) a = from_zero();
        return corners();
      }
      [[fallthrough]];
    case Op::log:
    case Op::sqrt:
      a = {std::max(a.low, 0.0), std::max(a.high, 0.0)};
      return corners();
    case Op::multiply:
      if (is_zero(a) || is_zero(b)) return {};
      if (instruction.arguments[0] == instruction.arguments[1]) a = b = from_zero();
      return corners();
    case Op::equal:
      if (a.high < b.low || b.high < a.low) return {0, 0};
      return {a.low == a.high && b.low == b.high ? 1.0 : 0.0, 1};
    case Op::select:
      if (!holds(a, 0)) return b;
      return a.low == a.high ? c : hull(b.low, b.high, c.low, c.high);
    default:
      return corners();  // The rest are monotone in each argument.
  }
}

// For so many values of the arguments at once.
void ranges_of(const Program::Instruction& instruction, const std::array<const Extremes*, 3>& below,
               std::span<Extremes> out) {
  const Op op = instruction.op;
  if (op == Op::constant) std::ranges::fill(out, Extremes{instruction.value, instruction.value});
  with_operation(op, [&](auto function) SGDCAST_LAMBDA {
    for (size_t k = 0; k < out.size(); ++k)
      out[k] = range_of(instruction, op, function, below[0][k], below[1][k], below[2][k]);
  });
}

// The most by which the result moves in time, given how far the arguments do.
double change_of(Op op, Extremes value, Extremes a, Extremes b, Extremes c) {
  const auto size = [](Extremes r) { return std::max(-r.low, r.high); };
  const auto times = [&](double change, Extremes factor) { return change == 0 ? 0 : change * size(factor); };
  const double whole = or_inf(value.high - value.low);
  if (op == Op::negate || op == Op::abs) return a.change;
  if (op == Op::add || op == Op::subtract) return std::min(whole, a.change + b.change);
  if (op == Op::multiply) return std::min(whole, or_inf(times(a.change, b) + times(b.change, a)));
  if (op == Op::select && a.change == 0) return std::min(whole, std::max(b.change, c.change));
  return a.change + b.change + c.change == 0 ? 0 : whole;
}

}  // namespace

std::vector<Extremes> enclose_instructions(const Program& program, std::span<const Extremes> variables) {
  std::vector<Extremes> all(program.instructions.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const Program::Instruction& instruction = program.instructions[i];
    if (instruction.op == Op::variable) {
      all[i] = variables[static_cast<size_t>(instruction.value)];
      continue;
    }
    std::array<Extremes, 3> below;
    for (size_t k = 0; k < arity(instruction.op); ++k) below[k] = all[instruction.arguments[k]];
    ranges_of(instruction, {below.data(), &below[1], &below[2]}, {&all[i], 1});
    all[i].change = change_of(instruction.op, all[i], below[0], below[1], below[2]);
  }
  return all;
}

std::vector<Extremes> enclose(const Program& program, std::span<const Extremes> variables) {
  const std::vector<Extremes> all = enclose_instructions(program, variables);
  std::vector<Extremes> outputs;
  outputs.reserve(program.outputs.size());
  for (const size_t i : program.outputs) outputs.push_back(all[i]);
  return outputs;
}

std::vector<Extremes> enclose_each(const Program& program, const Box& box, const Matrix& samples) {
  const size_t count = std::max<size_t>(samples.columns, 1);
  const size_t block = std::min(Evaluator::block, count);
  std::vector<Extremes> outputs(program.outputs.size() * count);
  std::vector<Extremes> scratch(program.slots * block);
  const auto place = [&](size_t i) { return &scratch[program.instructions[i].slot * block]; };
  for (size_t first = 0; first < count; first += block) {
    const size_t some = std::min(block, count - first);
    for (size_t i = 0; i < program.instructions.size(); ++i) {
      const Program::Instruction& instruction = program.instructions[i];
      const auto [a, b, c] = instruction.arguments;
      ranges_of(instruction, {place(a), place(b), place(c)}, {place(i), some});
      if (instruction.op != Op::variable) continue;
      const auto j = static_cast<size_t>(instruction.value);
      for (size_t k = 0; k < some; ++k)
        place(i)[k] = j < box.size() ? Extremes{box[j][0], box[j][1]} : hull(samples(j - box.size(), first + k));
    }
    for (size_t f = 0; f < program.outputs.size(); ++f)
      std::copy_n(place(program.outputs[f]), some, &outputs[f * count + first]);
  }
  return outputs;
}

bool are_plain(const std::vector<Formula>& formulas, size_t count) {
  constexpr int highest_degree = 10;
  for (size_t i = 0; i < count; ++i) {
    if (std::ranges::any_of(formulas, [&](const Formula& f) { return f.degree(i) > highest_degree; })) return false;
  }
  return true;
}

}  // namespace sgdcast
