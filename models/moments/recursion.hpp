#pragma once

#include "descent/dataset.hpp"
#include "views/views.hpp"

namespace sgdcast {

/// The first two moments of z = (w, u), the weights and the rule's running mean, for outputs that are linear in the
/// weights. Outputs are taken as normal, and a running square as its mean. In shuffled epochs each row also carries
/// Y_i = E[z | the row is still unused in this epoch] - E z.  docs/methods.md has the equations. For least squares
/// under sgd it is exact with independent draws.
struct RowMoments {
  Vector mean;
  Matrix covariance;
  Vector squares;  ///< The Adam family's v.
};

/// A sign that the closure may be far off.
struct ClosureSign {
  std::string_view name;
  double value;
  double limit;
  std::string_view meaning;
};

struct RowWatcher {
  std::function<void(const RowMoments& moments)> at_time;  ///< For each of the times, in order.
  std::function<void(const ClosureSign& sign)> on_sign;    ///< For the first that fires. It may throw.
};

/// Over more than 100 epochs at a slowly changing rate, one computed epoch stands for several, unless `is_exact`.
void follow_rows(const LinearOutputs& model, const Rule& rule, const Start& start, View times, bool is_exact,
                 const RowWatcher& watcher, const Observer& observer);

/// Rough count of arithmetic for that.
double row_work(const LinearOutputs& model, const Rule& rule, double end, bool is_exact);

}  // namespace sgdcast
