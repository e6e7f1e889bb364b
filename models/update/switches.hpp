#pragma once

#include <memory>
#include <optional>

#include "formula/program.hpp"
#include "update/sampled_update.hpp"

namespace sgdcast {

/// Where an update jumps in one of its draws, at places that move with the state or with the other draws.
struct Switches {
  size_t law = 0;
  /// The update has a jump or a corner in that draw only where one of these changes sign. Each is smooth between the
  /// zeros of those before it.
  std::vector<Formula> formulas;
  bool are_straight = false;  ///< Each is linear in the draw between those zeros.
  bool is_flat = false;       ///< They are, and the update is constant in the draw between all zeros.
  /// Those of another draw, which are flat and move with the state alone, as where each weight has a sign of its own.
  std::shared_ptr<const Switches> before;

  bool covers(size_t draw) const { return draw == law || (before && before->covers(draw)); }
  size_t flat_laws() const { return (is_flat ? 1 : 0) + (before ? before->flat_laws() : 0); }
};

/// Whether a program in the update's variables is constant between its jumps in every continuous draw, as a sign is.
bool takes_few_values(const SampledUpdate& update, const Program& program);

/// Of such a program, for the continuous law that most such jumps depend on. Nothing if there is
/// none, or they are too many to list.
std::optional<Switches> moving_switches(const SampledUpdate& update, const Program& program);

}  // namespace sgdcast
