#include "markov/inflows.hpp"

#include "core/simd.hpp"

namespace sgdcast {
namespace {

constexpr size_t block = Inflows::block;

constexpr size_t part_blocks = 256;
constexpr size_t parts_for_thread = 4;  // Fewer are not worth one.

SGDCAST_WIDE_KERNEL void gather(const Inflows::Part& part, size_t first, const double* outflows, const double* masses,
                                Span rate) {
  using Octet = Simd<double, block * sizeof(double)>;
  for (size_t k = 0; k + 1 < part.starts.size(); ++k, first += block) {
    Octet sums = -load_as<Octet>(outflows + first) * load_as<Octet>(masses + block + first);
    for (size_t j = part.starts[k]; j < part.starts[k + 1]; ++j)
      sums += load_as<Octet>(part.diagonals[j].rates.data()) * load_as<Octet>(masses + part.diagonals[j].source);
    if (const size_t left = rate.size() - first; left < block) {
      std::memcpy(&rate[first], &sums, left * sizeof(double));
    } else {
      store(&rate[first], sums);
    }
  }
}

}  // namespace

void Inflows::list() {
  std::vector<std::vector<Diagonal>> blocks((chain_.size() + block - 1) / block);
  outflows_.resize(block * blocks.size());
  for (size_t from = 0; from < chain_.size(); ++from) {
    outflows_[from] = chain_.arrive[from] + chain_.lost[from];
    chain_.for_each_jump(from, [&](size_t to, double rate) {
      std::vector<Diagonal>& own = blocks[to / block];
      const auto source = static_cast<std::uint32_t>(block + from - to % block);
      auto found = std::ranges::find(own, source, &Diagonal::source);
      if (found == own.end()) found = own.insert(found, {source, {}});
      float& entry = found->rates[to % block];
      outflows_[from] -= entry;
      outflows_[from] += entry = static_cast<float>(entry + rate);
    });
  }
  for (size_t k = 0; k < blocks.size(); ++k) {
    Part& part = k % part_blocks == 0 ? parts_.emplace_back() : parts_.back();
    part.diagonals.insert(part.diagonals.end(), blocks[k].begin(), blocks[k].end());
    part.starts.push_back(static_cast<std::uint32_t>(part.diagonals.size()));
    blocks[k] = std::vector<Diagonal>();
    if (part.starts.size() > part_blocks) part.diagonals.shrink_to_fit();
  }
  padded_.resize(outflows_.size() + 2 * block);
  const auto most = static_cast<int>(parts_.size() / parts_for_thread);
  crew_ = std::make_shared<Crew>(most > 1 ? std::min(most, thread_count(effort_.threads())) : 1);
}

void Inflows::operator()(View masses, Span rate) {
  if (parts_.empty()) list();
  effort_.spend(cost(chain_));
  std::ranges::copy(masses, padded_.begin() + block);
  crew_->for_each(parts_.size(), true, [&](size_t k, size_t /*thread*/) {
    gather(parts_[k], k * part_blocks * block, outflows_.data(), padded_.data(), rate);
  });
}

}  // namespace sgdcast
