#include "fokker_planck/quad_stencil.hpp"

namespace sgdcast {

QuadStencil::QuadStencil(const AxisOperator& op) : cells_(op.cells()) {
  for (size_t k = 0; k < reach; ++k) {
    for (const auto& [place, node] : {std::pair(k, k), {taps - 1 - k, cells_ - 1 - k}, {reach, cells_ / 2}})
      std::ranges::copy(op.row(node), rows_[place].begin() + reach - op.reach());
  }
  const std::array firsts{size_t{0}, cells_ - reach, reach};
  for (size_t end = 0; end < (cells_ > 2 * reach && cells_ < 3 * reach ? 3 : 2); ++end) {
    Block& block = ends_[end];
    for (size_t place = 0; place < 3 * reach; ++place) {
      Quad weights{};
      for (size_t lane = 0; lane < reach; ++lane)
        weights[lane] = place >= lane && place < lane + taps ? row(firsts[end] + lane)[place - lane] : 0;
      if (weights[0] == 0 && weights[1] == 0 && weights[2] == 0 && weights[3] == 0) continue;
      block.weights[block.count] = weights;
      block.columns[block.count++] = (firsts[end] + place + cells_ - reach) % cells_;
    }
  }
}

}  // namespace sgdcast
