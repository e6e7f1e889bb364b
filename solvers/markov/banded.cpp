#include <numeric>
#include <optional>

#include "core/reduce.hpp"
#include "markov/narrow_band.hpp"
#include "markov/resolvents.hpp"

namespace sgdcast {
namespace {

// Numbers the nodes for a narrow band: the longest axis slowest, and folded in two if it is periodic.
std::vector<size_t> band_order(const Grid& grid) {
  std::vector<size_t> axes(grid.dimension());
  std::iota(axes.begin(), axes.end(), 0);
  const auto length = [&](size_t axis) { return grid.axes[axis].cells * (grid.axes[axis].is_periodic() ? 1 : 2); };
  std::ranges::stable_sort(axes, std::greater(), length);
  if (std::ranges::is_sorted(axes) && !grid.axes[0].is_periodic()) return {};
  std::vector<size_t> places(grid.size());
  for (size_t node = 0; node < places.size(); ++node) {
    for (const size_t axis : axes) {
      const size_t cells = grid.axes[axis].cells;
      const size_t k = grid.index(node, axis);
      const bool folds = axis == axes[0] && grid.axes[axis].is_periodic();
      places[node] = places[node] * cells + (!folds ? k : 2 * k < cells ? 2 * k : 2 * (cells - k) - 1);
    }
  }
  return places;
}

// The factors are held with the signs of rates: L has 1 and -l, and U has the pivot and -u. The diagonal holds 1/pivot.
class Banded final : public Resolvent {
 public:
  Banded(const JumpChain& chain, Envelope envelope, double shift, Effort& effort)
      : band_(std::move(envelope)), values_(band_.offsets.back()), effort_(effort) {
    Vector leak(chain.size());
    for (size_t node = 0; node < chain.size(); ++node) {
      const size_t i = band_.place(node);
      leak[i] = shift + chain.arrive[node] + chain.lost[node];
      chain.for_each_jump(node, [&](size_t to, double rate) { values_[at(i, band_.place(to))] += rate; });
    }
    constexpr size_t rows = 16;
    for (size_t i = 0; i < chain.size(); i += rows) {
      effort.spend(band_.work * rows / chain.size());
      eliminate(i, std::min(i + rows, chain.size()), leak.data());
    }
    if (band_.reach <= NarrowSweeps::reach) narrow_ = transposed_sweeps();
  }

  void backward(Span f) const override {
    in_band_order(f, [&](double* x) { solve_backward(x); });
  }
  void forward(Span masses) const override {
    in_band_order(masses, [&](double* x) { narrow_ ? narrow_->solve({x, masses.size()}) : solve_forward(x); });
  }

 private:
  size_t at(size_t i, size_t j) const { return band_.offsets[i] + j - band_.first[i]; }

  NarrowSweeps transposed_sweeps() const {
    const size_t n = band_.first.size();
    NarrowSweeps sweeps(n);
    for (size_t j = 0; j < n; ++j) {
      std::array<double, NarrowSweeps::reach> above{};
      std::array<double, NarrowSweeps::reach> below{};
      for (size_t k = 1; k <= NarrowSweeps::reach; ++k) {
        if (k <= j && band_.last[j - k] >= j) above[k - 1] = values_[at(j - k, j)] * values_[at(j, j)];
        if (j + k < n && band_.first[j + k] <= j) below[k - 1] = values_[at(j + k, j)];
      }
      sweeps.set_rising(j, values_[at(j, j)], above);
      sweeps.set_falling(j, below);
    }
    return sweeps;
  }

  // Adds to row i, in the columns from `first` up to `end`, this multiple of the pivot row j.
  SGDCAST_INLINE void add_row(size_t i, size_t j, size_t first, size_t end) {
    const double factor = values_[at(i, j)];
    const double* __restrict pivot_row = values_.data() + at(j, first);
    double* __restrict row = values_.data() + at(i, first);
    for (size_t k = 0; k < end - first; ++k) row[k] += factor * pivot_row[k];
  }

  // Takes pivot j out of row i, as far as the column before `end`.
  SGDCAST_INLINE void take_pivot(size_t i, size_t j, size_t end, double* leak) {
    if (j < band_.first[i] || values_[at(i, j)] == 0) return;
    leak[i] += (values_[at(i, j)] *= values_[at(j, j)]) * leak[j];
    add_row(i, j, j + 1, end);
  }

