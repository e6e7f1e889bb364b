#pragma once

namespace sgdcast {

enum class DiffusionForm {
  second_moment,  ///< rate^2 <HH'> / 2: the thesis, and right for updates at Poisson times.
  variance,       ///< rate^2 Cov H / 2: right for a fixed count of updates.
  modified,       ///< The variance, with the drift a - (Da) a / 2, which also corrects the mean path.
};

}  // namespace sgdcast
