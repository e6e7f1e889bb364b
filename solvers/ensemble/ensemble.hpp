#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "core/parallel.hpp"
#include "linear/matrix.hpp"
#include "sgdcast/random.hpp"

namespace sgdcast {

/// The last step of continuous paths, as if there were no walls.
struct Bridge {
  Vector from, to;  ///< (component, lane)
  Vector factor;    ///< (row, column, lane): the lower Cholesky factor of the step's covariance.
  Random random;    ///< For what lies between the ends. The paths do not draw from it.
};

/// A fixed number of independent runs that advance together. Arrays hold one lane a run, lanes innermost.
class Tile {
 public:
  virtual ~Tile() = default;
  virtual void advance(double from, double to) = 0;
  /// The reported state, (component, lane).
  virtual View state() = 0;
  /// Null if the runs jump.
  virtual Bridge* bridge() { return nullptr; }
  /// 0 for a run that a wall has absorbed, else 1. Empty if that cannot happen.
  virtual View alive() const { return {}; }
  /// What each run did once, such as the times at which it began to anneal. (record, lane); may be empty.
  virtual Vector records() const { return {}; }
};

/// Thrown by a tile whose steps are too long to be stable.
class UnstableStep : public SolverError {
 public:
  using SolverError::SolverError;
};

class StochasticProcess {
 public:
  virtual ~StochasticProcess() = default;
  virtual size_t lanes() const = 0;
  /// How far one tile advances in about a millisecond near `time`: a whole number of steps.
  virtual double stride(double time) const = 0;
  /// The process must outlive the tile.
  virtual std::unique_ptr<Tile> start(const Random& random) const = 0;
};

struct EnsembleOptions {
  size_t runs = 1000;
  std::uint64_t seed = 0;
  int threads = 0;  ///< 0: all. It never changes a result.
};

/// A tile at one of the output times.
struct Snapshot {
  View state;
  View alive;
  size_t lanes;
  size_t runs;  ///< The first so many lanes count.
  size_t time;  ///< Its index.

  /// The state of one run.
  Vector lane(size_t k) const {
    Vector own(state.size() / lanes);
    for (size_t i = 0; i < own.size(); ++i) own[i] = state[i * lanes + k];
    return own;
  }
};

/// Quantities of each run: (quantity, lane). Called from several threads at once.
struct Measurement {
  size_t count = 0;
  std::function<void(const Snapshot& snapshot, Span values)> measure;
};

/// (time, quantity) arrays. A run has diverged once its state or a measured value is not finite; every mean from then
/// on is inf.
struct EnsembleMeans {
  Matrix mean;
  Matrix standard_error;  ///< inf for a single run.
  Vector diverged;        ///< The fraction of runs, at each time.
  size_t runs = 0;        ///< Fewer than asked for if the observer stopped it.
};

/// What to do with a tile that has passed the last time. `runs` of its lanes count. Called in the order of the tiles.
using TileVisitor = std::function<void(Tile& tile, size_t runs)>;

/// Means over runs at increasing times. Tile k draws from stream k, and tiles are summed in order, so the bits do not
/// depend on the threads. Throws Interrupted if stopped before one tile was done.
EnsembleMeans ensemble_means(const StochasticProcess& process, const Measurement& measurement, View times,
                             const EnsembleOptions& options, const Observer& observer, const TileVisitor& visit = {});

/// Advances in strides; throws Interrupted if the checkpoint says stop. `end` is the time at which the tile is done.
void advance_tile(const StochasticProcess& process, Tile& tile, double from, double to, double end,
                  const Checkpoint& checkpoint);

/// Runs `task` for every tile, and `collect` one at a time in the order of the tiles, on any thread. `slot` is below
/// `slots` and is free again once collected. Returns the runs collected; throws Interrupted if none were.
size_t for_each_tile(
    const StochasticProcess& process, const EnsembleOptions& options, size_t slots, const Observer& observer,
    const std::function<void(std::unique_ptr<Tile> tile, size_t runs, size_t slot, const Checkpoint&)>& task,
    const std::function<void(size_t runs, size_t slot)>& collect);

}  // namespace sgdcast
