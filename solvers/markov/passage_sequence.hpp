#pragma once

#include <optional>

#include "markov/passage.hpp"

namespace sgdcast {

struct SolvedPassage {
  Grid grid;
  PassageLaw law;
  double error = inf;
};

/// The largest difference between two laws, in the units of the tolerance. `b` is the finer.
double law_change(const PassageLaw& a, const PassageLaw& b, bool discrete);

/// The laws on ever finer grids. In continuous time they are also extrapolated, and `best` is whichever of the two
/// sequences has the smaller estimated error.
class PassageSequence {
 public:
  PassageSequence(const PassageScheme& scheme, double time_error) : scheme_(scheme), time_error_(time_error) {}

  bool empty() const { return !plain_; }
  const Vector& changes() const { return changes_; }
  const SolvedPassage& plain() const { return *plain_; }
  const SolvedPassage& best() const { return sharp_ && sharp_->error < plain_->error ? *sharp_ : *plain_; }

  void add(SolvedPassage next);

 private:
  const PassageScheme& scheme_;
  double time_error_;
  std::optional<SolvedPassage> plain_, sharp_;
  Vector changes_, sharp_changes_;
};

}  // namespace sgdcast
