#pragma once

#include "descent/dataset.hpp"
#include "problem/section.hpp"
#include "problem/setup.hpp"
#include "table/preparation.hpp"

// How every model on data gets its rows: `read_examples`, then whatever the model does to the targets, then `divide`.
namespace sgdcast {

constexpr size_t max_features = 2000;  ///< Of a linear model.

struct DataNeeds {
  bool takes_classes = false;  ///< The target may be text.
  bool has_intercept = true;   ///< Otherwise a constant column is the user's own bias.
  size_t most_features = std::numeric_limits<size_t>::max();
};

/// Complete rows with their text encoded, not yet split or scaled.
struct Examples {
  Dataset rows;                 ///< The rows of `test_data`, if there is one, come last.
  size_t test_rows = 0;         ///< From `test_data`.
  std::vector<size_t> numbers;  ///< Of the other rows, in their table, from 0.
  Preparation preparation;
};

/// The keys that the two functions read.
Names data_keys();

/// Reads `data` and `test_data`, picks targets and features, and drops what cannot be used with a warning.
Examples read_examples(const Section& model, const std::filesystem::path& folder, const DataNeeds& needs, Setup& setup);

/// Classes are one target from 0 to 1, or one for each class. Fractions are not classes, but cannot be scaled either.
enum class Targets { numbers, fractions, classes };

/// Turns one column of labels into classes in sorted order: 0 or 1 for two, and else a column for each. Sets the
/// attribute "classes".
void encode_classes(const Section& model, Examples& examples, Setup& setup);

struct TrainingData {
  Dataset training;
  Dataset test;
};

/// Holds out the test rows, and scales all rows by the training rows. Sets `setup.preparation`.
TrainingData divide(const Section& model, Examples examples, Targets targets, Setup& setup);

}  // namespace sgdcast
