#pragma once

#include "sgdcast/errors.hpp"

// A message of a grid solver that advises on a member of GridOptions or DensityProblem puts its name in `backticks`, so
// that callers can give it the name by which their users know it.
namespace sgdcast {

/// A part of what a grid solver is given.
enum class Option { model, drift, diffusion, start, times, target, grid, bounds, walls, cells, tolerance };

class OptionError : public InputError {
 public:
  OptionError(Option option, const std::string& message) : InputError(message), option_(option) {}
  Option option() const { return option_; }

 private:
  Option option_;
};

}  // namespace sgdcast
