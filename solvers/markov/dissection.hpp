#pragma once

#include "markov/jump_chain.hpp"

namespace sgdcast {

/// An order of elimination by nested dissection: each part of the grid is halved, and the nodes that join the halves go
/// after both. On N cells of a plane the factors then hold about N log N numbers, where a band holds N^1.5.
struct Dissection {
  using Index = std::uint32_t;

  /// Nodes that are eliminated together, in a dense matrix with the later nodes that they have come to touch.
  struct Front {
    size_t first;  ///< The place of the first of them.
    size_t count;
    size_t children;            ///< How many earlier fronts hand their borders on to this one.
    std::vector<Index> border;  ///< Places, in order.

    size_t size() const { return count + border.size(); }
  };

  /// A jump into an earlier place.
  struct Arrival {
    Index from;  ///< A place.
    Index jump;  ///< In the chain's arrays.
  };

  Dissection(const JumpChain& chain, const Grid& grid);

  std::span<const Arrival> arrivals_at(size_t place) const {
    return std::span(arrivals).subspan(arrival_starts[place], arrival_starts[place + 1] - arrival_starts[place]);
  }

  std::vector<Index> nodes;   ///< At each place.
  std::vector<Index> places;  ///< Of each node.
  std::vector<Front> fronts;  ///< Each after its children.
  std::vector<Arrival> arrivals;
  std::vector<Index> arrival_starts;
  double work = 0;     ///< Of the factorisation, in the units of Effort.
  double entries = 0;  ///< In both factors.
  size_t widest = 0;   ///< Of the fronts.
};

}  // namespace sgdcast
