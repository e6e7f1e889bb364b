#pragma once

#include <array>
#include <atomic>

#include "ensemble/ensemble.hpp"

namespace sgdcast {

/// At least 64 runs, to look at before the real ones. The process must outlive them.
class Scouts {
 public:
  Scouts(const StochasticProcess& process, std::uint64_t seed);

  /// Goes on to that time. For each component, the values of the runs that have not diverged, in order.
  std::vector<Vector> sorted_at(double time, const Observer& observer);

 private:
  const StochasticProcess& process_;
  std::vector<std::unique_ptr<Tile>> tiles_;
  double time_ = 0;
};

/// Where a few first runs go: a range for a histogram, and at each time a centre to take second moments about.
struct Pilot {
  Matrix centres;  ///< (time, axis)
  std::vector<std::array<double, 2>> box;

  Pilot(const StochasticProcess& process, View times, size_t dimension, std::uint64_t seed, const Observer& observer);
};

/// Even bins, at each of several times. Counts are whole numbers, so the order in which threads add does not matter.
class Histogram {
 public:
  Histogram(std::vector<std::array<double, 2>> box, size_t runs, size_t times);

  void add(const Snapshot& snapshot);

  Vector centres(size_t axis) const;
  /// The density, (time, axes...) from time number `first` on, and its standard error.
  std::pair<Vector, Vector> density(size_t first, double runs) const;

 private:
  double width(size_t axis) const { return (box_[axis][1] - box_[axis][0]) / bins_; }

  std::vector<std::array<double, 2>> box_;
  size_t bins_;  ///< On each axis.
  size_t size_ = 1;
  std::vector<std::atomic<std::uint32_t>> counts_;
};

}  // namespace sgdcast
