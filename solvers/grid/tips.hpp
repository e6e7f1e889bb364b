#pragma once

#include "grid/features.hpp"

namespace sgdcast {

/// The spots that lie on ridges or islands. The others are at the tip of wedges, as where a perceptron's weights
/// vanish, which has nothing that a grid does not see farther out.
std::vector<Spot> without_tips(const std::vector<Spot>& spots, const DriftDiffusion& model, const Box& box,
                               double time);

}  // namespace sgdcast
