#pragma once

#include "linear/matrix.hpp"

namespace sgdcast {

/// A banded operator along one axis, whose rows differ only within `reach` of the ends.
class AxisOperator {
 public:
  /// weights(reach + offset, k) multiplies the value at node k + offset. Nodes wrap round, so beyond a wall it is zero.
  AxisOperator(size_t reach, Matrix weights);

  size_t reach() const { return reach_; }
  const Matrix& weights() const { return weights_; }

  /// out += factor x the operator, on arrays in which the axis' nodes lie `stride` apart.
  void add(size_t stride, double factor, View in, Span out) const;
  /// out += factor x row k of the operator, where row (k + reach + offset) % (2 reach + 1) of `ring` holds the values
  /// at node k + offset.
  void add_row(size_t k, double factor, const Matrix& ring, Span out) const;

  struct Entry {
    size_t column;
    double weight;
  };
  struct Row {
    size_t index;
    std::vector<Entry> entries;
  };

 private:
  size_t reach_;
  Matrix weights_;
  std::vector<Row> ends_;  ///< The rows near the ends, without their zeros.
};

}  // namespace sgdcast
