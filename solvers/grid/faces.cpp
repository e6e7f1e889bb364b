#include "grid/faces.hpp"

#include <bit>

#include "core/scalar_search.hpp"

namespace sgdcast {
namespace {

constexpr double look = 0.4;        // In cells: how far from a corner its shape is read.
constexpr double grazing = 0.15;    // Of that. The corner is known better.
constexpr double same_face = 1e-4;  // In cells.
constexpr double thinnest = 1;      // In cells, between two faces.

/// The states about a corner. Bit i of a mask stands for axis i.
class Surroundings {
 public:
  Surroundings(const Grid& grid, const Spot& corner, const Condition& target)
      : grid_(grid), corner_(corner), target_(target) {}

  /// The orthants that the target fills, as masks of the axes along which they lie above. Nothing if it cuts one.
  std::optional<std::vector<size_t>> filled() const {
    const size_t masks = size_t{1} << grid_.dimension();
    std::vector<size_t> orthants;
    for (size_t above = 0; above < masks; ++above) {
      for (size_t near = 1; near < masks; ++near) {
        if (holds(state(above, near)) != holds(state(above, 0))) return std::nullopt;
      }
      if (holds(state(above, 0))) orthants.push_back(above);
    }
    return orthants;
  }

  /// Where a filled orthant ends along an axis.
  Axis::Face face(size_t orthant, size_t i) const {
    Vector x = state(orthant, 0);
    const Bracket edge = narrowed({x[i], 2 * corner_.centre[i] - x[i]}, 40, [&](double place) {
      x[i] = place;
      return holds(x);
    });
    return {edge.inside, (orthant >> i & 1U) != 0};
  }

 private:
  Vector state(size_t above, size_t near) const {
    Vector x = corner_.centre;
    for (size_t i = 0; i < x.size(); ++i)
      x[i] +=
          ((above >> i & 1U) != 0 ? look : -look) * ((near >> i & 1U) != 0 ? grazing : 1) * grid_.axes[i].width(x[i]);
    return x;
  }

  bool holds(View x) const {
    double inside = 0;
    target_(x, {&inside, 1});
    return inside != 0;
  }

  const Grid& grid_;
  const Spot& corner_;
  const Condition& target_;
};

// False if the axis has no room for it.
bool add_face(Axis& axis, Axis::Face face) {
  for (const Axis::Face& other : axis.faces) {
    const double gap = std::abs(axis.position(face.place) - axis.position(other.place));
    if (gap < same_face) return face.is_above == other.is_above;
    if (gap < thinnest) return false;
  }
  axis.faces.push_back(face);
  return axis.faces.size() <= 2 && !axis.is_periodic() && !axis.is_final[0] && !axis.is_final[1];
}

// The orthants must be all that lie on one side of each of two or three faces.
bool add_faces(Grid& grid, const Surroundings& about, const std::vector<size_t>& orthants) {
  if (orthants.empty()) return false;
  size_t along = 0;
  for (const size_t orthant : orthants) along |= orthant ^ orthants[0];
  if (orthants.size() != size_t{1} << std::popcount(along) || std::popcount(along) + 2U > grid.dimension())
    return false;
  for (size_t i = 0; i < grid.dimension(); ++i) {
    if ((along >> i & 1U) == 0 && !add_face(grid.axes[i], about.face(orthants[0], i))) return false;
  }
  return true;
}

bool lies_beside(const Spot& spot, const Spot& other, const Grid& grid) {
  for (size_t i = 0; i < grid.dimension(); ++i) {
    if (std::abs(spot.centre[i] - other.centre[i]) > 1.5 * look * grid.axes[i].width(spot.centre[i])) return false;
  }
  return true;
}

}  // namespace

// An edge is also found just beside the vertex at which it ends, and its shape cannot be read there.
bool pin_faces(Grid& grid, const std::vector<Spot>& corners, const Condition& target) {
  Grid pinned = grid;
  std::vector<Spot> read;
  std::vector<Spot> unread;
  for (const Spot& corner : corners) {
    const Surroundings about(grid, corner, target);
    const std::optional<std::vector<size_t>> orthants = about.filled();
    if (orthants && !add_faces(pinned, about, *orthants)) return false;
    (orthants ? read : unread).push_back(corner);
  }
  for (const Spot& corner : unread) {
    if (std::ranges::none_of(read, [&](const Spot& other) { return lies_beside(corner, other, grid); })) return false;
  }
  grid = std::move(pinned);
  return true;
}

}  // namespace sgdcast
