#pragma once

#include <array>

#include "descent/dataset.hpp"

// A linear model trained as a framework trains it: from zero weights, on rows that are shuffled for each epoch. Eight
// rates run side by side in single precision, one in each vector lane, and share the shuffle and the loads of the rows.
namespace sgdcast::tuning {

constexpr size_t width = 8;
constexpr double adam_epsilon = 1e-8;
using ByRate = std::array<double, width>;

enum class Loss {
  squared,       ///< (y - z)^2
  half_squared,  ///< Trains on (y - z)^2 / 2, but is measured like the first.
  logistic,      ///< A sigmoid for each output. With several, their chances are scaled to sum to one.
  softmax,
};

enum class Step {
  buffer,    ///< b = momentum b + g, then w -= rate b
  velocity,  ///< v = momentum v + rate g, then w -= v
  adam,      ///< Weight decay is part of g.
  adamw,     ///< Weight decay shrinks w by itself.
};

struct Loop {
  Loss loss = Loss::squared;
  Step step = Step::buffer;
  double momentum = 0;
  double weight_decay = 0;
  size_t batch = 1;  ///< The last of an epoch may be shorter.
  size_t updates = 0;
  /// A constant rate, the mean of the weights after updates T/2 + 1 to T, and no decay of the intercept. Otherwise
  /// update t = 0 ... T - 1 has the rate times 1 - t/T.
  bool is_averaged = false;
  bool has_late_epsilon = false;  ///< Adam's is added before the bias is corrected, as in Keras.

  bool has_classes() const { return loss == Loss::logistic || loss == Loss::softmax; }
  bool is_adaptive() const { return step == Step::adam || step == Step::adamw; }
  double share_of_rate(size_t t) const { return is_averaged ? 1 : 1 - static_cast<double>(t) / updates; }
};

/// Rows in single precision. The intercept's 1 follows the features, and zeros fill up to a multiple of four.
struct PackedRows {
  explicit PackedRows(const Dataset& data);

  size_t count, features, stride, outputs;
  std::vector<float> inputs, targets;
};

/// What one shuffle gives. The curves and the accuracy are those of the first rate.
struct Outcome {
  ByRate test_loss{};  ///< inf or NaN after an overflow.
  double test_accuracy = 0;
  Vector training_curve, test_curve;
};

/// `marks` are the counts of updates, in order, after which the curves are measured. Throws Interrupted.
Outcome train(const Loop& loop, const PackedRows& training, const PackedRows& test, const ByRate& rates,
              std::uint64_t seed, View marks = {}, const Observer& observer = {});

/// Of zero weights.
double untrained_loss(const Loop& loop, const PackedRows& rows);

/// Rough count of vector operations in one call of `train`.
double training_work(const Loop& loop, const PackedRows& training);

}  // namespace sgdcast::tuning
