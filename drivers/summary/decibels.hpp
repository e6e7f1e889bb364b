#pragma once

#include "sgdcast/result.hpp"

namespace sgdcast {

/// A result as tables and figures show it. Each variable NAME that its attribute "decibels" lists becomes NAME_dB.
class InDecibels {
 public:
  explicit InDecibels(const Result& result);
  const Result& operator*() const { return converted_.groups.empty() ? plain_ : converted_; }

 private:
  const Result& plain_;
  Result converted_;
};

}  // namespace sgdcast
