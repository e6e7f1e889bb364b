#include "core/parallel.hpp"

#include <omp.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>

namespace sgdcast {
namespace {

class Team {
 public:
  Team(size_t count, const Observer& observer) : count_(count), observer_(observer) {}

  void work(bool leads, const std::function<void(size_t, const Checkpoint&)>& task) {
    const Checkpoint checkpoint = [&](double fraction) { return leads ? report(fraction) : !stopped_; };
    for (size_t index = next_++; index < count_; index = next_++) {
      guarded(index, [&] {
        if (checkpoint(0)) task(index, checkpoint);
      });
      if (++done_ == count_) {
        const std::scoped_lock lock(mutex_);
        finished_.notify_all();
      }
    }
    // The leader alone may ask the observer, so it keeps asking while the others finish.
    while (leads && !wait_briefly()) guarded(count_, [&] { report(0); });
  }

  bool outcome() const {
    if (error_) std::rethrow_exception(error_);
    return !stopped_;
  }

 private:
  bool report(double fraction) {
    if (!stopped_ && !goes_on(observer_, (done_ + fraction) / count_)) stopped_ = true;
    return !stopped_;
  }

  bool wait_briefly() {
    std::unique_lock lock(mutex_);
    return finished_.wait_for(lock, std::chrono::milliseconds(50), [&] { return done_ == count_; });
  }

  template <class Action>
  void guarded(size_t index, Action action) {
    try {
      action();
    } catch (const Interrupted&) {
      stopped_ = true;
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!error_ || index < error_index_) {
        error_ = std::current_exception();
        error_index_ = index;
      }
      stopped_ = true;
    }
  }

  size_t count_;
  const Observer& observer_;
  std::atomic<size_t> next_ = 0;
  std::atomic<size_t> done_ = 0;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::exception_ptr error_;
  size_t error_index_ = 0;
};

}  // namespace

int thread_count(int requested) { return requested > 0 ? requested : omp_get_max_threads(); }

bool parallel_for(size_t count, int threads, const Observer& observer,
                  const std::function<void(size_t index, const Checkpoint&)>& task) {
  if (count == 0) return true;
  Team team(count, observer);
  const int size = static_cast<int>(std::min<size_t>(thread_count(threads), count));
#pragma omp parallel num_threads(size)
  {
    const FlushSubnormals flush;
    team.work(omp_get_thread_num() == 0, task);
  }
  return team.outcome();
}

}  // namespace sgdcast
