#pragma once

#include <array>
#include <memory>

#include "core/numbers.hpp"

namespace sgdcast {

constexpr std::array<double, 5> quantile_levels{0.1, 0.25, 0.5, 0.75, 0.9};

constexpr double slight_loss = 1e-10;  ///< A lower chance of never arriving is rounding.

struct PassageFields;

/// The law of the passage time on one grid.
struct PassageLaw {
  Vector survival;  ///< At the output times.
  Vector density;
  double peak = 0;  ///< Of the density, at any time.
  double mean_time = inf;
  double hit_probability = 0;
  double miss = 1;             ///< One minus that, with its small digits.
  double arriving_mean = inf;  ///< The mean time of the runs that do arrive.
  std::array<double, quantile_levels.size()> quantiles{inf, inf, inf, inf, inf};
  double tail_error = 0;    ///< Of the mean time, relative, from extrapolating the far future.
  double hidden = 0;        ///< See `Quality`.
  double order = inf;       ///< See `Quality`.
  bool sees_target = true;  ///< False if the grid is too coarse to tell.
  bool is_complete = true;  ///< False if the far future could not be followed to its end.

  Vector splitting;         ///< For each target, if they are told apart.
  Vector conditional_time;  ///< The mean time of the runs that stop there.
  std::shared_ptr<PassageFields> fields;
};

/// The largest difference between two laws, in the units of the tolerance. `b` is the finer. Fields are left out.
double law_change(const PassageLaw& a, const PassageLaw& b, bool discrete);

/// fine + gain (fine - coarse), as a law. Positive quantities move by factors.
PassageLaw extrapolated(const PassageLaw& coarse, PassageLaw fine, double gain);

}  // namespace sgdcast
