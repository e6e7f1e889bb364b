#pragma once

#include "problem/data.hpp"
#include "sgdcast/advice.hpp"
#include "tuning/search.hpp"

// The parts of the advice. Its numbers go into groups, and the text is written from those.
namespace sgdcast::advice {

enum class Framework { pytorch, sklearn, keras, numpy };

/// A request with its data.
struct Study {
  AdviceRequest request;  ///< With its defaults filled in.
  Framework framework = Framework::pytorch;
  TrainingData data;  ///< Encoded and scaled, without the intercept.
  Setup setup;        ///< What reading left: the preparation, the warnings and the files.
  Node model;         ///< The resolved [model] table, under its root.
  tuning::Loop loop;
  bool has_ordered_rows = false;

  const Preparation& preparation() const { return *setup.preparation; }
  const Encoding& target() const { return preparation().targets[0]; }
  double epoch() const { return std::ceil(data.training.inputs.rows / request.batch_size); }
  /// From the loss that is trained on to the one that is reported.
  double loss_unit() const { return square(target().deviation); }
};

/// Throws InputError for a loop that the framework lacks, and for data that cannot be used.
Study read_study(const AdviceRequest& request);

/// Of least squares by SGD, on half the squared error, with rows drawn with replacement: the stable rate, the textbook
/// rules, and the rows that limit it. Its work is bounded by a multiple of the loop's, so large tables get less.
Group limits(const Study& study, const Curvature& curvature, const Observer& observer);

/// The loop as a problem file, or only its model if none expresses it.
std::string problem_text(const Study& study, double rate);
std::string advice_text(const Study& study, const Result& result);
std::string python_code(const Study& study, const Group& advice);

Result advise_on_signal(const AdviceRequest& request, const RunOptions& options);

/// Sets the request's `data_keys`, and refuses any but these.
void set_keys(Problem& problem, const AdviceRequest& request, const Names& allowed);
/// Three digits, and 4.78e9 for 4.78e+09.
std::string number(double value);
/// "2.5 times"
std::string times(double ratio);

inline double last(const Group& group, std::string_view name) { return group.at(name).values.back(); }

}  // namespace sgdcast::advice
