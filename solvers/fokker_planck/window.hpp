#pragma once

#include <optional>
#include <utility>

#include "grid/frames.hpp"

// Bounds that a user gives are often generous. Once a coarse grid has shown where the mass goes, finer ones are solved
// only there. The cuts absorb, so the mass that they take measures what they change.
namespace sgdcast {

/// A grid without some of its outer cells.
class Window {
 public:
  /// It holds the box, with absorbing walls where it is cut. It is the whole grid if that would save little. The grid
  /// must outlive it.
  Window(const Grid& whole, const Box& box);

  const Grid& grid() const { return part_; }
  bool is_cut() const { return part_.size() < whole_.size(); }

  Vector cropped(Vector masses) const;
  /// On the whole grid, and if it is cut of total one. It is valid until the next call.
  View padded(View masses);

 private:
  /// Calls visit(node of the whole, node of the part) for the start of each line along the last axis.
  template <class Visit>
  void for_each_line(Visit visit) const;

  const Grid& whole_;
  Grid part_;
  std::array<size_t, max_grid_dimension> firsts_{};
  Vector padded_;
};

/// Where the mass has been, with room for its tails, and at least for a normal law's.
class Trail {
 public:
  /// `harm` is the error that cuts may cause.
  explicit Trail(double harm) : harm_(harm) {}

  /// The box of all that it has followed since the last call. It stays empty once cuts have failed too often.
  Box take() { return std::exchange(box_, {}); }
  void follow(const Grid& grid, View masses);
  /// The error if so much mass is missing from the state last followed. Nothing if it is too large; the trail then
  /// starts again, with more room.
  std::optional<double> harm_of(double lost);

 private:
  double harm_;
  double leverage_ = 0;  ///< The most that a unit of mass within the bounds changes that state, or its moments.
  double margin_ = 10;   ///< A cut takes more than would lie beyond it at any one time.
  int failures_ = 0;
  Box box_;
};

}  // namespace sgdcast
