#include "markov/inflows.hpp"

#include "core/simd.hpp"

namespace sgdcast {
namespace {

constexpr size_t block = Inflows::block;

SGDCAST_KERNEL void gather(std::span<const size_t> starts, const Inflows::Diagonal* diagonals, const double* masses,
                           Span rate) {
  for (size_t k = 0; k + 1 < starts.size(); ++k) {
    std::array<Quad, 2> sums{};
    for (size_t j = starts[k]; j < starts[k + 1]; ++j) {
      for (size_t half = 0; half < 2; ++half)
        sums[half] += load(&diagonals[j].rates[4 * half]) * load(masses + diagonals[j].source + 4 * half);
    }
    if (const size_t left = rate.size() - k * block; left < block) {
      std::memcpy(&rate[k * block], sums.data(), left * sizeof(double));
    } else {
      for (size_t half = 0; half < 2; ++half) store(&rate[k * block + 4 * half], sums[half]);
    }
  }
}

}  // namespace

void Inflows::list() {
  std::vector<std::vector<Diagonal>> blocks((chain_.size() + block - 1) / block);
  const auto add = [&](size_t from, size_t to, double rate) {
    std::vector<Diagonal>& own = blocks[to / block];
    const size_t source = block + from - to % block;
    auto found = std::ranges::find(own, source, &Diagonal::source);
    if (found == own.end()) found = own.insert(found, {source, {}});
    found->rates[to % block] += rate;
  };
  for (size_t i = 0; i < chain_.size(); ++i) {
    if (chain_.outflow[i] != 0) add(i, i, -chain_.outflow[i]);
    chain_.for_each_jump(i, std::bind_front(add, i));
  }
  starts_ = {0};
  for (std::vector<Diagonal>& own : blocks) {
    diagonals_.insert(diagonals_.end(), own.begin(), own.end());
    starts_.push_back(diagonals_.size());
    own = std::vector<Diagonal>();
  }
  padded_.resize(chain_.size() + 2 * block);
}

void Inflows::operator()(View masses, Span rate) {
  if (starts_.empty()) list();
  effort_.spend(cost(chain_));
  std::ranges::copy(masses, padded_.begin() + block);
  gather(starts_, diagonals_.data(), padded_.data(), rate);
}

}  // namespace sgdcast
