#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "sgdcast/sgdcast.hpp"

namespace sgdcast {

struct AdviceRequest {
  std::filesystem::path data;
  std::string target;  ///< Empty: the last column.
  double steps = 0;    ///< The budget of updates. 0: the default, 10,000.
  double batch_size = 1;
  bool raw = false;  ///< Leave the features unscaled.
  /// Keys that say how to read the data, such as model.features, each with a value as for Problem::set.
  std::vector<std::pair<std::string, std::string>> data_keys;
};

/// How to train least squares on a data file by SGD: the stable and the recommended rate, what limits them, the best
/// schedule and the loss to expect. The attribute "answer" holds the advice as text, ending with the attribute
/// "problem". If stopped, it returns an `interrupted` result with no groups. Throws InputError or SolverError.
Result advise(const AdviceRequest& request, const RunOptions& options = {});

}  // namespace sgdcast
