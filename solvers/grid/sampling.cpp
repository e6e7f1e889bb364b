#include "grid/sampling.hpp"

namespace sgdcast {
namespace {

constexpr size_t sampled_states = 28;
constexpr size_t sampled_times = 64;

// Two opposite corners, and states scattered between them.
Vector states_in(const Box& box) {
  const bool is_point = std::ranges::all_of(box, [](const auto& ends) { return ends[0] == ends[1]; });
  Vector points;
  for (size_t i = 0; i < box.size(); ++i) {
    for (size_t k = 0; k < (is_point ? 1 : sampled_states); ++k)
      points.push_back(std::lerp(box[i][0], box[i][1], k < 2 ? k : scattered(k, i % 3)));
  }
  return points;
}

}  // namespace

Matrix values_at(const DriftDiffusion& model, View points, double time) {
  const size_t d = model.dimension();
  const size_t count = points.size() / d;
  Matrix all(d * (1 + d), count);
  model.coefficients(time, points, Span(all.values).first(d * count), Span(all.values).subspan(d * count));
  for (size_t i = 1; i < d; ++i) std::ranges::copy(all.row(d + i * (d + 1)), all.row(d + i).begin());
  return all;
}

Enclosure DriftDiffusion::enclose(const Box& box, double from, double to) const {
  const size_t d = dimension();
  const Vector points = states_in(box);
  const Bound bound = bind(points);
  Matrix values(d * (1 + d), points.size() / d);
  Matrix lowest(values.rows, values.columns, inf);
  Matrix highest(values.rows, values.columns, -inf);
  const size_t count = from < to && depends_on_time() ? sampled_times : 1;
  for (size_t j = 0; j < count; ++j) {
    const double share = j == 0 ? 0 : j == 1 ? 1 : scattered(j, 3);
    bound(std::lerp(from, to, share), Span(values.values).first(points.size()),
          Span(values.values).subspan(points.size()));
    for (size_t k = 0; k < values.values.size(); ++k) {
      lowest.values[k] = std::min(lowest.values[k], values.values[k]);
      highest.values[k] = std::max(highest.values[k], values.values[k]);
    }
  }
  Enclosure found{.is_sampled = true};
  for (size_t c = 0; c < values.rows; ++c) {
    Extremes seen{std::ranges::min(lowest.row(c)), std::ranges::max(highest.row(c))};
    for (size_t k = 0; k < values.columns; ++k) seen.change = std::max(seen.change, highest(c, k) - lowest(c, k));
    (c < d ? found.drift : found.diffusion).push_back(seen);
  }
  return found;
}

}  // namespace sgdcast
