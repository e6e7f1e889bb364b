#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sgdcast/sgdcast.hpp"

namespace sgdcast {

/// The loop to advise on. Zero and empty text stand for the defaults.
struct AdviceRequest {
  std::filesystem::path data;
  std::string target;     ///< The last column.
  double steps = 0;       ///< Cuts the epochs at so many updates.
  double batch_size = 0;  ///< 32, and 1 for scikit-learn.
  bool raw = false;       ///< Leave the features and the target unscaled.
  /// Keys that say how to read the data, such as model.features, each with a value as for Problem::set.
  std::vector<std::pair<std::string, std::string>> data_keys;
  std::string task;   ///< "regression" or "classification". The target decides.
  double epochs = 0;  ///< 20
  double test_fraction = 0.2;
  std::string optimizer = "sgd";  ///< Or "adam" or "adamw".
  double momentum = 0;
  double weight_decay = 0;
  std::string framework = "pytorch";  ///< Or "sklearn", "keras" or "numpy".
  std::optional<Problem> table;       ///< If set, its model.data, or model.input and model.desired, stand in for files.

  double taps = 0;                ///< If given, `data` is the input of an adaptive filter of this length.
  std::filesystem::path desired;  ///< What that filter is to produce. Without it a test echo is made.
  double snr = 30;                ///< Of the test echo over its noise, in dB.
};

/// The learning rate for a linear model on a table, in a framework's own terms, and the held-out loss to expect. The
/// group "advice" holds the numbers. The attribute "answer" holds the text, "code" a Python program that runs the loop,
/// and "problem" the loop as a problem file. With `taps` it is the rule and the step of a filter, and there is no code.
/// If stopped, it returns an `interrupted` result with no groups. Throws InputError or SolverError.
Result advise(const AdviceRequest& request, const RunOptions& options = {});

}  // namespace sgdcast
