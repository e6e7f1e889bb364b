#include "fokker_planck/directions.hpp"

#include <Eigen/Geometry>
#include <array>

namespace sgdcast {
namespace {

using Point = Eigen::Vector3d;

}  // namespace

// Finds a superbase whose vectors are pairwise obtuse under the tensor; each pair then gives one direction.
void selling_directions(const Eigen::Matrix3d& tensor, size_t dimension, std::vector<Direction>& directions) {
  directions.clear();
  if (dimension == 1) return directions.push_back({{1, 0, 0}, tensor(0, 0)});
  std::array<Point, 4> base{{{1, 0, 0}, {0, 1, 0}, {-1, -1, dimension == 3 ? -1.0 : 0.0}, {0, 0, 1}}};
  const auto for_each_pair = [&](auto visit) {
    constexpr std::array<std::array<size_t, 4>, 6> pairs{
        {{0, 1, 2, 3}, {0, 2, 1, 3}, {1, 2, 0, 3}, {0, 3, 1, 2}, {1, 3, 0, 2}, {2, 3, 0, 1}}};
    for (size_t p = 0; p < (dimension == 2 ? 3 : 6); ++p)
      visit(base[pairs[p][0]], base[pairs[p][1]], base[pairs[p][2]], base[pairs[p][3]]);
  };
  constexpr double right_angle = 1e-13;
  for (int pass = 0, changed = 1; changed != 0 && pass < 200; ++pass) {
    changed = 0;
    for_each_pair([&](Point& a, const Point& b, Point& c, Point& e) {
      if (a.dot(tensor * b) <= right_angle * std::sqrt(a.dot(tensor * a) * b.dot(tensor * b))) return;
      c += a;
      (dimension == 2 ? c : e) += a;
      a = -a;
      changed = 1;
    });
  }
  for_each_pair([&](const Point& a, const Point& b, const Point& c, const Point& e) {
    if (const double weight = -a.dot(tensor * b); weight > 0) directions.push_back({c.cross(e), weight});
  });
}

void compact_directions(const Eigen::Matrix3d& tensor, size_t dimension, std::vector<Direction>& directions) {
  directions.clear();
  for (int i = 0; i < static_cast<int>(dimension); ++i) {
    directions.push_back({Point::Unit(i), tensor(i, i)});
    for (int j = 0; j < i; ++j) {
      for (const double sign : {1, -1}) {
        if (tensor(i, j) != 0) directions.push_back({Point::Unit(i) + sign * Point::Unit(j), sign * tensor(i, j) / 2});
      }
    }
  }
}

}  // namespace sgdcast
