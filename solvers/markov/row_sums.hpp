#pragma once

#include "core/simd.hpp"

namespace sgdcast {

/// Sums the weights of one row of a sparse matrix by column, and remembers roughly where it has added.
class RowSums {
 public:
  static constexpr size_t block = 8;

  explicit RowSums(size_t size) : sums_(size + 2 * block), touched_(size / block + 2) {}

  SGDCAST_INLINE void add(size_t column, double weight) {
    touch(column, 1);
    sums_[column] += weight;
  }

  void add(size_t column, View weights) {
    const size_t end = column + weights.size();
    for (size_t k = column; k < end; k += block) touch(k, std::min(block, end - k));
    add_scaled(Span(sums_).subspan(column, weights.size()), 1, weights);
  }

  double at(size_t column) const { return sums_[column]; }

  /// The sums from `column` on, for adding to at most eight of them.
  SGDCAST_INLINE double* open(size_t column) {
    touch(column, block);
    return &sums_[column];
  }

  /// Calls visit(first column, sums) for the blocks that were added to, in order.
  template <class Visit>
  void visit_blocks(Visit visit) {
    for (size_t k = first_; k <= last_; ++k) {
      if (touched_[k] != 0) visit(k * block, std::span<double, block>(&sums_[k * block], block));
    }
  }

  /// The same, and clears them.
  template <class Visit>
  void drain_blocks(Visit visit) {
    visit_blocks([&](size_t first, std::span<double, block> sums) {
      touched_[first / block] = 0;
      visit(first, sums);
      std::ranges::fill(sums, 0);
    });
    first_ = touched_.size();
    last_ = 0;
  }

  /// The same with visit(column, sum), for the sums that are not zero.
  template <class Visit>
  void drain(Visit visit) {
    drain_blocks([&](size_t first, View sums) {
      for (size_t k = 0; k < block; ++k) {
        if (sums[k] != 0) visit(first + k, sums[k]);
      }
    });
  }

  void clear() {
    drain_blocks([](size_t /*first*/, View /*sums*/) {});
  }

 private:
  SGDCAST_INLINE void touch(size_t column, size_t count) {
    const size_t from = column / block;
    const size_t to = (column + count - 1) / block;
    touched_[from] = touched_[to] = 1;
    first_ = std::min(first_, from);
    last_ = std::max(last_, to);
  }

  Vector sums_;
  std::vector<unsigned short> touched_;  ///< For each block of columns. Not char, which may alias anything.
  size_t first_ = 0;
  size_t last_ = 0;
};

}  // namespace sgdcast
