#pragma once

#include <memory>

#include "core/law.hpp"

namespace sgdcast::filter {

struct Recording {
  Vector samples;
  double sample_rate = 0;  ///< Per second; 0 if it is not known.
};

/// A recording that plays in a loop, or the stationary process x(t) = sum ar_k x(t-k) + s(t) + sum ma_k s(t-k).
struct Input {
  std::shared_ptr<const Recording> recording;
  Law law;  ///< Of s, with mean zero.
  Vector ar, ma;
  double pole = 0;  ///< The largest in size.

  bool is_white() const { return !recording && ar.empty() && ma.empty(); }
  /// Samples after which a process has forgotten its start.
  double memory() const;
  /// r(0) ... r(count - 1).
  Vector autocorrelation(size_t count) const;
};

/// x' R x, for the Toeplitz matrix R whose first row begins with r.
double toeplitz_form(View r, View x);

double largest_pole(View ar);

/// The input of several runs side by side, as (time, lane) rows. A recording is the same in every lane.
class Source {
 public:
  /// A recording begins at `first`. Before its start it is silent, or with `wraps` it has its own end.
  Source(const Input& input, size_t lanes, std::ptrdiff_t first, bool wraps);
  /// Writes the rows from `row` on. Those before it must be the latest, and as many as `ar` is long.
  void fill(Span rows, size_t row, Random& random);

 private:
  const Input& input_;
  size_t lanes_;
  std::ptrdiff_t next_;
  bool wraps_;
  Vector draws_;  ///< The latest values of s.
};

/// For each of the first `count` rows of `x`, which has a multiple of four lanes, the sum of x(t) x(t - lag) over the
/// latest `length` rows. It subtracts nothing, so silence after a loud passage gives exactly zero.
void sliding_sums(const double* x, size_t lanes, size_t count, size_t length, size_t lag, double* sums);

/// Of the tap vector's squared length.
struct Energy {
  double peak = 0;
  double mean = 0;
  double peak_at = 0;  ///< The sample of a recording at which it is largest, from 0.
};

/// The peak is a bound for a recording and for bounded white input. Gaussian input passes it less than once in a
/// million samples. For any other process it is the largest in 1e7 samples.
Energy tap_energy(const Input& input, size_t taps);

}  // namespace sgdcast::filter
