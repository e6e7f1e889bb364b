#include "table/preparation.hpp"

#include <map>
#include <tuple>

namespace sgdcast {

std::uint64_t row_hash(size_t row, std::uint32_t seed) {
  std::uint64_t z = ((std::uint64_t{seed} << 32U) + row + 1) * 0x9E3779B97F4A7C15U;
  z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
  z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
  return z ^ (z >> 31U);
}

std::vector<bool> held_out(const Split& split, std::span<const size_t> rows, std::span<const size_t> classes) {
  std::vector<bool> is_held(rows.size());
  const size_t count = split.count(rows.size());
  if (count == 0 || !split.is_random) {
    std::fill_n(is_held.rbegin(), std::min(count, rows.size() - 1), true);
    return is_held;
  }
  std::map<size_t, std::vector<std::pair<std::uint64_t, size_t>>> members;
  for (size_t i = 0; i < rows.size(); ++i)
    members[split.is_stratified ? classes[i] : 0].emplace_back(row_hash(rows[i], split.seed), i);
  std::vector<std::tuple<double, std::uint64_t, size_t>> turns;
  for (auto& [label, own] : members) {
    std::ranges::sort(own);
    for (size_t k = 0; k + 1 < own.size(); ++k) turns.emplace_back((k + 0.5) / own.size(), own[k].first, own[k].second);
  }
  std::ranges::sort(turns);
  for (size_t k = 0; k < std::min(count, turns.size()); ++k) is_held[std::get<2>(turns[k])] = true;
  return is_held;
}

void standardise(std::span<Encoding> columns, Matrix& training, Matrix& test) {
  // Measured from the first row, a constant column is exactly zero, and a large offset costs no digits.
  const View origin = training.row(0);
  Vector shift(columns.size());
  Vector reach(columns.size());
  for (size_t i = 0; i < training.rows; ++i) {
    for (size_t j = 0; j < columns.size(); ++j) {
      shift[j] += training(i, j) - origin[j];
      reach[j] = std::max(reach[j], std::abs(training(i, j) - origin[j]));
    }
  }
  scale(shift, 1.0 / training.rows);
  Vector squares(columns.size());  // In units of the reach, since those of tiny values would underflow.
  for (size_t i = 0; i < training.rows; ++i) {
    for (size_t j = 0; j < columns.size(); ++j)
      squares[j] += reach[j] > 0 ? square((training(i, j) - origin[j] - shift[j]) / reach[j]) : 0;
  }
  for (size_t j = 0; j < columns.size(); ++j) {
    if (columns[j].level || columns[j].is_bias) continue;
    columns[j].mean = origin[j] + shift[j];
    const double deviation = reach[j] * std::sqrt(squares[j] / training.rows);
    columns[j].deviation = deviation > 0 ? deviation : 1;
  }
  for (Matrix* rows : {&training, &test}) {
    for (size_t i = 0; i < rows->rows; ++i) {
      for (size_t j = 0; j < columns.size(); ++j)
        (*rows)(i, j) = ((*rows)(i, j) - columns[j].mean) / columns[j].deviation;
    }
  }
}

}  // namespace sgdcast
