#include "markov/packed_rows.hpp"

namespace sgdcast {
namespace {

using Rows = std::vector<std::vector<PackedRows::Block>>;

SGDCAST_KERNEL size_t add_columns(const Rows& rows, View x, Span out) {
  Vector sums(x.size() + RowSums::block);
  size_t blocks = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    const double factor = x[row];
    if (factor == 0) continue;
    blocks += rows[row].size();
    for (const PackedRows::Block& block : rows[row]) {
      double* __restrict to = &sums[block.first];
      for (size_t k = 0; k < RowSums::block; ++k) to[k] += factor * block.values[k];
    }
  }
  add_scaled(out, 1, sums);
  return blocks * RowSums::block;
}

SGDCAST_KERNEL void add_row_rises(const Rows& rows, View f, Span out) {
  Vector padded(f.size() + RowSums::block);
  std::ranges::copy(f, padded.begin());
  for (size_t row = 0; row < rows.size(); ++row) {
    std::array<double, RowSums::block> sums{};
    for (const PackedRows::Block& block : rows[row]) {
#pragma GCC unroll 1
      for (size_t k = 0; k < RowSums::block; ++k) sums[k] += block.values[k] * (padded[block.first + k] - f[row]);
    }
    out[row] += sum(sums);
  }
}

}  // namespace

double PackedRows::add_row(RowSums& sums, double slight) {
  next_.clear();
  double total = 0;
  sums.drain_blocks([&](size_t first, std::span<double, RowSums::block> values) {
    if (const size_t diagonal = rows_.size() - first; diagonal < values.size()) values[diagonal] = 0;
    if (std::ranges::all_of(values, [&](double value) { return std::abs(value) <= slight; })) return;
    Block& block = next_.emplace_back(Block{static_cast<std::uint32_t>(first), {}});
    for (size_t k = 0; k < values.size(); ++k) total += block.values[k] = static_cast<float>(values[k]);
  });
  rows_.emplace_back(next_.begin(), next_.end());
  blocks_ += next_.size();
  return total;
}

size_t PackedRows::add_transposed(View x, Span out) const { return add_columns(rows_, x, out); }

void PackedRows::add_rises(View f, Span out) const { add_row_rises(rows_, f, out); }

void PackedRows::clear_row(size_t row) {
  blocks_ -= rows_[row].size();
  rows_[row].clear();
}

}  // namespace sgdcast
