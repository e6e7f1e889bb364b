#pragma once

#include "core/scalar_search.hpp"
#include "grid/grid.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// What a passage asks for beyond the law of its time.
struct Splitting {
  std::vector<Condition> targets;  ///< The parts of the target, if they are to be told apart.
  bool fields = false;             ///< The answer from every start. It needs `targets`.
};

/// The union of some targets. Its value, the label, is the number from 1 of the first that holds.
Condition first_of(const std::vector<Condition>& targets);

/// Which of so many targets has this label. A lone target may have any value but zero.
inline size_t target_index(double label, size_t count) { return count > 1 ? static_cast<size_t>(label) - 1 : 0; }

/// Where a line along an axis passes a target's edge.
struct Crossings {
  struct One {
    size_t sample;  ///< The last before it.
    Bracket share;  ///< Of the way to the next.
    bool enters;
  };

  bool begins_inside = false;
  std::vector<One> all;
};

/// The line goes through `state`, and is sampled at these places. Each gap with a change is halved so many times.
Crossings crossings(const Condition& target, Vector state, size_t axis, const Vector& places, int halvings);

/// The first few places at which a target on a line begins or ends.
Vector edges_of(const Condition& target, const Axis& axis, size_t most);

}  // namespace sgdcast
