// The kernels under the grid methods, against their plain definitions.
#include "grid/frames.hpp"
#include "grid/start.hpp"
#include "linear/rational_arnoldi.hpp"
#include "markov/chain_product.hpp"
#include "markov/plane_spread.hpp"
#include "markov/resolvents.hpp"
#include "markov/spread.hpp"
#include "sgdcast/random.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

Vector drained(RowSums& sums, size_t size) {
  Vector all(size);
  sums.drain([&](size_t node, double weight) { all.at(node) = weight; });
  return all;
}

// The worse of the forward and the backward solve.
double inversion_error(const Resolvent& resolvent, const JumpChain& chain, double shift) {
  Vector right(chain.size());
  Random(1, 0).fill_normal(right);
  double worst = 0;
  for (const bool forward : {false, true}) {
    Vector x = right;
    forward ? resolvent.forward(x) : resolvent.backward(x);
    Vector image(x.size());
    forward ? chain.forward(x, image) : chain.backward(x, image);
    scale(x, shift);
    add_scaled(x, -1, image);
    worst = std::max(worst, relative_error(x, right));
  }
  return worst;
}

// Jumps of one cell along each axis, at the rate that `rate` gives for the index and the direction.
JumpChain lattice_walk(const Grid& grid, const std::function<double(size_t axis, size_t index, bool upward)>& rate) {
  JumpChain chain;
  for (size_t node = 0; node < grid.size(); ++node) {
    for (size_t axis = 0; axis < grid.dimension(); ++axis) {
      const size_t index = grid.index(node, axis);
      if (index > 0) chain.add(node - grid.stride(axis), rate(axis, index, false));
      if (index + 1 < grid.axes[axis].cells) chain.add(node + grid.stride(axis), rate(axis, index, true));
    }
    chain.finish_node(grid.index(node, 0) + 1 == grid.axes[0].cells ? 1 : 0);
  }
  return chain;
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

TEST_CASE("spreading on a plane keeps the total, and wraps the stencils of order eight round a periodic axis") {
  const Grid grid{{{0, 1, 21}, {.cells = 9, .walls = {Wall::periodic, Wall::periodic}}}};
  constexpr size_t count = 101;
  Random random(4, 0);
  Matrix positions(2, count);
  Vector weights(count);
  random.fill_uniform(weights);
  Vector expected(grid.size());
  for (size_t q = 0; q < count; ++q) {
    positions(0, q) = 3 + 14 * random.uniform();
    positions(1, q) = 9 * random.uniform() - 0.5;
    const auto along = [&](size_t i) { return stencil(grid.axes[i], positions(i, q), 8, Edges::clamp); };
    for_each_weight(grid, {along(0), along(1)}, weights[q],
                    [&](size_t node, double share) { expected[node] += share; });
  }
  RowSums sums(grid.size());
  PlaneSpread spread(grid);
  Vector skipped(count);
  spread({positions.values, weights, skipped}, 0, sums);
  CHECK(relative_error(drained(sums, grid.size()), expected) < 1e-5);
  positions(0, 0) = -0.5;
  positions(0, 1) = 20.5;
  positions(1, 2) = skipped[2] = 1e9;
  spread({positions.values, weights, skipped}, 0, sums);
  CHECK(sum(drained(sums, grid.size())) == near(sum(weights) - weights[2], 1e-14));
}

TEST_CASE("a spline's weights keep seven moments, and show nothing of a comb of points") {
  const Grid grid{{{0, 80, 80}, {0, 40, 40}}};
  const auto masses_of = [&](const Vector& along, PlaneSpread::Weights weights) {
    Vector positions = along;
    positions.resize(2 * along.size(), 19.3);
    RowSums sums(grid.size());
    PlaneSpread(grid, weights)({positions, Vector(along.size(), 1), Vector(along.size())}, 40 * 40 + 19, sums);
    return marginal(grid, drained(sums, grid.size()), 0);
  };
  const Vector one = masses_of({40.3}, PlaneSpread::Weights::spline);
  for (int power = 0; power < 8; ++power) {
    double moment = 0;
    for (size_t k = 0; k < one.size(); ++k) moment += one[k] * std::pow((k - 40.3) / 4, power);
    CHECK(std::abs(moment - (power == 0 ? 1 : 0)) < 2e-5);
  }
  constexpr double spacing = 0.78;
  Vector comb;
  for (int k = 0; k < 100; ++k) comb.push_back(1 + spacing * k);
  const auto ripple = [&](PlaneSpread::Weights weights) {
    const Vector masses = masses_of(comb, weights);
    double worst = 0;
    for (size_t k = 20; k < 35; ++k) worst = std::max(worst, std::abs(masses[k] * spacing - 1));
    return worst;
  };
  CHECK(ripple(PlaneSpread::Weights::lagrange) > 5e-3);
  CHECK(ripple(PlaneSpread::Weights::spline) < 1e-4);
}

TEST_CASE("products gathered by their offsets are the chain's") {
  const Observer no_observer;
  Effort effort(1e12, no_observer);
  Random random(6, 0);
  const JumpChain chain = lattice_walk({{{0, 1, 37}, {0, 1, 23}, {0, 1, 25}}},
                                       [&](size_t, size_t, bool) { return static_cast<float>(random.uniform()); });
  Vector masses(chain.size());
  random.fill_normal(masses);
  Vector expected(masses.size());
  Vector got(masses.size());
  chain.forward(masses, expected);
  ChainProduct(chain, effort)(masses, got);
  CHECK(relative_error(got, expected) < 1e-14);
  Effort shared(1e12, no_observer, 2);
  ChainProduct(chain, shared)(masses, expected);
  CHECK(got == expected);
  chain.backward(masses, expected);
  ChainProduct(chain, effort, ChainProduct::Way::backward)(masses, got);
  CHECK(relative_error(got, expected) < 1e-14);
}

TEST_CASE("the iteration on a lattice needs few products, though the cells are a thousand times thinner in places") {
  const Observer no_observer;
  for (const Grid& grid : {Grid{{{0, 1, 31}, {0, 1, 23}, {0, 1, 26}}}, Grid{{{0, 1, 60}, {0, 1, 45}}}}) {
    const JumpChain chain = lattice_walk(grid, [](size_t axis, size_t index, bool upward) {
      return static_cast<float>((upward ? 1.1 : 1) * (1 + 1e6 * std::exp(-square(index / 2.0 - 4 - axis))));
    });
    Effort effort(2 * 200 * (chain.cost() + 40 * chain.size()), no_observer);
    const auto resolvent =
        lattice_resolvent(chain, grid, 0.01, effort, []() -> std::unique_ptr<Resolvent> { throw OutOfEffort(); });
    CHECK(inversion_error(*resolvent, chain, 0.01) < 1e-6);
  }
}

TEST_CASE("a few solves give a stiff chain's survival at all times") {
  // A walk that is reflected at one end and absorbed at the other has cosines for its modes.
  constexpr size_t size = 200;
  const Grid line{{{0, 1, size}}};
  const JumpChain chain = lattice_walk(line, [](size_t, size_t, bool) { return 1; });
  const Observer no_observer;
  Effort effort(1e12, no_observer);
  Vector start(size);
  start[0] = 1;
  RationalArnoldi space(Vector(size, 1), start);
  for (size_t k = 0; k < 24; ++k) {
    const double shift = 1e-4 * std::pow(4, k % 4);
    Vector next(space.right_side().begin(), space.right_side().end());
    make_resolvent(chain, line, shift, effort)->backward(next);
    space.extend(shift, std::move(next));
  }
  for (const double time : {2e3, 1e4, 1e5}) {
    double survival = 0;
    for (size_t mode = 0; mode < size; ++mode) {
      const double wave = pi * (mode + 0.5) / (size + 0.5);
      survival += std::cos(wave / 2) * std::sin(wave * size) / std::sin(wave / 2) / (size + 0.5) *
                  std::exp(-4 * square(std::sin(wave / 2)) * time);
    }
    CHECK(std::abs(space.function().at(time).value - survival) < 1e-7);
  }
}

TEST_CASE("products keep the mass though their rates are rounded") {
  const Observer no_observer;
  Effort effort(1e12, no_observer);
  Random random(7, 0);
  const JumpChain chain =
      lattice_walk({{{0, 1, 7}, {0, 1, 9}}}, [&](size_t, size_t, bool) { return random.uniform(); });
  Vector change(chain.size());
  ChainProduct(chain, effort)(Vector(chain.size(), 1), change);
  CHECK(std::abs(sum(change) + sum(chain.arrive) + sum(chain.lost)) < 1e-13);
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
    CHECK(inversion_error(*make_resolvent(chain, {{{0, 1, size}}}, 0.3, effort), chain, 0.3) < 1e-13);
  }
}

