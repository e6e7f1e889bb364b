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
    std::array<std::array<double, reach>, 3 * reach> all{};
    for (size_t lane = 0; lane < reach; ++lane) {
      const Row& own = row(firsts[end] + lane);
      for (size_t j = 0; j < taps; ++j) all[lane + j][lane] = own[j];
    }
    size_t column = (firsts[end] + cells_ - reach) % cells_;
    for (const auto& weights : all) {
      if (weights != std::array<double, reach>{}) {
        block.weights[block.count] = load(weights.data());
        block.columns[block.count++] = column;
      }
      column = column + 1 < cells_ ? column + 1 : 0;
    }
  }
}

}  // namespace sgdcast
