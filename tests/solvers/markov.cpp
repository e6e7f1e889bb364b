// The kernels under the grid methods, against their plain definitions.
#include "ensemble/random.hpp"
#include "grid/start.hpp"
#include "markov/jump_chain.hpp"
#include "markov/spread.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

Vector drained(RowSums& sums, size_t size) {
  Vector all(size);
  sums.drain([&](size_t node, double weight) { all.at(node) = weight; });
  return all;
}

TEST_CASE("spreading many points at once gives the weights of their stencils") {
  for (size_t trial = 0; trial < 24; ++trial) {
    CAPTURE(trial);
    Random random(trial, 0);
    const size_t d = 1 + trial % 3;
    const size_t width = trial % 6 == 0 ? 6 : 4;
    constexpr size_t count = 300;
    Grid grid;
    Matrix positions(d, count);
    for (size_t axis = 0; axis < d; ++axis) {
      Axis& own = grid.axes.emplace_back(Axis{0, 1, 7 + random.below(9)});
      if (random.below(4) == 0) own.walls = {Wall::periodic, Wall::periodic};
      for (size_t q = 0; q < count; ++q)  // Some in runs, so that neighbours share their nodes.
        positions(axis, q) = q % 3 == 1 ? positions(axis, q - 1) : random.uniform() * own.cells - 0.5;
    }
    Vector weights(count);
    random.fill_uniform(weights);
    Vector skipped(count);
    Vector expected(grid.size());
    Vector neighbours(grid.size());
    for (size_t q = 0; q < count; ++q) {
      skipped[q] = q % 7 == 0 ? 1 : 0;
      if (skipped[q] != 0) continue;
      for (const size_t each : {width, size_t{2}}) {
        std::array<Stencil, max_grid_dimension> stencils;
        for (size_t axis = 0; axis < d; ++axis)
          stencils[axis] = stencil(grid.axes[axis], positions(axis, q), each, Edges::clamp);
        for_each_weight(grid, stencils, weights[q],
                        [&](size_t node, double share) { each == 2 ? neighbours[node] = 1 : expected[node] += share; });
      }
    }
    RowSums sums(grid.size());
    RowSums links(grid.size());
    spread_points(grid, width, {positions.values, weights, skipped}, sums, width == 4 ? &links : nullptr);
    CHECK(relative_error(drained(sums, grid.size()), expected) < 1e-13);
    CHECK(sum_abs(drained(sums, grid.size())) == 0);
    Vector linked = drained(links, grid.size());
    for (double& each : linked) each = each > 0 ? 1 : 0;
    if (width == 4) CHECK(linked == neighbours);
  }
}

TEST_CASE("a resolvent inverts its chain, on narrow bands and on wide ones") {
  const Observer no_observer;
  Effort effort(1e12, no_observer);
  for (size_t reach = 1; reach <= 7; ++reach) {
    CAPTURE(reach);
    Random random(reach, 0);
    constexpr size_t size = 40;
    JumpChain chain;
    for (size_t i = 0; i < size; ++i) {
      for (size_t j = i < reach ? 0 : i - reach; j < std::min(size, i + reach + 1); ++j) {
        if (j != i && random.below(4) > 0) chain.add(j, random.uniform());
      }
      chain.finish_node(0.1 * random.uniform());
    }
    Vector right(size);
    random.fill_normal(right);
    const auto resolvent = make_resolvent(chain, {{{0, 1, size}}}, 0.3, effort);
    for (const bool forward : {false, true}) {
      Vector x = right;
      forward ? resolvent->forward(x) : resolvent->backward(x);
      Vector image(size);
      forward ? chain.forward(x, image) : chain.backward(x, image);
      scale(x, 0.3);
      add_scaled(x, -1, image);
      CHECK(relative_error(x, right) < 1e-13);
    }
  }
}

}  // namespace
}  // namespace sgdcast::testing
