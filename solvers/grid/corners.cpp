// About a point of a smooth boundary, the cells that it cuts have the same centroid in a wide window as in a narrow
// one. About a corner the two lie apart, however small the cells.
#include "grid/corners.hpp"

#include <utility>

#include "grid/faces.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {
namespace {

constexpr int reach = 6;          // Of the wide window about a cell.
constexpr double lopsided = 0.8;  // In cells. A right angle has 1.8, and one of 140 degrees about this.
constexpr int zoom = 3;
constexpr int zooms = 4;
constexpr size_t most_corners = 48;

using Index = std::array<int, max_grid_dimension>;
using Place = std::array<double, max_grid_dimension>;  // A position on each axis of the grid.

double distance(const Place& a, const Place& b) { return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]); }

template <class Visit>
void for_each_index(const Index& first, const Index& end, Visit visit) {
  for (Index k = first; k[0] < end[0]; ++k[0]) {
    for (k[1] = first[1]; k[1] < end[1]; ++k[1]) {
      for (k[2] = first[2]; k[2] < end[2]; ++k[2]) visit(k);
    }
  }
}

struct Corner {
  Place place;
  double sharpness;
  bool is_blade;
  std::array<bool, max_grid_dimension> is_along;
};

// Cells that are even in the grid's positions, with a margin for the windows.
class Lattice {
 public:
  Lattice(const Condition& target, const Grid& grid, const Place& first, double step, const Index& counts)
      : target_(target), first_(first), step_(step), faces_(grid.dimension()) {
    for (size_t i = 0; i < faces_.size(); ++i) {
      counts_[i] = counts[i] + 2 * reach;
      for (int k = 0; k <= counts_[i]; ++k) faces_[i].push_back(grid.axes[i].at(first[i] + (k - reach - 0.5) * step));
    }
    kinds_.resize(static_cast<size_t>(counts_[0]) * counts_[1] * counts_[2]);
    classify({}, counts_);
  }

  void add_corners(std::vector<Corner>& all) const {
    for_each_index(shifted({}, reach, 0), shifted(counts_, -reach, 0), [&](const Index& k) {
      if (kinds_[flat(k)] != Kind::cut) return;
      if (const std::optional<Corner> corner = judge(k)) all.push_back(*corner);
    });
  }

 private:
  enum class Kind : char { outside, inside, cut };

  size_t flat(const Index& k) const { return (static_cast<size_t>(k[0]) * counts_[1] + k[1]) * counts_[2] + k[2]; }

  // By so many cells along the grid's axes, and by `more` along all three.
  Index shifted(Index k, int cells, int more) const {
    for (size_t i = 0; i < k.size(); ++i) k[i] += (i < faces_.size() ? cells : 0) + more;
    return k;
  }

  void classify(const Index& first, const Index& end) {
    Box box;
    size_t longest = 0;
    for (size_t i = 0; i < faces_.size(); ++i) {
      box.push_back({faces_[i][first[i]], faces_[i][end[i]]});
      if (end[i] - first[i] > end[longest] - first[longest]) longest = i;
    }
    const Extremes holds = target_.enclose(box);
    const Kind kind = holds.low > 0 ? Kind::inside : holds.high == 0 ? Kind::outside : Kind::cut;
    if (kind != Kind::cut || end[longest] - first[longest] == 1)
      return for_each_index(first, end, [&](const Index& k) { kinds_[flat(k)] = kind; });
    Index lower = end;
    Index upper = first;
    lower[longest] = upper[longest] = (first[longest] + end[longest]) / 2;
    classify(first, lower);
    classify(upper, end);
  }

  struct Survey {
    Place centroid;  ///< Of the cut cells.
    int outside, inside;
  };

