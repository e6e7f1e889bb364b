#pragma once

#include "least_squares/dataset.hpp"
#include "problem/section.hpp"
#include "problem/setup.hpp"

namespace sgdcast {

struct LoadedData {
  Dataset rows;                     ///< The rows of `test_data`, if there is one, come last.
  size_t test_rows = 0;             ///< From `test_data`.
  std::vector<std::string> labels;  ///< If the one target is text: its values in order. The target then indexes them.
  std::string target_name;          ///< Of the first.
};

/// Centres each column and divides it by its standard deviation.
void standardise(Matrix& x);

/// The keys that `read_data` reads, but for test_data.
Names data_keys();

/// Reads `data`, picks targets and features, drops what cannot be used with a warning, and standardises.
LoadedData read_data(const Section& model, const std::filesystem::path& folder, Setup& setup,
                     bool takes_classes = false);

}  // namespace sgdcast
