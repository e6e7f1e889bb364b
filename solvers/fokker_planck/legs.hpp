#pragma once

#include <map>
#include <optional>

#include "grid/grid.hpp"

namespace sgdcast {

/// A place or a step, in cells.
using Position = std::array<double, max_grid_dimension>;

/// The way from a node to the next in some direction, or to what it meets before that.
struct Leg {
  enum class End { node, target, lost, blocked };

  End end = End::node;
  size_t node = 0;
  double length = 1;  ///< As a share of the step.
  double label = 0;   ///< The target's value where it is met.
  Position state{};   ///< There.
};

/// Finds where steps on a grid end. A path is continuous, so it ends at the first point of the target that it meets,
/// however thin that is. One that reaches an absorbing wall has arrived if the target holds just beyond it.
class Legs {
 public:
  /// Both must outlive it. The target may be empty.
  Legs(const Grid& grid, const Condition& target);

  bool has_target() const { return static_cast<bool>(target_); }
  bool is_inside(size_t node) const { return inside_[node] != 0; }
  View inside() const { return inside_; }
  Position position(size_t node) const;
  Position state(size_t node) const { return state(position(node), {}, 0); }
  double label(const Position& state) const;
  /// False only if the target comes nowhere within a cell of the node.
  bool is_near(size_t node) const { return is_near_.empty() || is_near_[node] != 0; }
  Leg from(size_t node, const Position& position, const Position& step) const;

 private:
  void mark_near(std::vector<std::array<size_t, 2>> part);
  double state_on(size_t axis, double position) const;
  Position state(const Position& from, const Position& step, double length) const;
  bool holds(const Position& x) const { return label(x) != 0; }
  std::optional<double> first_meeting(const Position& from, const Position& step, double length) const;

  /// The leg as far as the target lets it go.
  Leg met(Leg leg, const Position& from, const Position& step, bool may_pass_through) const;

  const Grid& grid_;
  const Condition& target_;
  Box edges_;
  std::vector<Vector> nodes_;  ///< Of each axis.
  /// Of each axis whose map is dear to invert: itself with many more cells, and their nodes.
  std::array<std::pair<Axis, Vector>, max_grid_dimension> tables_;
  Vector inside_;
  std::vector<char> is_near_;  ///< Of each node: the target may come within a cell of it.
  mutable std::map<std::pair<size_t, Position>, Leg> known_;  ///< Near the target, by node and step.
};

}  // namespace sgdcast