  Survey survey(const Index& centre, int cells) const {
    std::array<int, 3> seen{};
    Index moment{};
    for_each_index(shifted(centre, -cells, 0), shifted(centre, cells, 1), [&](const Index& k) {
      const Kind kind = kinds_[flat(k)];
      ++seen[static_cast<size_t>(kind)];
      for (size_t i = 0; kind == Kind::cut && i < k.size(); ++i) moment[i] += k[i] - centre[i];
    });
    const auto [outside, inside, cut] = seen;
    return {{1.0 * moment[0] / cut, 1.0 * moment[1] / cut, 1.0 * moment[2] / cut}, outside, inside};
  }

  bool is_alike_along(const Index& centre, size_t axis) const {
    bool is_alike = true;
    for_each_index(shifted(centre, -2, 0), shifted(centre, 2, 1), [&](Index k) {
      const Kind own = kinds_[flat(k)];
      for (const int shift : {-reach, reach}) {
        k[axis] = centre[axis] + shift;
        is_alike = is_alike && kinds_[flat(k)] == own;
      }
    });
    return is_alike;
  }

  // A corner that is mostly target is a recess, where the flow vanishes. Cells beside a corner see it in their wider
  // windows only, and so are less sharp.
  std::optional<Corner> judge(const Index& centre) const {
    const auto [wide, outside, inside] = survey(centre, reach);
    const Place narrow = survey(centre, 1).centroid;
    const Place middle = survey(centre, reach / 2).centroid;
    if (outside <= inside || distance(wide, narrow) < lopsided || distance(middle, narrow) < lopsided / 4)
      return std::nullopt;
    Corner corner{
        .sharpness = distance(wide, {}) + 2 * distance(middle, {}) + 3 * distance(survey(centre, 2).centroid, {}),
        .is_blade = inside == 0};
    for (size_t i = 0; i < faces_.size(); ++i) {
      corner.place[i] = first_[i] + (centre[i] - reach) * step_;
      corner.is_along[i] = is_alike_along(centre, i);
    }
    return corner;
  }

  const Condition& target_;
  Place first_;  ///< The middle of the first cell within the margin.
  double step_;
  std::vector<Vector> faces_;
  Index counts_{1, 1, 1};
  std::vector<Kind> kinds_;
};

// The sharpest, without those that lie next to one of them, or along its edge.
std::vector<Corner> distinct(std::vector<Corner> all, double step) {
  std::ranges::stable_sort(all, std::greater(), &Corner::sharpness);
  std::vector<Corner> kept;
  for (const Corner& corner : all) {
    const auto covers = [&](const Corner& other) {
      for (size_t i = 0; i < max_grid_dimension; ++i) {
        if (!(corner.is_along[i] && other.is_along[i]) && std::abs(other.place[i] - corner.place[i]) > 1.5 * step)
          return false;
      }
      return true;
    };
    if (kept.size() < most_corners && std::ranges::none_of(kept, covers)) kept.push_back(corner);
  }
  return kept;
}

// Its enclosure alone is right.
Condition mirrored(const Condition& target, const Grid& grid) {
  Condition own = target;
  if (!target.enclose) return own;
  own.enclose = [&, walls = grid.box()](Box box) {
    for (size_t k = 0; k < 2 * box.size(); ++k) {
      if (grid.axes[k / 2].walls[k % 2] != Wall::reflecting) continue;
      const double wall = walls[k / 2][k % 2];
      const double inward = k % 2 == 0 ? 1 : -1;
      const double from = inward * (box[k / 2][0] - wall);
      const double to = inward * (box[k / 2][1] - wall);
      const auto [near, far] = std::minmax({from * to < 0 ? 0 : std::abs(from), std::abs(from), std::abs(to)});
      const auto [low, high] = std::minmax({wall + inward * near, wall + inward * far});
      box[k / 2] = {low, high};
    }
    return target.enclose(box);
  };
  return own;
}