  // The same for four pivots from j on, in one pass over the row.
  SGDCAST_INLINE void take_four(size_t i, size_t j, double* leak) {
    const size_t shared = band_.last[j] + 1;
    std::array<double, 4> factors;
    std::array<const double*, 4> x;
    for (size_t m = 0; m < 4; ++m) {
      take_pivot(i, j + m, j + 4, leak);
      add_row(i, j + m, shared, band_.last[j + m] + 1);
      factors[m] = values_[at(i, j + m)];
      x[m] = values_.data() + at(j + m, j + 4);
    }
    double* row = values_.data() + at(i, j + 4);
#pragma GCC ivdep
    for (size_t k = 0; k < shared - j - 4; ++k)
      row[k] += (factors[0] * x[0][k] + factors[1] * x[1][k]) + (factors[2] * x[2][k] + factors[3] * x[3][k]);
  }

  // Several rows share each pivot row while it is in the cache.
  SGDCAST_WIDE_KERNEL void eliminate(size_t from, size_t to, double* leak) {
    constexpr size_t long_row = 48;
    for (size_t j = *std::min_element(&band_.first[from], &band_.first[to - 1] + 1); j < to;) {
      const size_t length = band_.last[j] - j;
      const double* pivot_row = values_.data() + at(j, j) + 1;
      if (j >= from)
        values_[at(j, j)] = 1 / (leak[j] + interleaved_sum(length, [=](size_t k) { return pivot_row[k]; }));
      const size_t count = j + 4 <= from && length >= long_row ? 4 : 1;
      for (size_t i = std::max(from, j + 1); i < to; ++i) {
        if (count == 4 && j >= band_.first[i]) {
          take_four(i, j, leak);
          continue;
        }
        for (size_t m = j; m < j + count; ++m) take_pivot(i, m, band_.last[m] + 1, leak);
      }
      j += count;
    }
  }

  SGDCAST_KERNEL void solve_backward(double* x) const {
    const size_t n = band_.first.size();
    for (size_t i = 0; i < n; ++i)
      x[i] += inline_dot(values_.data() + band_.offsets[i], x + band_.first[i], i - band_.first[i]);
    for (size_t i = n; i-- > 0;) {
      const double* row = values_.data() + at(i, i);
      x[i] = (x[i] + inline_dot(row + 1, x + i + 1, band_.last[i] - i)) * row[0];
    }
  }

  // Short rows run scalar: overlapping vector stores and loads would stall.
  SGDCAST_INLINE static void push(double* __restrict x, const double* __restrict row, size_t length, double value) {
    if (length > 8) {
      for (size_t k = 0; k < length; ++k) x[k] += row[k] * value;
      return;
    }
#pragma GCC unroll 8
    for (size_t k = 0; k < 8; ++k) {
      if (k >= length) break;
      x[k] += row[k] * value;
    }
  }

  SGDCAST_KERNEL void solve_forward(double* x) const {
    const size_t n = band_.first.size();
    for (size_t i = 0; i < n; ++i) {
      const double* row = values_.data() + at(i, i);
      push(x + i + 1, row + 1, band_.last[i] - i, x[i] *= row[0]);
    }
    for (size_t i = n; i-- > 0;) push(x + band_.first[i], values_.data() + band_.offsets[i], i - band_.first[i], x[i]);
  }

  template <class Solve>
  void in_band_order(Span x, Solve solve) const {
    effort_.spend(2.0 * values_.size() + 30.0 * x.size());
    if (band_.places.empty()) return solve(x.data());
    Vector ordered(x.size());
    for (size_t node = 0; node < x.size(); ++node) ordered[band_.places[node]] = x[node];
    solve(ordered.data());
    for (size_t node = 0; node < x.size(); ++node) x[node] = ordered[band_.places[node]];
  }

  Envelope band_;
  Vector values_;
  std::optional<NarrowSweeps> narrow_;
  Effort& effort_;
};

}  // namespace

Envelope::Envelope(const JumpChain& chain, const Grid& grid)
    : places(band_order(grid)), first(chain.size()), last(chain.size()) {
  for (size_t node = 0; node < chain.size(); ++node) {
    const size_t i = place(node);
    first[i] = last[i] = i;
    chain.for_each_jump(node, [&](size_t to, double /*rate*/) {
      first[i] = std::min(first[i], place(to));
      last[i] = std::max(last[i], place(to));
    });
  }
  offsets.reserve(chain.size() + 1);
  for (size_t i = 0; i < chain.size(); ++i) {
    if (i > 0) last[i] = std::max(last[i], last[i - 1]);
    offsets.push_back(offsets[i] + last[i] - first[i] + 1);
    reach = std::max({reach, i - first[i], last[i] - i});
    work += (i - first[i] + 4.0) * (last[i] - i + 8.0);
  }
}

std::unique_ptr<Resolvent> banded_resolvent(const JumpChain& chain, Envelope envelope, double shift, Effort& effort) {
  return std::make_unique<Banded>(chain, std::move(envelope), shift, effort);
}

}  // namespace sgdcast
