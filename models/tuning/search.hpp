#pragma once

#include <map>

#include "tuning/loop.hpp"

// The rate for a loop, by successive halving: rates a factor 4 apart on an eighth of the updates, a factor 2 apart on
// all of them, and a factor 1.4 apart over several shuffles. Each stage moves on until its choice lies within it.
namespace sgdcast::tuning {

struct Choice {
  double rate = 0;                  ///< To two digits.
  std::map<double, double> losses;  ///< The mean held-out loss of each rate that ran in full; inf if a run diverged.
  Vector marks;                     ///< Updates at which the curves were measured.
  std::vector<Outcome> runs;        ///< At that rate, with shuffles that had no part in choosing it.
};

/// The smallest rate whose held-out loss, plus its deviation over shuffles, is within 0.5% of the best, or for classes
/// 0.002 nats. No run diverged at it or below it. `curvature` is that of the inputs, and places the first rates.
/// Throws SolverError if there is none, and Interrupted. The threads never change the result.
Choice choose_rate(const Loop& loop, const PackedRows& training, const PackedRows& test, const Curvature& curvature,
                   int threads, const Observer& observer = {});

/// To so many significant digits, so that the number printed is the number used.
double rounded(double value, int digits);

}  // namespace sgdcast::tuning
