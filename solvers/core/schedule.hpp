#pragma once

#include <memory>

#include "core/numbers.hpp"

namespace sgdcast {

/// A function of time.
class Schedule {
 public:
  virtual ~Schedule() = default;
  virtual void fill(View times, Span values) const = 0;
  /// Its jumps and corners inside (from, to), in order. Integrators restart there.
  virtual Vector breakpoints(double from, double to) const = 0;
  virtual bool is_constant() const = 0;

  double at(double time) const {
    double value = 0;
    fill({&time, 1}, {&value, 1});
    return value;
  }
};

using SchedulePtr = std::shared_ptr<const Schedule>;

SchedulePtr constant_schedule(double value);

/// Linear between increasing times, constant outside them.
SchedulePtr piecewise_linear(Vector times, Vector values);

/// The union of two sorted lists of times.
Vector merge_times(View first, View second);

/// One stretch between breakpoints. `inside` keeps a time off its ends, where a formula may already have jumped.
struct Piece {
  double from;
  double to;

  double inside(double time) const {
    const double margin = std::min(4e-15 * std::max(std::abs(from), std::abs(to)) + 1e-300, (to - from) / 2);
    return std::min(std::max(time, from + margin), to - margin);
  }
};

/// [from, to] cut at the breakpoints. Slivers too short to integrate over are joined to their neighbour.
std::vector<Piece> pieces(double from, double to, View breakpoints);

}  // namespace sgdcast
