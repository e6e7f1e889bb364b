#pragma once

#include <cstdint>

#include "core/parallel.hpp"
#include "markov/row_sums.hpp"

namespace sgdcast {

/// The rows of a matrix whose entries come in long runs, as blocks in single precision. They take a third of the room
/// of a list of entries, and a product is limited by how fast they can be read.
class PackedRows {
 public:
  struct Block {
    std::uint32_t first;
    std::array<float, RowSums::block> values;

    SGDCAST_INLINE void add_to(double* __restrict sums, double factor) const {
#pragma GCC unroll 1
      for (size_t k = 0; k < RowSums::block; ++k) sums[k] += factor * values[k];
    }
  };

  PackedRows() = default;
  /// With so many empty rows.
  explicit PackedRows(size_t rows) : rows_(rows) {}

  bool empty() const { return rows_.empty(); }
  size_t entries() const { return blocks_ * RowSums::block; }

  /// Adds the next row, without its diagonal and the blocks that hold only slight entries, and clears the sums.
  /// Returns the sum of what it stored.
  double add_row(RowSums& sums, size_t diagonal, double slight);
  void append_rows(PackedRows later);
  /// Fills some empty rows with those of another, in order.
  void fill_rows(std::span<const size_t> rows, PackedRows other);
  /// Large products are then shared among its threads, with the same bits.
  void share_with(std::shared_ptr<Crew> crew) { crew_ = std::move(crew); }
  /// out += A' x, which takes no time for the rows where x is zero. Returns the entries that it read.
  size_t add_transposed(View x, Span out) const;
  /// out[row] += the sum of each entry times (f[column] - f[row]).
  void add_rises(View f, Span out) const;
  void clear_row(size_t row);

  /// Calls visit(column, value) for the entries of a row that are not zero, in order.
  template <class Visit>
  void for_each(size_t row, Visit visit) const {
    for (const Block& block : rows_[row]) {
      for (size_t k = 0; k < RowSums::block; ++k) {
        if (block.values[k] != 0) visit(block.first + k, block.values[k]);
      }
    }
  }

 private:
  /// Calls task(part) for each of `parts`.
  void for_each_part(const std::function<void(size_t)>& task) const;

  std::shared_ptr<Crew> crew_;
  std::vector<std::vector<Block>> rows_;
  std::vector<Block> next_;
  size_t blocks_ = 0;
};

}  // namespace sgdcast
