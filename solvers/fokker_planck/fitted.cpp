#include "fokker_planck/fitted.hpp"

#include <Eigen/Geometry>
#include <Eigen/LU>

namespace sgdcast {
namespace {

using Point = Eigen::Vector3d;
using Tensor = Eigen::Matrix3d;

constexpr double highest_peclet = 50;
constexpr double least_diffusion = 1e-90;
constexpr double least_rate = 1e-100;
constexpr double shortest_leg = 1e-4;
constexpr double hair = 1e-9;

double bernoulli(double z) {
  constexpr double smallest = 1e-258;
  return z == 0 ? 1 : z > 600 ? smallest : z / std::expm1(z);
}

// Missing axes are padded with a unit diffusion and no drift, so that one code serves every dimension.
struct Local {
  Point drift = Point::Zero();
  Tensor diffusion = Tensor::Identity();

  // Diffusion is raised where the cell Peclet number is too high, and correlations are held off one by an amount that
  // vanishes with the cells. Both keep every rate positive and every stencil short.
  Local(const GridCoefficients& c, size_t node, double least_determinant) {
    const auto d = static_cast<int>(c.grid().dimension());
    for (int i = 0; i < d; ++i) {
      drift[i] = c.drift(i)[node];
      for (int j = 0; j < d; ++j) diffusion(i, j) = c.diffusion(i, j)[node];
      diffusion(i, i) = std::max({diffusion(i, i), std::abs(drift[i]) / highest_peclet, least_diffusion});
    }
    const double shortfall = d == 1 ? 0 : least_determinant - diffusion.determinant() / diffusion.diagonal().prod();
    if (shortfall > 0) diffusion -= shortfall / 2 * (diffusion - Tensor(diffusion.diagonal().asDiagonal()));
  }

  /// e . diffusion^-1 drift, midway to the other node.
  double peclet(const Local& other, const Point& e) const {
    return e.dot(Tensor(diffusion + other.diffusion).inverse() * (drift + other.drift));
  }
};

struct Direction {
  Point step;
  double weight;
};

// Finds a superbase whose vectors are pairwise obtuse under the tensor; each pair then gives one direction.
void decompose(const Tensor& t, size_t d, std::vector<Direction>& directions) {
  directions.clear();
  if (d == 1) return directions.push_back({{1, 0, 0}, t(0, 0)});
  std::array<Point, 4> base{{{1, 0, 0}, {0, 1, 0}, {-1, -1, d == 3 ? -1.0 : 0.0}, {0, 0, 1}}};
  const auto for_each_pair = [&](auto visit) {
    constexpr std::array<std::array<size_t, 4>, 6> pairs{
        {{0, 1, 2, 3}, {0, 2, 1, 3}, {1, 2, 0, 3}, {0, 3, 1, 2}, {1, 3, 0, 2}, {2, 3, 0, 1}}};
    for (size_t p = 0; p < (d == 2 ? 3 : 6); ++p)
      visit(base[pairs[p][0]], base[pairs[p][1]], base[pairs[p][2]], base[pairs[p][3]]);
  };
  constexpr double right_angle = 1e-13;
  for (int pass = 0, changed = 1; changed != 0 && pass < 200; ++pass) {
    changed = 0;
    for_each_pair([&](Point& a, const Point& b, Point& c, Point& e) {
      if (a.dot(t * b) <= right_angle * std::sqrt(a.dot(t * a) * b.dot(t * b))) return;
      c += a;
      (d == 2 ? c : e) += a;
      a = -a;
      changed = 1;
    });
  }
  for_each_pair([&](const Point& a, const Point& b, const Point& c, const Point& e) {
    if (const double weight = -a.dot(t * b); weight > 0) directions.push_back({c.cross(e), weight});
  });
}

class Assembler {
 public:
  Assembler(const GridCoefficients& coefficients, const Condition& target)
      : coefficients_(coefficients),
        grid_(coefficients.grid()),
        target_(target),
        inside_(grid_.size()),
        least_determinant_(1.0 / grid_.longest()) {
    if (target) target(grid_.points(), inside_);
  }

