#pragma once

#include "grid/grid.hpp"

namespace sgdcast {

/// Where the landings of a chain meet a target on a line.
class LineEdges {
 public:
  /// The target must outlive it, and may be empty. Its thin parts are sought on the axis.
  LineEdges(const Condition& target, const Axis& axis);

  /// Cuts up the landings on either side of an edge or a thin part, so that it is met between them. Their weights
  /// become zero, and the parts are appended with their labels. It does so only within a run of at least `fewest`
  /// landings in order, which stand for the stretches between them.
  void split(size_t fewest, Vector& landings, Vector& weights, Vector& labels) const;

  /// Whether landings with these labels may need it.
  bool may_split(View labels) const {
    return !thin_.empty() || std::ranges::count(labels, labels[0]) < std::ssize(labels);
  }

 private:
  struct Part;

  bool hides_part(double a, double b) const;
  void cut(Part whole, int level, Vector& landings, Vector& weights, Vector& labels) const;

  const Condition* target_;
  Vector thin_;  ///< Points in the thin parts, in order.
};

}  // namespace sgdcast
