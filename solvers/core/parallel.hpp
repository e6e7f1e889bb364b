#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/numbers.hpp"

namespace sgdcast {

/// The least CPU quota of this process's control group and those above it, in cores and rounded up. Huge if there is
/// none. /proc and /sys are looked for under `root`.
int quota_cores(const std::string& root = "");

/// `requested`, or for 0 OMP_NUM_THREADS, which clusters set, or else the cores that this process may use. Fewer
/// if a limit on memory leaves no room for them.
int thread_count(int requested);

/// Asked by a task now and then, with the fraction of itself that is done; false means "stop".
using Checkpoint = std::function<bool(double fraction)>;

/// Runs task(0) ... task(count - 1), begun in order, on up to `threads` threads. The observer is called on the calling
/// thread only. Returns false if it stopped the work. The exception of the earliest failing task is rethrown.
/// No thread outlives the call: a pool, such as OpenMP's, would hang the children of a process that forks.
bool parallel_for(size_t count, int threads, const Observer& observer,
                  const std::function<void(size_t index, const Checkpoint&)>& task);

/// Threads that wait between many short jobs, for which `parallel_for` would take too long to start them. They end with
/// it, so it must not outlive the call of a solver.
class Crew {
 public:
  /// Of so many parts to a job. For one it starts no thread.
  explicit Crew(int size);
  ~Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  size_t size() const { return size_; }
  /// Runs task(0) ... task(size - 1), which must not throw, with subnormals flushed if there are several.
  void run(const std::function<void(size_t part)>& task);
  /// Runs the task for each index below the count, with subnormals flushed; on this thread alone unless it `is_shared`.
  /// No two tasks that run at once are told the same part. The exception of the earliest failing task is rethrown.
  void for_each(size_t count, bool is_shared, const std::function<void(size_t index, size_t part)>& task);

 private:
  class Helpers;

  size_t size_;
  std::unique_ptr<Helpers> helpers_;  ///< Started by the first job.
};

}  // namespace sgdcast
