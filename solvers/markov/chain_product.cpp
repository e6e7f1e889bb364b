#include "markov/chain_product.hpp"

#include "core/simd.hpp"

namespace sgdcast {
namespace {

constexpr size_t block = ChainProduct::block;

constexpr size_t part_blocks = 256;
constexpr size_t parts_for_thread = 4;  // Fewer are not worth one.

SGDCAST_WIDE_KERNEL void gather(const ChainProduct::Part& part, size_t first, const double* outflows, const double* x,
                                Span out) {
  with_register_size([&](auto bytes) SGDCAST_LAMBDA {
    using Pack = Simd<double, bytes()>;
    constexpr size_t lanes = bytes() / sizeof(double);
    for (size_t k = 0; k + 1 < part.starts.size(); ++k, first += block) {
      std::array<Pack, block / lanes> sums;
      for (size_t m = 0, at = first; m < sums.size(); ++m, at += lanes)
        sums[m] = -load_as<Pack>(outflows + at) * load_as<Pack>(x + block + at);
      for (size_t j = part.starts[k]; j < part.starts[k + 1]; ++j) {
        const auto& [source, rates] = part.diagonals[j];
        for (size_t m = 0; m < sums.size(); ++m)
          sums[m] += load_as<Pack>(&rates[m * lanes]) * load_as<Pack>(x + source + m * lanes);
      }
      std::array<double, block> all;
      for (size_t m = 0; m < sums.size(); ++m) store(&all[m * lanes], sums[m]);
      if (const size_t left = out.size() - first; left < block) {
        std::copy_n(all.begin(), left, &out[first]);
      } else {
        std::ranges::copy(all, &out[first]);
      }
    }
  });
}

}  // namespace

void ChainProduct::list() {
  std::vector<std::vector<Diagonal>> blocks((chain_.size() + block - 1) / block);
  outflows_.resize(block * blocks.size());
  size_t closed = 0;
  const auto close_until = [&](size_t end) {
    for (; closed < end; ++closed) {
      Part& part = closed % part_blocks == 0 ? parts_.emplace_back() : parts_.back();
      part.diagonals.insert(part.diagonals.end(), blocks[closed].begin(), blocks[closed].end());
      part.starts.push_back(static_cast<std::uint32_t>(part.diagonals.size()));
      blocks[closed] = std::vector<Diagonal>();
      if (part.starts.size() > part_blocks) part.diagonals.shrink_to_fit();
    }
  };
  for (size_t from = 0; from < chain_.size(); ++from) {
    if (way_ == Way::backward) close_until(from / block);
    outflows_[from] = chain_.arrive[from] + chain_.lost[from];
    chain_.for_each_jump(from, [&](size_t to, double rate) {
      const auto [row, column] = way_ == Way::forward ? std::pair(to, from) : std::pair(from, to);
      std::vector<Diagonal>& own = blocks[row / block];
      const auto source = static_cast<std::uint32_t>(block + column - row % block);
      auto found = std::ranges::find(own, source, &Diagonal::source);
      if (found == own.end()) found = own.insert(found, {source, {}});
      float& entry = found->rates[row % block];
      outflows_[from] -= entry;
      outflows_[from] += entry = static_cast<float>(entry + rate);
    });
  }
  close_until(blocks.size());
  padded_.resize(outflows_.size() + 2 * block);
  const auto most = static_cast<int>(parts_.size() / parts_for_thread);
  crew_ = std::make_shared<Crew>(most > 1 ? std::min(most, thread_count(effort_.threads())) : 1);
}

void ChainProduct::operator()(View x, Span out) {
  if (parts_.empty()) list();
  effort_.spend(cost(chain_));
  std::ranges::copy(x, padded_.begin() + block);
  crew_->for_each(parts_.size(), true, [&](size_t k, size_t /*thread*/) {
    gather(parts_[k], k * part_blocks * block, outflows_.data(), padded_.data(), out);
  });
}

}  // namespace sgdcast
