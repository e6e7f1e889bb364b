#pragma once

#include "grid/effort.hpp"
#include "linear/matrix.hpp"
#include "markov/edge_points.hpp"
#include "markov/packed_rows.hpp"

namespace sgdcast {

/// What leaves the grid in one update from some source.
struct Departure {
  Vector arrivals;         ///< For each target.
  bool is_shared = false;  ///< They come from the target's shares, since the jumps are long enough.
};

/// One update from each of several sources. `take` gets a source's index and the masses that it leaves on the nodes,
/// and may be called from several threads.
struct NextUpdate {
  using Take = std::function<void(size_t index, RowSums& masses, Departure departure)>;
  std::function<void(std::span<const EdgePoint>, const Take&)> from_points;  ///< Each draw tells whether it arrives.
  std::function<void(std::span<const size_t>, const Take&)> from_nodes;      ///< As the chain has it.
};

/// Makes up for what the nodes miss next to a target's edge.
///
/// Where the jumps have a peak, as those of LMS have, every answer has an infinite slope at the edge. No interpolation
/// follows that, and the error is of second order. So mass that lands near the edge takes its next jump from where it
/// is: each node has a patch, the integral of the true row less the interpolated one, against the node's weight. The
/// patch sums to zero, so that taking it one update early does not change a mean time.
class Kink {
 public:
  using Patch = std::vector<PackedRows::Block>;

  /// `outside` is the share of each node that lies outside the target.
  Kink(const Grid& grid, const Condition& target, View outside, size_t targets, const NextUpdate& next, Effort& effort);

  /// The most that a node's patch gives to any other, or takes.
  double size(size_t node) const { return sizes_[node]; }
  /// For so much mass that has landed on a node. Returns a rough count of arithmetic.
  double add(size_t node, double mass, RowSums& masses, Span arrivals) const;

 private:
  /// Makes a node's patch of these sums, and clears them.
  void finish(const Grid& grid, size_t node, RowSums& masses);

  std::vector<Patch> patches_;
  Matrix arrivals_;  ///< (node, target)
  Vector sizes_;
};

}  // namespace sgdcast
