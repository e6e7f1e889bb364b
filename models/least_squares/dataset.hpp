#pragma once

#include <string>

#include "linear/matrix.hpp"

namespace sgdcast {

/// Complete numeric rows.
struct Dataset {
  Matrix inputs;
  Matrix targets;
  std::vector<std::string> feature_names;
  std::vector<size_t> lines;  ///< Where each row stands in its file, from 1.
};

}  // namespace sgdcast
