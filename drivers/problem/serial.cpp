#include "problem/serial.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/names.hpp"

namespace sgdcast {
namespace {

// Centred, and of length one unless it is constant.
Vector standardised(View values) {
  Vector unit(values.begin(), values.end());
  const double mean = sum(unit) / unit.size();
  for (double& value : unit) value -= mean;
  scale(unit, std::ranges::min(values) == std::ranges::max(values) ? 0 : 1 / norm(unit));
  return unit;
}

}  // namespace

void check_delay_line(const Examples& examples, Setup& setup) {
  constexpr size_t most_rows = 2000;
  constexpr size_t fewest_changes = 8;  // Columns that hardly change match by chance.
  constexpr double alike = 1e-9;
  const Matrix& inputs = examples.rows.inputs;
  size_t first = 0;  // After any silence.
  while (first + 1 < examples.numbers.size() && std::ranges::equal(inputs.row(first), inputs.row(first + 1))) ++first;
  const size_t rows = std::min(most_rows, examples.numbers.size() - first);
  if (rows <= fewest_changes) return;

  // Columns that match have the same shadow on a random direction, so few pairs need their product.
  struct Feature {
    size_t place;
    Vector now, before;
    double now_shadow, before_shadow;
  };
  Vector direction(rows - 1);
  Random(0, 0).fill_normal(direction);
  std::vector<Feature> features;
  Vector column(rows);
  for (size_t j = 0; j < inputs.columns; ++j) {
    if (examples.preparation.inputs[j].level) continue;
    size_t changes = 0;
    for (size_t r = 0; r < rows; ++r) {
      column[r] = inputs(first + r, j);
      changes += r > 0 && column[r] != column[r - 1] ? 1 : 0;
    }
    if (changes < fewest_changes) continue;
    Feature feature{j, standardised(View(column).last(rows - 1)), standardised(View(column).first(rows - 1))};
    feature.now_shadow = dot(feature.now, direction);
    feature.before_shadow = dot(feature.before, direction);
    features.push_back(std::move(feature));
  }
  for (const Feature& late : features) {
    for (const Feature& early : features) {
      if (std::abs(late.now_shadow - early.before_shadow) > 10 * std::sqrt(alike) ||
          dot(late.now, early.before) < 1 - alike || dot(late.now, early.now) >= 1 - alike)
        continue;
      const Names& names = examples.rows.feature_names;
      return setup.warnings.push_back(
          {"serial_rows",
           fmt::format("Column {} is column {} of the row before, so the rows are a delay line. In file order only "
                       "safe_rate holds; shuffle the rows, or use the filter model.",
                       printable(names[late.place]), printable(names[early.place]))});
    }
  }
}

bool has_ordered_rows(const Examples& examples) {
  const Matrix& inputs = examples.rows.inputs;
  const size_t rows = examples.numbers.size();
  const double telling = std::max(0.5, 5 / std::sqrt(rows));
  const auto follows = [&](View values) {
    return std::abs(dot(standardised(values.first(rows - 1)), standardised(values.last(rows - 1)))) > telling;
  };
  constexpr size_t together = 8;  // Columns in a cache line.
  Matrix columns(together, rows);
  Vector lengths(rows);
  for (size_t first = 0; first < inputs.columns; first += together) {
    const size_t count = std::min(together, inputs.columns - first);
    for (size_t r = 0; r < rows; ++r) {
      for (size_t j = 0; j < count; ++j) columns(j, r) = inputs(r, first + j);
    }
    for (size_t j = 0; j < count; ++j) {
      if (follows(columns.row(j))) return true;
      const Vector unit = standardised(columns.row(j));
      for (size_t r = 0; r < rows; ++r) lengths[r] += square(unit[r]);
    }
  }
  std::vector<size_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t r) { return lengths[r]; });
  Vector ranks(rows);  // Ties share one, or they would look ordered.
  for (size_t k = 1; k < rows; ++k)
    ranks[order[k]] = lengths[order[k]] > lengths[order[k - 1]] ? k : ranks[order[k - 1]];
  return follows(ranks);
}

}  // namespace sgdcast
