#include "grid/thickness.hpp"

namespace sgdcast {
namespace {

constexpr double wide = 1.0 / 8;  // Of the box: a half chord that is not narrow.
constexpr double thicker = 1.2;
constexpr double stride = 1.5;  // In half chords.

// Lengths here are shares of the box.
class Chords {
 public:
  Chords(const Condition& target, const Box& box) : target_(target), box_(box) {}

  double length(size_t axis) const { return box_[axis][1] - box_[axis][0]; }

  // Moves a point of the target to the middle of its shortest chord, and returns half that. `about` is its size.
  double centre(Vector& point, double about) const {
    std::pair<double, size_t> least{inf, 0};
    double shift = 0;
    for (size_t i = 0; i < point.size(); ++i) {
      const auto [down, up] = reach(point, i, about);
      if ((down + up) / 2 < least.first)
        std::tie(least, shift) = std::pair(std::pair((down + up) / 2, i), (up - down) / 2);
    }
    point[least.second] += shift * length(least.second);
    return least.first;
  }

  // How far the target holds on either side of a point.
  std::array<double, 2> reach(const Vector& point, size_t axis, double about) const {
    constexpr double growth = 1.1;
    Vector distances{0};
    for (double distance = about / 16; distance < 4 * wide; distance *= growth) distances.push_back(distance);
    std::array<double, 2> ends{};
    std::vector<Vector> places;
    for (const double x : point) places.push_back({x});
    Vector inside(distances.size());
    for (size_t side = 0; side < 2; ++side) {
      places[axis].assign(distances.size(), point[axis]);
      add_scaled(places[axis], side == 0 ? -length(axis) : length(axis), distances);
      target_(product_points(places), inside);
      const size_t beyond = std::ranges::find(inside, 0) - inside.begin();
      ends[side] = beyond == inside.size() ? inf : distances[std::max<size_t>(beyond, 1) - 1];
    }
    return ends;
  }

 private:
  const Condition& target_;
  const Box& box_;
};

}  // namespace

Spot thickest_near(Spot spot, const Condition& target, const Box& box) {
  const Chords chords(target, box);
  double thickness = inf;
  for (size_t i = 0; i < box.size(); ++i) thickness = std::min(thickness, spot.widths[i] / chords.length(i));
  Vector point = spot.centre;
  const double first = thickness = std::max(thickness / 16, chords.centre(point, thickness));
  for (double before = 0; thickness > thicker * before && thickness < inf;) {
    before = thickness;
    const Vector from = point;
    for (size_t k = 0; k < 2 * box.size(); ++k) {
      Vector moved = from;
      moved[k / 2] += (k % 2 == 0 ? -stride : stride) * before * chords.length(k / 2);
      if (const double own = chords.centre(moved, before); own > std::max(thickness, thicker * before))
        std::tie(point, thickness) = std::pair(moved, own);
    }
  }
  if (thickness == first && thickness < inf) return spot;
  for (size_t i = 0; i < box.size(); ++i) {
    const auto [down, up] = chords.reach(point, i, std::min(thickness, wide));
    if (down + up < inf) point[i] += (up - down) / 2 * chords.length(i);
    spot.widths[i] = (down + up) / 2 < wide ? (down + up) / 4 * chords.length(i) : inf;
  }
  spot.centre = std::move(point);
  return spot;
}

}  // namespace sgdcast
