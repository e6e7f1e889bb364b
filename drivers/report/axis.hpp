#pragma once

#include <string>
#include <utility>

#include "core/numbers.hpp"

namespace sgdcast::report {

/// A range that grows to hold the finite values it is shown.
struct Extent {
  double low = inf;
  double high = -inf;

  bool empty() const { return low > high; }
  double width() const { return high - low; }
  void include(double value);
  void include(View values);
};

struct Axis {
  Axis(std::string name = {}, bool logarithmic = false, Extent shown = {})
      : label(std::move(name)), log(logarithmic), range(shown) {}

  std::string label;
  bool log;
  Extent range;  ///< Empty: that of the data.
};

struct Tick {
  double value = 0;
  std::string markup;  ///< Empty for a minor tick.
};

/// Maps values to fractions of an axis.
class Scale {
 public:
  /// Adds `margin`, a fraction of the range, at both ends. An empty or degenerate range becomes a usable one.
  Scale(Extent range, bool log, double margin = 0);

  bool shows(double value) const { return std::isfinite(value) && (!log_ || value > 0); }
  double fraction(double value) const;
  double value(double fraction) const;
  /// Round values, about `wanted` of them labelled.
  std::vector<Tick> ticks(double wanted) const;

 private:
  bool log_;
  double low_ = 0;  ///< Decimal exponents on a log scale.
  double high_ = 1;
};

/// Whether increasing coordinates crowd towards zero as a geometric sequence does.
bool is_geometric(View coordinates);

/// Whether values are best read on a log scale: none is negative beyond rounding, and they span a wide ratio.
bool spans_decades(View values);

}  // namespace sgdcast::report
