#pragma once

#include "core/numbers.hpp"

// Whole numbers from 1 whose sum is at most `total`, which is at least their count.
namespace sgdcast {

/// From real ones of at least 1, by rounding their running total down.
Vector rounded_shares(View shares, double total);

/// Those that make the sum of weight / share least.
Vector best_shares(View weights, double total);

}  // namespace sgdcast
