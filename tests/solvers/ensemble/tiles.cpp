#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "ensemble/ensemble.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

// A tile whose state is the first draw of its stream.
struct Drawn final : Tile {
  double value;
  explicit Drawn(Random random) : value(random.uniform()) {}
  void advance(double /*from*/, double /*to*/) override {}
  View state() override { return {&value, 1}; }
};

struct Draws final : StochasticProcess {
  size_t lanes() const override { return 4; }
  double stride(double /*time*/) const override { return 1; }
  std::unique_ptr<Tile> start(const Random& random) const override { return std::make_unique<Drawn>(random); }
};

Vector first_draws(size_t tiles) {
  Vector draws;
  for (size_t tile = 0; tile < tiles; ++tile) draws.push_back(Random(0, tile).uniform());
  return draws;
}

// The draws of 201 runs as they are collected. Each tile first calls `act` with its own.
Vector collected_draws(int threads, size_t slots, const Observer& observer, const std::function<void(double)>& act) {
  Vector held(slots);
  Vector draws;
  size_t counted = 0;
  const auto task = [&](std::unique_ptr<Tile> tile, size_t /*runs*/, size_t slot, const Checkpoint&) {
    held[slot] = tile->state()[0];
    act(held[slot]);
  };
  const size_t runs =
      for_each_tile(Draws(), {.runs = 201, .threads = threads}, slots, observer, task, [&](size_t count, size_t slot) {
        draws.push_back(held[slot]);
        counted += count;
      });
  CHECK(runs == counted);
  CHECK(runs == std::min<size_t>(201, 4 * draws.size()));
  return draws;
}

void dawdle(double draw) { std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(draw * draw)); }

TEST_CASE("tiles are collected in order, however they finish and however few the slots") {
  for (const int threads : {1, 2, 7}) {
    for (const size_t slots : {1, 3, 100}) CHECK(collected_draws(threads, slots, {}, dawdle) == first_draws(51));
  }
}

TEST_CASE("a failure or a stop releases the threads that wait for a slot") {
  const double tenth = first_draws(10).back();
  const auto fail = [&](double draw) {
    if (draw == tenth) throw InputError("tenth");
  };
  CHECK(refusal([&] { collected_draws(7, 2, {}, fail); }) == "tenth");

  std::atomic<bool> reached = false;
  const Vector draws = collected_draws(
      7, 2, [&](double) { return !reached; },
      [&](double draw) {
        if (draw == tenth) reached = true;
        dawdle(1);
      });
  CHECK(draws.size() >= 8);
  CHECK(draws == first_draws(draws.size()));
}

}  // namespace
}  // namespace sgdcast::testing
