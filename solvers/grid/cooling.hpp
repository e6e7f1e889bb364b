#pragma once

#include "grid/features.hpp"

// Under a falling rate or temperature the mass shrinks into the wells, to far less than the width that it first had.
namespace sgdcast {

/// The wells within the box that stand still, with the least deviation that their mass has at any of the times. There
/// are none if the model does not depend on time.
std::vector<Spot> cooled_wells(const DriftDiffusion& model, const Box& box, View times);

/// The times before the end at which the narrowest of those wells has again become several times narrower.
Vector cooling_times(const DriftDiffusion& model, const Box& box, double end);

}  // namespace sgdcast
