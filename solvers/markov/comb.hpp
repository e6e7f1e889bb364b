#pragma once

#include "grid/grid.hpp"
#include "markov/passage_law.hpp"
#include "markov/powers.hpp"

namespace sgdcast {

/// A chain whose steps have nearly one size, as under a sign with weight decay, gathers its mass in evenly spaced
/// teeth. All grids with wider cells smear them alike, and so agree. Real paths show the teeth along each axis, and how
/// fast they fade. What a grid cannot place then counts in its error.
class Comb {
 public:
  Comb(const UpdateChain& chain, const RateHistory& history, const DensityProblem& problem);

  /// Of a region's mass after so many updates. `weights` are the region's, and `masses` the frame's.
  double region_error(const Grid& grid, View weights, View masses, double updates) const;
  /// Of a passage's density, over its peak.
  double passage_error(const Grid& grid, const PassageLaw& law, View times) const;

 private:
  struct Teeth {
    double wave = 0;    ///< Their wave number; 0 if there are none.
    double jump = 0;    ///< The length of a jump.
    double fading = 0;  ///< Of their amplitude, in each update.

    double amplitude(double updates) const { return fading > 0 ? std::exp(-fading * updates) : 1; }
  };

  bool has_atoms_;
  std::vector<Teeth> axes_;
};

}  // namespace sgdcast
