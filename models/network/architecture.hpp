#pragma once

#include "core/numbers.hpp"

namespace sgdcast {

/// `erf` is erf(x / sqrt 2), as for the committee machine.
enum class Hidden { sigmoid, tanh, erf, relu };
enum class Output { linear, sigmoid, softmax };
/// `squared` is half the sum over the outputs. `cross_entropy` needs sigmoid or softmax outputs.
enum class Loss { squared, cross_entropy };

/// A feed-forward network. Its weights lie layer by layer and unit by unit: the incoming weights, then the bias.
struct Architecture {
  std::vector<size_t> layers;  ///< Units, inputs first.
  Hidden hidden = Hidden::tanh;
  Output output = Output::linear;
  Loss loss = Loss::squared;

  size_t inputs() const { return layers.front(); }
  size_t outputs() const { return layers.back(); }

  /// Where the weights into a layer begin; for one past the last layer, their count.
  size_t offset(size_t layer) const {
    size_t count = 0;
    for (size_t l = 1; l < layer; ++l) count += layers[l] * (layers[l - 1] + 1);
    return count;
  }
  size_t weights() const { return offset(layers.size()); }
};

}  // namespace sgdcast
