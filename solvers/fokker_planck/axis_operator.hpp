#pragma once

#include "linear/matrix.hpp"

namespace sgdcast {

/// A banded operator along one axis, whose rows differ only within `reach` of the ends.
class AxisOperator {
 public:
  /// `rows` are those of the same operator on `distinct_rows` cells.
  AxisOperator(size_t cells, Matrix rows) : cells_(cells), rows_(std::move(rows)) {}

  static size_t distinct_rows(size_t cells, size_t reach) { return std::min(cells, 2 * reach + 1); }

  size_t cells() const { return cells_; }
  size_t reach() const { return rows_.columns / 2; }
  /// Entry reach + offset multiplies the value at node k + offset. Nodes wrap round, so beyond a wall it is zero.
  View row(size_t k) const {
    return rows_.row(k < reach() ? k : k + reach() < cells_ ? reach() : k + rows_.rows - cells_);
  }
  /// The node that an entry of row k multiplies.
  size_t column(size_t k, size_t entry) const { return (k + entry + reach() * (cells_ - 1)) % cells_; }

  /// out += the operator times `in`, on a line.
  void add(View in, Span out) const;

 private:
  size_t cells_;
  Matrix rows_;
};

}  // namespace sgdcast
