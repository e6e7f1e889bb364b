#include "ensemble/first_passage.hpp"

#include "ensemble/arrival.hpp"

namespace sgdcast {

PassageTimes first_passages(const StochasticProcess& process, size_t dimension, const Condition& target, double step,
                            double max_steps, const EnsembleOptions& options, const Observer& observer) {
  const size_t lanes = process.lanes();
  std::vector<PassageTimes> slots(4096);
  const auto task = [&](std::unique_ptr<Tile> tile, size_t runs, size_t slot, const Checkpoint& checkpoint) {
    PassageTimes& own = slots[slot] = {Vector(runs, inf), Vector(runs), 0, runs};
    std::vector<char> going(runs, 1);
    const auto stop = [&](size_t lane) {
      going[lane] = 0;
      --own.unfinished;
    };
    Arrivals arrivals(target, dimension, lanes, step);
    for (size_t k = 1; k <= max_steps && own.unfinished > 0; ++k) {
      tile->advance((k - 1) * step, k * step);
      const View arrived = arrivals.test(*tile, k * step, going);
      for (size_t lane = 0; lane < runs; ++lane) {
        if (arrived[lane] == 0 || going[lane] == 0) continue;
        stop(lane);
        if (arrived[lane] < 0) continue;
        own.times[lane] = k * step;
        own.labels[lane] = arrived[lane];
      }
      if (k % 64 != 0) continue;
      const View state = tile->state();
      for (size_t i = 0; i < state.size(); ++i) {
        if (i % lanes >= runs || going[i % lanes] == 0 || std::isfinite(state[i])) continue;
        stop(i % lanes);
        ++own.diverged;
      }
      if (!checkpoint(1 - static_cast<double>(own.unfinished) / runs)) throw Interrupted();
    }
  };
  PassageTimes all;
  for_each_tile(process, options, slots.size(), observer, task, [&](size_t /*runs*/, size_t slot) {
    append(all.times, slots[slot].times);
    append(all.labels, slots[slot].labels);
    all.diverged += slots[slot].diverged;
    all.unfinished += slots[slot].unfinished;
  });
  return all;
}

}  // namespace sgdcast
