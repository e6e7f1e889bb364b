#pragma once

#include <fmt/format.h>

#include "support.hpp"

namespace sgdcast::testing {

inline Result in_plane(const std::string& drifts, const std::string& diffusion, const std::string& question,
                       const std::string& more = "") {
  return answer(
      fmt::format("model = {{ kind = 'diffusion', state = ['x', 'y'], drift = [{}], diffusion = {} }}\n"
                  "question = {{ methods = ['fokker_planck'], {} }}\n{}",
                  drifts, diffusion, question, more));
}

// The last value of a variable, of an answer that must have no warning.
inline double last(const Result& result, const char* name) {
  CHECK(result.warnings.empty());
  return values(result, "fokker_planck", name).back();
}

}  // namespace sgdcast::testing
