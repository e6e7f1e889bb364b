#pragma once

#include "questions/method.hpp"

namespace sgdcast {

/// The curve by the recursion over the rows, which is exact for least squares under sgd with independent draws.
void predict_by_rows(const Task& task, bool is_exact);

}  // namespace sgdcast