  JumpChain run() {
    JumpChain chain;
    std::vector<Direction> directions;
    for (size_t node = 0; node < inside_.size(); ++node) {
      if (inside_[node] != 0) {
        chain.finish_node(least_rate);
        continue;
      }
      const Local here(coefficients_, node, least_determinant_);
      decompose(here.diffusion, grid_.dimension(), directions);
      Point position = Point::Zero();
      for (size_t axis = 0; axis < grid_.dimension(); ++axis)
        position[static_cast<int>(axis)] = grid_.index(node, axis);
      std::array<double, 2> exits{};
      for (const Direction& direction : directions) {
        const Point& e = direction.step;
        const std::array<Leg, 2> legs{leg(position, e), leg(position, -e)};
        for (size_t side = 0; side < 2; ++side) {
          const Leg& leg = legs[side];
          if (leg.end == End::blocked) continue;
          const double peclet = peclet_along(node, here, leg, e) * (side == 0 ? 1 : -1);
          const double rate =
              direction.weight * 2 / (leg.length * (legs[0].length + legs[1].length)) * bernoulli(-peclet * leg.length);
          if (leg.end != End::node) exits[leg.end == End::target ? 0 : 1] += rate;
          if (leg.end == End::node && leg.node != node) chain.add(leg.node, rate);
        }
      }
      chain.finish_node(exits[0], exits[1]);
    }
    return chain;
  }

 private:
  enum class End { node, target, lost, blocked };
  struct Leg {
    End end = End::node;
    size_t node = 0;
    double length = 1;
  };

  // Across a jump in the diffusion, the mean of the ratios is right and the ratio of the means is not.
  double peclet_along(size_t node, const Local& here, const Leg& leg, const Point& e) const {
    if (leg.end != End::node) return here.peclet(here, e);
    const Local there(coefficients_, leg.node, least_determinant_);
    const Interfaces& jumps = coefficients_.interfaces();
    return jumps.lies_in(node) || jumps.lies_in(leg.node) ? (here.peclet(here, e) + there.peclet(there, e)) / 2
                                                          : here.peclet(there, e);
  }

  Leg leg(const Point& from, const Point& step) const {
    Leg leg;
    for (int i = 0; i < static_cast<int>(grid_.dimension()); ++i) {
      const Axis& axis = grid_.axes[i];
      const double cells = axis.cells;
      const double to =
          axis.is_periodic() ? from[i] + step[i] - cells * std::floor((from[i] + step[i]) / cells) : from[i] + step[i];
      if (to < 0 || to >= cells) {
        const double length = ((to < 0 ? -0.5 : cells - 0.5) - from[i]) / step[i];
        if (length < leg.length)
          leg = {axis.walls[to < 0 ? 0 : 1] == Wall::absorbing ? End::lost : End::blocked, 0, length};
      } else if (leg.end == End::node) {
        leg.node = leg.node * axis.cells + static_cast<size_t>(to);
      }
    }
    if (target_ && (leg.end == End::node ? inside_[leg.node] != 0 : is_inside(from, step, leg.length))) {
      double low = 0;
      for (int halving = 0; halving < 24; ++halving) {
        const double middle = (low + leg.length) / 2;
        (is_inside(from, step, middle) ? leg.length : low) = middle;
      }
      return {End::target, 0, std::max(leg.length, shortest_leg)};
    }
    if (leg.end == End::blocked) leg.length = 1;
    return leg;
  }

  bool is_inside(const Point& from, const Point& step, double length) const {
    Point x;
    for (int i = 0; i < static_cast<int>(grid_.dimension()); ++i) {
      const Axis& axis = grid_.axes[i];
      double position = from[i] + length * step[i];
      if (axis.is_periodic()) position -= axis.cells * std::floor((position + 0.5) / axis.cells);
      x[i] = position < -0.5 + hair               ? axis.edge(0)
             : position > axis.cells - 0.5 - hair ? axis.edge(1)
                                                  : axis.at(position);
    }
    double inside = 0;
    target_({x.data(), grid_.dimension()}, {&inside, 1});
    return inside != 0;
  }

  const GridCoefficients& coefficients_;
  const Grid& grid_;
  const Condition& target_;
  Vector inside_;
  double least_determinant_;
};

}  // namespace

JumpChain fitted_chain(const GridCoefficients& coefficients, const Condition& target, Effort& effort) {
  effort.spend(500.0 * coefficients.grid().size() * square(coefficients.grid().dimension()));
  return Assembler(coefficients, target).run();
}

}  // namespace sgdcast
