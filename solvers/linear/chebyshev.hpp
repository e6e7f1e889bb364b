#pragma once

#include <array>

#include "linear/krylov.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {

/// Takes the entries of a product from `first` on. It may be called on several threads at once, and must not throw.
using PieceUse = std::function<double(size_t first, View piece)>;
/// Hands A x over in pieces, each while it is in the cache. Returns the sum of what `use` returns. Neither the pieces
/// nor the order of that sum depend on the threads.
using PiecewiseMap = std::function<double(View x, const PieceUse& use)>;

PiecewiseMap in_one_piece(LinearMap a);

/// x -> exp(t A) x by the Chebyshev series on [-radius, 0], in about 4 sqrt(radius t) products.
///
/// The series converges for any A, and conserves whatever A conserves. Eigenvalues off the interval make its terms grow
/// before they fall; the time is then cut into steps, so that the terms' rounding stays below the tolerance.
class ChebyshevExponential {
 public:
  /// `watch`, if given, is shown some states on the way. It begins no step once it has taken about `products` in all.
  ChebyshevExponential(PiecewiseMap a, double radius, std::function<void(View)> watch, double products = inf)
      : a_(std::move(a)), radius_(radius), watch_(std::move(watch)), products_left_(products) {}
  ChebyshevExponential(LinearMap a, double radius, std::function<void(View)> watch)
      : ChebyshevExponential(in_one_piece(std::move(a)), radius, std::move(watch)) {}

  /// For when the map has changed.
  void set_radius(double radius) { radius_ = radius; }

  struct Progress {
    double error = 0;  ///< An estimate, in the L1 norm.
    double time_left = 0;
  };

  /// `tolerance` is relative to the state's L1 norm. A state that has settled to within ten times that is left alone.
  Progress advance(Vector& x, double time, double tolerance);

  /// What some probes read, which is their products with the state, at any time within one step.
  struct Trace {
    double length;
    double radius;
    Matrix terms;  ///< (term, probe)

    Vector at(double time) const;
  };

  /// One step, as much of `time` as the series allows. `probes` is (probe, entry).
  Trace trace(Vector& x, double time, double tolerance, const Matrix& probes);

 private:
  struct Series {
    double error = inf;       ///< inf if it was given up.
    double cancellation = 0;  ///< The logarithm of the terms' total size over their sum's; foreseen if it was given up.
  };

  using TermUse = std::function<void(View term)>;

  /// Of equal steps across the time that is left.
  double step_within(double left) const;
  /// Learns from the series how long the next step may be.
  Series try_step(View x, double step, double left, size_t thirds, double tolerance, const TermUse& use);
  /// Leaves the state after each third of the step in `sums_`, or if `thirds` is 1 only the last.
  Series sum_series(View x, double step, size_t thirds, double tolerance, double most_cancellation, const TermUse& use);

  PiecewiseMap a_;
  double radius_;
  std::function<void(View)> watch_;
  double products_left_;
  double step_ = inf;
  std::array<Vector, 3> sums_;  ///< The latest state first.
  Vector before_, term_;
};

}  // namespace sgdcast
