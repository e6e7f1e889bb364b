#pragma once

#include <array>

#include "core/numbers.hpp"

namespace sgdcast {

/// The two triangular sweeps of a factorisation with at most `reach` entries beside the diagonal, as in one dimension.
/// Each unknown waits for the one before it, so the last few stay in registers and the newest is added last.
class NarrowSweeps {
 public:
  static constexpr size_t reach = 4;

  explicit NarrowSweeps(size_t size) : rows_(size) {}

  /// x[i] = factor x[i] + sum over k of weights[k] x[i - 1 - k], for rising i.
  void set_rising(size_t i, double factor, const std::array<double, reach>& weights) {
    rows_[i].factor = factor;
    rows_[i].rising = weights;
  }
  /// Then x[i] += sum over k of weights[k] x[i + 1 + k], for falling i.
  void set_falling(size_t i, const std::array<double, reach>& weights) { rows_[i].falling = weights; }

  void solve(Span x) const {
    std::array<double, reach> last{};
    const auto next = [&](double own, const std::array<double, reach>& w) {
      last = {((own + w[3] * last[3]) + w[2] * last[2] + w[1] * last[1]) + w[0] * last[0], last[0], last[1], last[2]};
      return last[0];
    };
    for (size_t i = 0; i < x.size(); ++i) x[i] = next(rows_[i].factor * x[i], rows_[i].rising);
    last = {};
    for (size_t i = x.size(); i-- > 0;) x[i] = next(x[i], rows_[i].falling);
  }

 private:
  struct Row {
    double factor;
    std::array<double, reach> rising;
    std::array<double, reach> falling;
  };

  std::vector<Row> rows_;
};

}  // namespace sgdcast
