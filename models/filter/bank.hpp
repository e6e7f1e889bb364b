#pragma once

#include "core/aligned.hpp"
#include "filter/filter.hpp"

namespace sgdcast::filter {

/// Real filters side by side, one in each lane. Arrays have the lanes innermost.
class Bank {
 public:
  static constexpr size_t max_lanes = 16;
  /// As many as are fastest.
  static size_t lanes_for(const Model& model, const Adaptation& rule);
  /// Rough count of arithmetic for one update of one filter.
  static double work(const Model& model, const Adaptation& rule);

  /// `lanes` is a multiple of four, and four for RLS. With `wraps`, a recording's delay line starts full of its end.
  Bank(const Model& model, const Adaptation& rule, size_t lanes, View weights, const Random& random,
       bool wraps = false);

  /// Makes one update for each rate, and adds to each lane's sum the squares that it met: of v.u, or beside a desired
  /// recording of the error.
  void run(View rates, Span sums);
  /// Without noise or a system: makes so many updates at the rates `factors`, and keeps each v at the length one, so
  /// that it can grow or shrink by any factor. Returns the logarithms of those factors, or nothing if it was stopped.
  Vector growth(size_t updates, const std::function<bool(double)>& goes_on);
  /// The squares that the next update will meet.
  Vector next_squares();
  Vector weights() const;
  /// |v|^2
  Vector deviations() const;

  AlignedVector miss;     ///< v
  Vector factors;         ///< Of the rate, for each lane.
  Vector regularization;  ///< For each lane. NLMS reads it at the first update.

 private:
  void shift();
  void refill();
  auto stretch();

  const Model& model_;
  Adaptation rule_;
  size_t lanes_;
  size_t history_;  ///< Rows of `input_` before the block.
  size_t block_;
  size_t used_;  ///< Updates made in this block.
  Random random_;
  Source source_;
  size_t played_ = 0;  ///< Samples of the desired recording.
  AlignedVector input_, noise_, links_, norms_;
  AlignedVector system_, inverse_, scratch_;
};

/// Runs of the real filter, whose state is a row of `observables`.
std::shared_ptr<const StochasticProcess> real_runs(const Model& model, const Context& context);

}  // namespace sgdcast::filter
