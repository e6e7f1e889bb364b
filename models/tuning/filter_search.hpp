#pragma once

#include "filter/filter.hpp"

// The step of NLMS for a recording and its desired one, from real runs.
namespace sgdcast::filter {

struct Trial {
  Gain gain = Gain::normalised;
  double rate = 0;
  double regularization = 0;
  Vector errors;       ///< Their squares, summed over each stretch.
  Vector held_errors;  ///< Like sums, under weights that are held still for a few hundred samples each.
};

struct Tuned {
  Trial best;
  Trial lms;  ///< At the safe rate.
  /// The least errors came from cancelling a sound that the input does not explain, and were passed over.
  bool spares_sound = false;
};

/// Such a sound is looked for only if the desired recording `may_hold_sound`. Throws Interrupted.
Tuned tune(const Model& model, bool may_hold_sound, size_t stretch, int threads, const Observer& observer);

}  // namespace sgdcast::filter
