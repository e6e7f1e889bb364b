#pragma once

#include <cstdint>

#include "rule/rule.hpp"
#include "sgdcast/random.hpp"

namespace sgdcast {

/// Which data row each lane sees next.
class RowSource {
 public:
  RowSource(size_t rows, size_t lanes, RowOrder order);

  /// One row a lane; null for a model without rows.
  const size_t* next(Random& random) { return rows_ == 0 ? nullptr : draw(random); }
  /// The size of the next batch: in epochs, no more than the rows that are left.
  double fitting(double batch) const {
    return order_ == RowOrder::random ? batch : std::min<double>(batch, rows_ - position_);
  }
  /// The same row in every lane.
  const size_t* all(size_t row) {
    std::ranges::fill(chosen_, row);
    return chosen_.data();
  }

 private:
  const size_t* draw(Random& random);

  size_t rows_;
  RowOrder order_;
  size_t position_ = 0;
  std::vector<size_t> chosen_;
  Vector uniforms_;
  std::vector<std::uint32_t> permutations_;  ///< (lane, row)
};

}  // namespace sgdcast
