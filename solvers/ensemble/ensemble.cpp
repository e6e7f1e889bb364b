#include "ensemble/ensemble.hpp"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace sgdcast {
namespace {

// Means, and root sums of squared deviations: squares themselves would overflow long before the values do.
struct Tally {
  Matrix mean;
  Matrix spread;
  Vector diverged;
  std::unique_ptr<Tile> tile;

  Tally(size_t times, size_t quantities) : mean(times, quantities), spread(times, quantities), diverged(times) {}

  void record(size_t time, size_t quantity, Span values) {
    const double first = values[0];
    for (double& value : values) value = (value - first) / static_cast<double>(Random::lanes);
    const double offset = sum(values) / values.size();
    for (double& value : values) value -= offset;
    double size = norm(values);
    if (!(size > 1e-140 && size < 1e140)) {
      size = max_abs(values);
      if (size > 1e-300) {
        scale(values, 1 / size);
        size *= norm(values);
      }
    }
    mean(time, quantity) = first + offset * Random::lanes;
    spread(time, quantity) = size * Random::lanes;
  }

  void merge(double runs, const Tally& other, double other_runs) {
    const double share = other_runs / (runs + other_runs);
    for (size_t i = 0; i < mean.values.size(); ++i) {
      const double gap = other.mean.values[i] - mean.values[i];
      mean.values[i] += share * gap;
      spread.values[i] = std::hypot(spread.values[i], other.spread.values[i], gap * std::sqrt(runs * share));
    }
    add_scaled(diverged, 1, other.diverged);
  }
};

void mark_diverged(View values, Span marks) {
  for (size_t i = 0; i < values.size(); i += marks.size()) add_scaled(marks, 0, values.subspan(i));
}

}  // namespace

void advance_tile(const StochasticProcess& process, Tile& tile, double from, double to, double end,
                  const Checkpoint& checkpoint) {
  while (from < to) {
    const double next = std::min(to, from + process.stride(from));
    tile.advance(from, next);
    from = next;
    if (!checkpoint(from / end)) throw Interrupted();
  }
}

size_t for_each_tile(
    const StochasticProcess& process, const EnsembleOptions& options, size_t slots, const Observer& observer,
    const std::function<void(std::unique_ptr<Tile> tile, size_t runs, size_t slot, const Checkpoint&)>& task,
    const std::function<void(size_t runs, size_t slot)>& collect) {
  const size_t lanes = process.lanes();
  const size_t tiles = (options.runs + lanes - 1) / lanes;
  const auto runs_in = [&](size_t tile) { return std::min(lanes, options.runs - tile * lanes); };
  std::mutex mutex;
  std::condition_variable freed;
  std::vector<char> done(slots);
  size_t collected = 0;
  parallel_for(tiles, options.threads, observer, [&](size_t tile, const Checkpoint& checkpoint) {
    std::unique_lock lock(mutex);
    while (!freed.wait_for(lock, std::chrono::milliseconds(20), [&] { return tile < collected + slots; })) {
      lock.unlock();
      if (!checkpoint(0)) return;
      lock.lock();
    }
    lock.unlock();
    task(process.start(Random(options.seed, tile)), runs_in(tile), tile % slots, checkpoint);
    lock.lock();
    done[tile % slots] = 1;
    for (; std::exchange(done[collected % slots], 0) != 0; ++collected) collect(runs_in(collected), collected % slots);
    freed.notify_all();
  });
  if (collected == 0) throw Interrupted();
  return std::min(options.runs, collected * lanes);
}

EnsembleMeans ensemble_means(const StochasticProcess& process, const Measurement& measurement, View times,
                             const EnsembleOptions& options, const Observer& observer, const TileVisitor& visit) {
  const size_t lanes = process.lanes();
  const size_t threads = thread_count(options.threads);
  const size_t per_thread =
      visit ? 4 : std::clamp<size_t>(2'000'000 / (times.size() * measurement.count + 1) / threads, 1, 1024);
  std::vector<std::optional<Tally>> slots(threads * per_thread);
  Tally total(times.size(), measurement.count);
  size_t merged = 0;

  const auto task = [&](std::unique_ptr<Tile> tile, size_t runs, size_t slot, const Checkpoint& checkpoint) {
    Tally& tally = slots[slot].emplace(times.size(), measurement.count);
    Vector values(measurement.count * lanes);
    Vector marks(lanes);  // NaN for a run that has diverged.
    for (size_t j = 0; j < times.size(); ++j) {
      if (j > 0 && tally.diverged[j - 1] == runs) {
        tally.diverged[j] = runs;
        continue;
      }
      advance_tile(process, *tile, j == 0 ? 0 : times[j - 1], times[j], times.back(), checkpoint);
      const View state = tile->state();
      measurement.measure({state, tile->alive(), lanes, runs, j}, values);
      mark_diverged(state, marks);
      mark_diverged(values, marks);
      tally.diverged[j] = std::ranges::count_if(View(marks).first(runs), [](double mark) { return mark != 0; });
      for (size_t q = 0; q < measurement.count; ++q) tally.record(j, q, Span(values).subspan(q * lanes, runs));
    }
    if (visit) tally.tile = std::move(tile);
  };
  for_each_tile(process, options, slots.size(), observer, task, [&](size_t runs, size_t slot) {
    total.merge(merged, *slots[slot], runs);
    merged += runs;
    if (visit) visit(*slots[slot]->tile, runs);
    slots[slot].reset();
  });

  EnsembleMeans means{std::move(total.mean), std::move(total.spread), std::move(total.diverged), merged};
  for (size_t j = 0; j < times.size(); ++j) {
    for (size_t q = 0; q < measurement.count; ++q) {
      const bool lost = means.diverged[j] > 0;
      means.mean(j, q) = lost ? inf : or_inf(means.mean(j, q));
      double& error = means.standard_error(j, q);
      error = lost || merged == 1 ? inf : or_inf(error / std::sqrt(merged * (merged - 1.0)));
    }
    means.diverged[j] /= merged;
  }
  return means;
}

}  // namespace sgdcast
