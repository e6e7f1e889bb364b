#pragma once

#include <cstddef>
#include <span>

namespace sgdcast {

/// A growing array of numbers that may live outside memory.
class Storage {
 public:
  virtual ~Storage() = default;
  virtual std::size_t size() const = 0;
  virtual void append(std::span<const double> values) = 0;
  virtual void read(std::size_t offset, std::span<double> values) const = 0;
};

}  // namespace sgdcast
