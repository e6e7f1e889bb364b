#pragma once

#include "core/parallel.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

/// A chain's `forward` or `backward`, for one whose neighbouring nodes mostly jump by the same offsets. The jumps of a
/// block of nodes are kept by their offset and in single precision, so that they are gathered fast by vector
/// instructions.
class ChainProduct {
 public:
  enum class Way { forward, backward };

  /// Both must outlive it.
  ChainProduct(const JumpChain& chain, Effort& effort, Way way = Way::forward)
      : chain_(chain), effort_(effort), way_(way) {}

  static double cost(const JumpChain& chain) { return 2.5 * chain.rates.size() + 6.0 * chain.size(); }

  void operator()(View x, Span out);

  static constexpr size_t block = 8;
  struct Diagonal {
    std::uint32_t source;  ///< Of the block's first node, among values that have a block of zeros before them.
    std::array<float, block> rates;
  };
  /// Some blocks in a row.
  struct Part {
    std::vector<std::uint32_t> starts{0};  ///< Of each block's diagonals.
    std::vector<Diagonal> diagonals;
  };

 private:
  void list();

  const JumpChain& chain_;
  Effort& effort_;
  Way way_;
  std::vector<Part> parts_;
  Vector outflows_;  ///< The sums of the rates as they were rounded, so that no mass is lost.
  std::shared_ptr<Crew> crew_;
  Vector padded_;
};

}  // namespace sgdcast