TEST_CASE("nested dissection inverts chains with one-way, long and wrapping jumps, and with nodes that have none") {
  const Observer no_observer;
  Effort effort(1e12, no_observer);
  for (size_t trial = 0; trial < 18; ++trial) {
    CAPTURE(trial);
    Random random(trial, 0);
    Grid grid;
    for (size_t axis = 0; axis < 2 + trial % 2; ++axis)
      grid.axes.push_back({0, 1, 4 + random.below(trial % 2 == 0 ? 50 : 10)});
    const size_t reach = 1 + trial % 3;
    JumpChain chain;
    for (size_t node = 0; node < grid.size(); ++node) {
      for (size_t jump = random.below(8); jump > 0; --jump) {
        size_t target = 0;
        for (size_t axis = 0; axis < grid.dimension(); ++axis) {
          const size_t cells = grid.axes[axis].cells;
          target = target * cells + (grid.index(node, axis) + cells + random.below(2 * reach + 1) - reach) % cells;
        }
        if (target != node) chain.add(target, random.uniform());
      }
      chain.finish_node(0.1 * random.uniform());
    }
    CHECK(inversion_error(*multifrontal_resolvent(chain, Dissection(chain, grid), 0.3, effort), chain, 0.3) < 1e-13);
  }
}

TEST_CASE("nested dissection keeps the digits of a mean time of 1e38") {
  const Observer no_observer;
  Effort effort(1e12, no_observer);
  const Grid grid{{{0, 1, 40}, {0, 1, 33}}};
  const JumpChain chain = lattice_walk(grid, [](size_t axis, size_t index, bool upward) {
    return axis == 1 ? 1.0 + index : upward ? 1 : 10;
  });
  Vector times(grid.size(), 1);
  multifrontal_resolvent(chain, Dissection(chain, grid), 0, effort)->backward(times);
  double expected = 0;
  for (int k = 1; k <= 40; ++k) expected += (std::pow(10, k) - 1) / 9;  // To climb from k - 1 to k.
  CHECK(times[7] == near(expected, 1e-12));
}

TEST_CASE("the factors of a dissected plane grow about as its cells") {
  const auto entries = [](size_t cells) {
    const Grid grid{std::vector<Axis>(2, {0, 1, cells})};
    return Dissection(lattice_walk(grid, [](size_t, size_t, bool) { return 1.0; }), grid).entries;
  };
  CHECK(entries(200) / entries(100) < 5);
}

}  // namespace
}  // namespace sgdcast::testing
