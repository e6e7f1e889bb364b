#pragma once

#include "update/sampled_update.hpp"

namespace sgdcast {

/// Competitive learning (Orr chapter 2) with code vectors +w and -w, and inputs x uniform on a centred rectangle. The
/// winner moves towards the input and the loser mirrors it: H = sign(x.w) x - w, with sign(0) = 1.
SampledUpdate competitive_update(double width, double height);

}  // namespace sgdcast
