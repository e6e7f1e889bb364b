#pragma once

#include "formula/program.hpp"
#include "sgdcast/equations.hpp"

// Interval arithmetic. A range holds every value that the formula takes where it is defined, up to rounding. It is
// exact if no variable stands in the formula twice, and otherwise too wide by an amount that shrinks with the ranges.
namespace sgdcast {

/// Each formula of the program, while variable k ranges over variables[k].
std::vector<Extremes> enclose(const Program& program, std::span<const Extremes> variables);

/// The same for each of its instructions.
std::vector<Extremes> enclose_instructions(const Program& program, std::span<const Extremes> variables);

/// (formula, sample), while the first variables range over the box and the others have the values of one column of
/// `samples`.
std::vector<Extremes> enclose_each(const Program& program, const Box& box, const Matrix& samples);

/// Whether the formulas are polynomials of so low a degree in the first `count` variables that no grid can overlook a
/// feature of them.
bool are_plain(const std::vector<Formula>& formulas, size_t count);

/// The states of a box, and then the time, as variables.
inline std::vector<Extremes> variables_over(const Box& box, double from, double to) {
  std::vector<Extremes> variables;
  variables.reserve(box.size() + 1);
  for (const auto& [low, high] : box) variables.push_back({low, high});
  variables.push_back({from, to, to - from});
  return variables;
}

}  // namespace sgdcast
