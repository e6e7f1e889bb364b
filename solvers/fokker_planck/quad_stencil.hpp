#pragma once

#include <array>

#include "core/simd.hpp"
#include "fokker_planck/stencils.hpp"

namespace sgdcast {

/// Where the values of the later axes begin, for each node of an axis from the fourth before the first.
struct Neighbours {
  const double* base;
  const size_t* offsets;
};

/// An AxisOperator of a reach up to four, laid out for kernels that take four nodes at a time.
///
/// Both products set out[i] = base(i) + factor x the operator's sum, for four values or more. `base` gives the Quad
/// from i on, and may read `out`.
class QuadStencil {
 public:
  static constexpr size_t reach = widest_half;
  static constexpr size_t taps = 2 * reach + 1;

  explicit QuadStencil(const AxisOperator& op);

  /// At the nodes from `from` up to `to`, each with `width` values. If they are several, they must lie end to end.
  template <class Base>
  SGDCAST_INLINE void across(size_t from, size_t to, size_t width, Neighbours in, double factor, Base base,
                             double* out) const {
    for (size_t k = from, next = 0; k < to; k = next) {
      next = k < reach || k + reach >= cells_ ? k + 1 : std::min(to, cells_ - reach);
      const size_t first = (k - from) * width;
      const Row& own = row(k);
      Row w;
      std::array<const double*, taps> x;
#pragma GCC unroll 9
      for (size_t j = 0; j < taps; ++j) {
        w[j] = factor * own[j];
        x[j] = in.base + in.offsets[k + j];
      }
      fill(out + first, 0, (next - k) * width, [&](size_t i) SGDCAST_LAMBDA {
        const auto term = [&](size_t j) SGDCAST_LAMBDA { return w[j] * load(x[j] + i); };
        return (base(first + i) + term(4)) +
               (((term(0) + term(1)) + (term(2) + term(3))) + ((term(5) + term(6)) + (term(7) + term(8))));
      });
    }
  }

  /// A derivative of this order along the last axis, times a factor.
  template <int Order>
  class Along {
   public:
    SGDCAST_INLINE Along(const QuadStencil& stencil, const double* in, double factor)
        : stencil_(stencil), in_(in), factor_(factor) {
#pragma GCC unroll 5
      for (size_t j = 0; j <= reach; ++j) w_[j] = factor * stencil.rows_[reach][reach + j];
    }

    SGDCAST_INLINE size_t cells() const { return stencil_.cells_; }
    SGDCAST_INLINE Quad end(size_t block, size_t line) const { return factor_ * stencil_.ends_[block].sum(in_ + line); }
    SGDCAST_INLINE Quad inner(size_t i) const {
      const auto pair = [&](size_t j) SGDCAST_LAMBDA {
        return w_[j] * (Order == 1 ? load(in_ + i + j) - load(in_ + i - j) : load(in_ + i + j) + load(in_ + i - j));
      };
      const Quad pairs = (pair(1) + pair(2)) + (pair(3) + pair(4));
      return Order == 1 ? pairs : pairs + w_[0] * load(in_ + i);
    }

   private:
    const QuadStencil& stencil_;
    const double* in_;
    double factor_;
    std::array<double, reach + 1> w_;
  };

  /// The sum of some of those, on whole lines with `count` values in all.
  template <class Base, class... Terms>
  SGDCAST_INLINE static void along(Base base, double* out, size_t count, Terms... terms) {
    const size_t cells = std::min({terms.cells()...});
    for (size_t line = 0; line < count; line += cells) {
      const size_t last = line + cells - reach;
      const Quad low = (base(line) + ... + terms.end(0, line));
      const Quad high = (base(last) + ... + terms.end(1, line));
      if (cells >= 3 * reach) {
        fill(out, line + reach, last, [&](size_t i) SGDCAST_LAMBDA { return (base(i) + ... + terms.inner(i)); });
      } else if (cells > 2 * reach) {
        store(out + line + reach, (base(line + reach) + ... + terms.end(2, line)));
      }
      store(out + line, low);
      store(out + last, high);
    }
  }

 private:
  using Row = std::array<double, taps>;

  /// Four rows, by the columns in which any has an entry. The heap would give a Quad only the baseline's alignment.
  struct alignas(sizeof(Quad)) Block {
    std::array<Quad, 3 * reach> weights{};
    std::array<size_t, 3 * reach> columns{};
    size_t count = 0;

    SGDCAST_INLINE Quad sum(const double* line) const {
      const auto four = [&](size_t j) SGDCAST_LAMBDA {
        const auto term = [&](size_t m) SGDCAST_LAMBDA { return weights[m] * line[columns[m]]; };
        return (term(j) + term(j + 1)) + (term(j + 2) + term(j + 3));
      };
      const Quad total = four(0) + four(reach);
      return count > 2 * reach ? total + four(2 * reach) : total;
    }
  };

  SGDCAST_INLINE const Row& row(size_t k) const {
    return rows_[k < reach ? k : k + reach < cells_ ? reach : k + taps - cells_];
  }

  /// The last Quad may overlap the one before, so it is found before any is stored.
  template <class Value>
  SGDCAST_INLINE static void fill(double* out, size_t from, size_t to, Value value) {
    const Quad last = value(to - 4);
    for (size_t i = from; i < to - 4; i += 4) store(out + i, value(i));
    store(out + to - 4, last);
  }

  size_t cells_;
  std::array<Row, taps> rows_{};  ///< The first four, the usual one, and the last four.
  std::array<Block, 3> ends_;     ///< The first four rows and the last; on a short axis also those after the first.
};

}  // namespace sgdcast
