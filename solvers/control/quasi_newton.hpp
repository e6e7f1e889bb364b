#pragma once

#include <deque>
#include <functional>

#include "core/numbers.hpp"

// L-BFGS within bounds. NLopt's takes on one bound in a step and then forgets its curvature, which a schedule that
// rests on its bounds at hundreds of knots cannot afford.
namespace sgdcast {

struct Minimum {
  Vector at;
  double value = inf;
  Vector gradient;
  size_t evaluations = 0;
};

/// A model of the Hessian from the last steps and the changes of the gradient along them.
class Secants {
 public:
  using Map = std::function<Vector(Vector)>;

  void add(Vector step, Vector change);
  /// In other variables.
  Secants mapped(const Map& step, const Map& change) const;
  void forget() { pairs_.clear(); }
  /// Where the model about this point is least, within the bounds.
  Vector target(const Minimum& point, View low, View high) const;

 private:
  struct Pair {
    Vector step, change;
    double curvature;
  };

  std::deque<Pair> pairs_;
  double curvature_ = 1;  ///< In the directions that no pair speaks of.
};

/// For variables scaled so that the curvature is about one. It stops when eight evaluations together have gained less
/// than `tolerance`, or the projected gradient promises less than a tenth of that, and returns the best point it saw.
/// f may be inf, and need give no gradient but at its lowest values so far.
/// `memory` carries the curvature on to a search of a like function.
Minimum minimise_smooth(const std::function<double(View x, Span gradient)>& f, Vector start, View low, View high,
                        double tolerance, size_t max_evaluations, Secants* memory = nullptr);

/// The gradient without the parts that point out of the bounds.
Vector projected_gradient(const Minimum& minimum, View low, View high);
/// What a step down that gains, if the curvature is one.
double promised_gain(const Minimum& minimum, View low, View high);

}  // namespace sgdcast
