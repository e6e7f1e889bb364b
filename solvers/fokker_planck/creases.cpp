#include "fokker_planck/creases.hpp"

#include <Eigen/Geometry>
#include <map>

#include "core/scalar_search.hpp"

namespace sgdcast {
namespace {

using Point = Eigen::Vector3d;

constexpr double flattest = 0.96;  // The cosine between two normals.

struct Face {
  Point state;
  Point normal;
};

// Lengths and angles are those of the cells about one node.
class Probe {
 public:
  Probe(const Grid& grid, const Legs& legs, size_t node) : legs_(legs), d_(grid.dimension()) {
    const Position x = legs.state(node);
    for (size_t i = 0; i < d_; ++i) cell_[static_cast<int>(i)] = grid.axes[i].width(x[i]);
  }

  Point way(const Point& from, const Point& to) const { return (to - from).cwiseQuotient(cell_); }
  Point unit(const Point& normal) const { return normal.cwiseProduct(cell_).normalized(); }
  double cosine(const Face& a, const Face& b) const { return unit(a.normal).dot(unit(b.normal)); }

  // At a state on the surface, from which `out` leads outwards.
  std::optional<Face> face_at(const Point& state, const Point& out) const {
    constexpr double aside = 1e-3;
    constexpr double steepest = 4;
    Point tangent = d_ == 2 ? Point(-out.y(), out.x(), 0) : out.unitOrthogonal();
    Point normal = out;
    for (size_t k = 1; k < d_; ++k, tangent = out.cross(tangent)) {
      const std::optional<Point> beside = crossing(moved(state, aside * tangent), steepest * aside * out, 14);
      if (!beside) return std::nullopt;
      normal -= way(state, *beside).dot(out) / aside * tangent;
    }
    return Face{state, normal.cwiseQuotient(cell_)};
  }

  // Each round reads the two faces nearer to where their planes meet. A round surface drops out, as they flatten.
  std::optional<Crease> crease_between(std::array<Face, 2> faces) const {
    constexpr double sharpest = -0.995;
    constexpr double farthest = 4;
    for (double gap = 0.4;; gap /= 4) {
      const std::array normals{unit(faces[0].normal), unit(faces[1].normal)};
      const double cosine = normals[0].dot(normals[1]);
      if (cosine > flattest || cosine < sharpest) return std::nullopt;
      const std::array ways{(cosine * normals[0] - normals[1]).normalized(),
                            (cosine * normals[1] - normals[0]).normalized()};
      const double back = way(faces[0].state, faces[1].state).dot(normals[1]) / ways[0].dot(normals[1]);
      if (back > 0 || back < -farthest) return std::nullopt;
      const Point apex = moved(faces[0].state, back * ways[0]);
      if (gap < 0.01) {
        const auto label = [&](size_t k) { return label_at(moved(faces[k].state, -1e-4 * normals[k])); };
        if (label(0) != label(1) || label(0) == 0) return std::nullopt;
        return Crease{apex, {faces[0].normal, faces[1].normal}, label(0)};
      }
      const double depth = gap * std::min(0.7, std::sqrt((1 + cosine) / (1 - cosine)));
      for (size_t k = 0; k < 2; ++k) {
        const std::optional<Point> state = crossing(moved(apex, gap * ways[k]), depth * normals[k], 22);
        const std::optional<Face> face = state ? face_at(*state, normals[k]) : std::nullopt;
        if (!face) return std::nullopt;
        faces[k] = *face;
      }
    }
  }

 private:
  Point moved(const Point& state, const Point& cells) const { return state + cells.cwiseProduct(cell_); }
  double label_at(const Point& x) const { return legs_.label({x[0], x[1], x[2]}); }

  std::optional<Point> crossing(const Point& middle, const Point& out, int halvings) const {
    const auto holds = [&](double way) { return label_at(moved(middle, way * out)) != 0; };
    if (!holds(-1) || holds(1)) return std::nullopt;
    return moved(middle, narrowed({-1, 1}, halvings, holds).middle() * out);
  }

  const Legs& legs_;
  size_t d_;
  Point cell_ = Point::Ones();
};

template <class Visit>
void for_each_near(const Grid& grid, size_t node, size_t reach, Visit visit) {
  std::array<Stencil, max_grid_dimension> box{};
  for (size_t i = 0; i < grid.dimension(); ++i) {
    const size_t own = grid.index(node, i);
    for (size_t k = own - std::min(own, reach); k <= std::min(own + reach, grid.axes[i].cells - 1); ++k)
      box[i].nodes[box[i].count++] = k;
  }
  for_each_weight(grid, box, 1, [&](size_t other, double /*weight*/) { visit(other); });
}

// Where the links along the axes meet the target, by the node from which they do.
std::multimap<size_t, Face> faces_met(const Grid& grid, const Legs& legs) {
  std::multimap<size_t, Face> faces;
  for (size_t node = 0; node < grid.size(); ++node) {
    for (size_t k = 0; legs.is_near(node) && !legs.is_inside(node) && k < 2 * grid.dimension(); ++k) {
      Position step{};
      step[k / 2] = k % 2 == 0 ? -1 : 1;
      const Leg leg = legs.from(node, legs.position(node), step);
      if (leg.end != Leg::End::target) continue;
      if (const auto face = Probe(grid, legs, node).face_at(Point(leg.state.data()), -Point(step.data())))
        faces.emplace(node, *face);
    }
  }
  return faces;
}

}  // namespace

Creases nearest_creases(const Grid& grid, const Legs& legs) {
  constexpr size_t reach = 3;
  constexpr double most_along = 1;
  if (grid.dimension() == 1 || !legs.has_target() || std::ranges::any_of(grid.axes, &Axis::is_periodic)) return {};
  const std::multimap<size_t, Face> faces = faces_met(grid, legs);
  Creases nearest;
  for (const auto& [node, face] : faces) {
    const Probe probe(grid, legs, node);
    std::optional<Face> partner;
    const auto distance = [&, &face = face](const Face& other) { return probe.way(face.state, other.state).norm(); };
    for_each_near(grid, node, 2, [&, &face = face](size_t other) {
      for (auto [each, end] = faces.equal_range(other); each != end; ++each) {
        if ((!partner || distance(each->second) < distance(*partner)) && probe.cosine(face, each->second) < flattest)
          partner = each->second;
      }
    });
    const std::optional<Crease> crease =
        partner && distance(*partner) < 2 ? probe.crease_between({face, *partner}) : std::nullopt;
    if (!crease) continue;
    const Point tangent = probe.unit(crease->normals[0]).cross(probe.unit(crease->normals[1])).normalized();
    size_t centre = 0;
    for (size_t i = 0; i < grid.dimension(); ++i) {
      const Axis& axis = grid.axes[i];
      centre = centre * axis.cells +
               static_cast<size_t>(
                   std::clamp(std::round(axis.position(crease->state[static_cast<int>(i)])), 0.0, axis.cells - 1.0));
    }
    for_each_near(grid, centre, reach, [&](size_t other) {
      const Point state(legs.state(other).data());
      const Point way = probe.way(crease->state, state);
      if (legs.is_inside(other) || std::abs(way.dot(tangent)) > most_along) return;
      Crease& own = nearest.try_emplace(other, *crease).first->second;
      if (way.norm() < probe.way(own.state, state).norm()) own = *crease;
    });
  }
  return nearest;
}

}  // namespace sgdcast
