#pragma once

#include "markov/passage_law.hpp"
#include "refine/ladder.hpp"

// How the bounds of a passage are judged and moved.
namespace sgdcast {

/// With more cells on every side. Nothing if the answer does not see the target.
std::optional<Grid> widened_for_passage(const Solved<PassageLaw>& solved);

/// Fields next to a bound that only truncates the problem would feel it, so the grid goes on beyond, unless the target
/// covers that side or the model ends there.
Grid padded(Grid grid, const DriftDiffusion& model, const Condition& target);

/// Guessed bounds are generous, and spare cells are dear. Each side is cut back towards the core for as long as that
/// changes next to nothing.
Grid trimmed(const Scheme<PassageLaw>& scheme, Grid grid, const Box& core, const Condition& target, double tolerance,
             Effort effort);

/// What it means when mass is lost at bounds that were guessed.
///
/// If the mean time keeps growing with reflecting bounds, or falls steeply, paths wander off or are trapped at a wall,
/// and the bounds absorb them instead. A slight loss is then put down to the bounds, unless it outlasts their widening.
class FarField {
 public:
  explicit FarField(double tolerance) : tolerance_(tolerance) {}

  PassageLaw corrected(PassageLaw law) const;
  bool is_settled(const PassageLaw& narrow, const PassageLaw& wider, double change);
  /// Makes the grid's edges absorb if the time has come, and returns whether it has. `growth` is the factor by which
  /// the last widening raised the mean time.
  bool opens(Grid& grid, double growth);

 private:
  double tolerance_;
  /// `endless`: even the runs that arrive have no mean.
  enum class Loss { counted, doubted, forgiven, endless } loss_ = Loss::counted;
  int growths_ = 0;
  double last_gain_ = 0;  ///< Of the mean time, relative.
};

}  // namespace sgdcast
