#include "markov/packed_rows.hpp"

#include <atomic>

#include "linear/matrix.hpp"

namespace sgdcast {
namespace {

using Rows = std::vector<std::vector<PackedRows::Block>>;

// Rows are dealt in turn among so many parts, however many threads there are.
constexpr size_t parts = 8;
constexpr size_t worth_sharing = 50'000;  // Blocks.

SGDCAST_WIDE_KERNEL size_t add_columns(const Rows& rows, size_t part, View x, Span sums) {
  size_t blocks = 0;
  for (size_t row = part; row < rows.size(); row += parts) {
    const double factor = x[row];
    if (factor == 0) continue;
    blocks += rows[row].size();
    for (const PackedRows::Block& block : rows[row]) block.add_to(&sums[block.first], factor);
  }
  return blocks;
}

SGDCAST_WIDE_KERNEL void add_row_rises(const Rows& rows, size_t part, View padded, Span out) {
  for (size_t row = part; row < rows.size(); row += parts) {
    std::array<double, RowSums::block> sums{};
    for (const PackedRows::Block& block : rows[row]) {
#pragma GCC unroll 1
      for (size_t k = 0; k < RowSums::block; ++k) sums[k] += block.values[k] * (padded[block.first + k] - padded[row]);
    }
    out[row] += sum(sums);
  }
}

}  // namespace

double PackedRows::add_row(RowSums& sums, size_t diagonal, double slight) {
  next_.clear();
  double total = 0;
  sums.drain_blocks([&](size_t first, std::span<double, RowSums::block> values) {
    if (diagonal - first < values.size()) values[diagonal - first] = 0;
    if (std::ranges::all_of(values, [&](double value) { return std::abs(value) <= slight; })) return;
    Block& block = next_.emplace_back(Block{static_cast<std::uint32_t>(first), {}});
    for (size_t k = 0; k < values.size(); ++k) total += block.values[k] = static_cast<float>(values[k]);
  });
  rows_.emplace_back(next_.begin(), next_.end());
  blocks_ += next_.size();
  return total;
}

void PackedRows::append_rows(PackedRows later) {
  std::ranges::move(later.rows_, std::back_inserter(rows_));
  blocks_ += later.blocks_;
}

void PackedRows::fill_rows(std::span<const size_t> rows, PackedRows other) {
  for (size_t k = 0; k < rows.size(); ++k) rows_[rows[k]] = std::move(other.rows_[k]);
  blocks_ += other.blocks_;
}

void PackedRows::for_each_part(const std::function<void(size_t)>& task) const {
  Crew alone(1);
  (crew_ ? *crew_ : alone).for_each(parts, blocks_ > worth_sharing, [&](size_t part, size_t /*thread*/) {
    task(part);
  });
}

size_t PackedRows::add_transposed(View x, Span out) const {
  Matrix sums(parts, x.size() + RowSums::block);
  std::atomic<size_t> blocks = 0;
  for_each_part([&](size_t part) { blocks += add_columns(rows_, part, x, sums.row(part)); });
  for (size_t part = 0; part < parts; ++part) add_scaled(out, 1, sums.row(part));
  return blocks * RowSums::block;
}

void PackedRows::add_rises(View f, Span out) const {
  Vector padded(f.size() + RowSums::block);
  std::ranges::copy(f, padded.begin());
  for_each_part([&](size_t part) { add_row_rises(rows_, part, padded, out); });
}

void PackedRows::clear_row(size_t row) {
  blocks_ -= rows_[row].size();
  rows_[row].clear();
}

}  // namespace sgdcast
