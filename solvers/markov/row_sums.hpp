#pragma once

#include "core/quad.hpp"

namespace sgdcast {

/// Sums the weights of one row of a sparse matrix by column, and remembers roughly where it has added.
class RowSums {
 public:
  explicit RowSums(size_t size) : sums_(size + 2 * block), touched_(size / block + 2) {}

  SGDCAST_INLINE void add(size_t column, double weight) {
    touch(column, 1);
    sums_[column] += weight;
  }

  /// The sums from `column` on, for adding to at most eight of them.
  SGDCAST_INLINE double* open(size_t column) {
    touch(column, block);
    return &sums_[column];
  }

  /// Calls visit(column, sum) for the sums that are not zero, in order, and clears them.
  template <class Visit>
  void drain(Visit visit) {
    for (size_t k = first_; k <= last_; ++k) {
      if (touched_[k] == 0) continue;
      touched_[k] = 0;
      for (size_t column = k * block; column < (k + 1) * block; ++column) {
        if (sums_[column] != 0) visit(column, sums_[column]);
        sums_[column] = 0;
      }
    }
    first_ = touched_.size();
    last_ = 0;
  }

 private:
  static constexpr size_t block = 8;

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