double correlation_at(const Spot& corner, const DriftDiffusion& model) {
  const size_t d = model.dimension();
  Vector drift(d);
  Matrix diffusion(d, d);
  model.coefficients(0, corner.centre, drift, diffusion.values);
  double largest = 0;
  for (size_t i = 0; i < d; ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (diffusion(i, j) != 0)
        largest = std::max(largest, square(diffusion(i, j)) / (diffusion(i, i) * diffusion(j, j)));
    }
  }
  return std::sqrt(largest);
}

// In three dimensions only an edge along an axis does. And uneven cells leak noise across its own direction, which
// outweighs the corner's error if there is little there.
bool repays_cells(const Spot& corner, const DriftDiffusion& model) {
  constexpr double strong_correlation = 0.87;
  return correlation_at(corner, model) <= strong_correlation && (model.dimension() == 2 || !all_finite(corner.widths));
}

// Whether two targets meet there.
bool is_shared(const Spot& corner, const Condition& target, const Grid& grid) {
  std::vector<Vector> places(grid.dimension());
  for (size_t i = 0; i < places.size(); ++i) {
    for (int k = -4; k <= 4; ++k) places[i].push_back(corner.centre[i] + k * grid.axes[i].width(corner.centre[i]) / 8);
  }
  const Vector points = product_points(places);
  Vector labels(points.size() / places.size());
  target(points, labels);
  std::erase(labels, 0);
  return std::ranges::adjacent_find(labels, std::not_equal_to()) != labels.end();
}

}  // namespace

std::vector<Jut> jutting_corners(const Condition& target, const Grid& grid, double share) {
  const size_t d = grid.dimension();
  if (d == 1 || !target.enclose || target.motion) return {};
  const int parts = d == 2 ? 4 : 2;  // Of a cell.
  double step = 1.0 / parts;
  Index counts{};
  for (size_t i = 0; i < d; ++i) counts[i] = parts * static_cast<int>(grid.axes[i].cells);
  const double first = (step - 1) / 2;
  std::vector<Corner> corners;
  Lattice(target, grid, {first, first, first}, step, counts).add_corners(corners);
  for (int level = 0; level < zooms; ++level) {  // What is round on a finer scale drops out.
    const std::vector<Corner> coarse = distinct(std::exchange(corners, {}), step);
    step /= zoom;
    constexpr int side = 3 * zoom;
    for (Corner corner : coarse) {
      for (size_t i = 0; i < d; ++i) corner.place[i] -= (side - 1) * step / 2;
      Lattice(target, grid, corner.place, step, {side, side, side}).add_corners(corners);
    }
  }
  std::vector<Jut> spots;
  for (const Corner& corner : distinct(std::move(corners), reach * step)) {
    Jut& spot = spots.emplace_back(Jut{{}, corner.is_blade});
    for (size_t i = 0; i < d; ++i) {
      spot.centre.push_back(grid.axes[i].at(corner.place[i]));
      spot.widths.push_back(corner.is_along[i] ? inf : share * grid.axes[i].width(spot.centre[i]));
    }
  }
  return spots;
}

bool grade_to_corners(Grid& grid, const DriftDiffusion& model, const Condition& target, Sides sides) {
  const bool has_walls = sides == Sides::walls;
  const bool is_plane = grid.dimension() == 2;
  std::vector<Jut> corners = jutting_corners(has_walls ? mirrored(target, grid) : target, grid, is_plane ? 0.006 : 0.2);
  if (corners.empty()) return false;
  if (!is_plane && sides == Sides::loose && pin_faces(grid, {corners.begin(), corners.end()}, target)) return true;
  const bool may_fit = !has_walls && std::ranges::none_of(grid.axes, &Axis::is_periodic);
  std::erase_if(corners, [&](const Jut& corner) {
    return (may_fit && !corner.is_blade && !is_shared(corner, target, grid)) || !repays_cells(corner, model);
  });
  const size_t before = grid.size();
  grade(grid, {corners.begin(), corners.end()});
  if (grid.size() > 2 * before) grid = grid.refined(2.0 / 3);
  return true;
}

}  // namespace sgdcast
