#pragma once

#include "sgdcast/errors.hpp"

namespace sgdcast {

/// Within a catch block: throws the same again, with the options that a solver names turned into problem keys.
[[noreturn]] void rethrow_with_keys();

/// Calls a solver, whose errors then name problem keys.
template <class Solve>
auto with_keys(const Solve& solve) {
  try {
    return solve();
  } catch (...) {
    rethrow_with_keys();
  }
}

}  // namespace sgdcast
