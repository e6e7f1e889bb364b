#include "grid/boxes.hpp"

#include <utility>

#include "grid/sampling.hpp"

namespace sgdcast {

std::vector<Vector> cuts_of(const Box& box) {
  constexpr std::array<size_t, max_grid_dimension> counts{32, 12, 6};
  const size_t count = counts.at(box.size() - 1);
  std::vector<Vector> cuts;
  for (size_t i = 0; i < box.size(); ++i) {
    const auto [low, high] = box[i];
    Vector& own = cuts.emplace_back(count + 1, low);
    for (size_t k = 1; k < count; ++k) own[k] += (high - low) * (k + (scattered(k, i) - off_middle) / 4) / count;
    own.back() = high;
  }
  return cuts;
}

std::vector<Box> tiles_of(const Box& box) {
  const std::vector<Vector> cuts = cuts_of(box);
  const size_t count = cuts[0].size() - 1;
  std::vector<Box> tiles(static_cast<size_t>(std::pow(count, box.size())), box);
  for (size_t k = 0; k < tiles.size(); ++k) {
    for (size_t i = 0, rest = k; i < box.size(); ++i, rest /= count)
      tiles[k][i] = {cuts[i][rest % count], cuts[i][rest % count + 1]};
  }
  return tiles;
}

std::vector<Box> shells_about(Box core, const Box& whole) {
  std::vector<Box> shells;
  for (size_t before = 1; std::exchange(before, shells.size()) != shells.size();) {
    for (size_t i = 0; i < core.size(); ++i) {
      const auto [low, high] = core[i];
      const double step = (high - low) / 2;
      const std::array wider{std::max(low - step, whole[i][0]), std::min(high + step, whole[i][1])};
      if (wider[0] < low) shells.emplace_back(core)[i] = {wider[0], low};
      if (wider[1] > high) shells.emplace_back(core)[i] = {high, wider[1]};
      core[i] = {std::min(low, wider[0]), std::max(high, wider[1])};
    }
  }
  return shells;
}

}  // namespace sgdcast
