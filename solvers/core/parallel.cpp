#include "core/parallel.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <mutex>
#include <thread>

namespace sgdcast {
namespace {

constexpr int most_threads = 1024;

class Team {
 public:
  Team(size_t count, const Observer& observer) : count_(count), observer_(observer) {}

  void work(bool leads, const std::function<void(size_t, const Checkpoint&)>& task) {
    const FlushSubnormals flush;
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

// Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each. "max" or -1 means none.
double quota_in(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : inf;
}

int allowed_cores() {
#ifdef __linux__
  if (cpu_set_t cores{}; sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

// Batch systems limit the address space, and a thread reserves a stack and a heap in it before it does any work.
int affordable_threads() {
  constexpr double reserved_by_thread = 200e6;
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return most_threads;
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const double spare = static_cast<double>(limit.rlim_cur) - pages * getpagesize();
  return static_cast<int>(std::clamp<double>(1 + spare / reserved_by_thread, 1, most_threads));
}

// In a virtual machine Linux often queues a new thread behind its parent for milliseconds, while another core sleeps.
// This sends it elsewhere, and then leaves it free again.
void move_off_this_core([[maybe_unused]] std::thread& thread) {
#ifdef __linux__
  cpu_set_t allowed{};
  const int own = sched_getcpu();
  if (own < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(own, &others);
  if (pthread_setaffinity_np(thread.native_handle(), sizeof others, &others) == 0)
    pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
#endif
}

}  // namespace

int quota_cores(const std::string& root) {
  double least = std::numeric_limits<int>::max();
  const std::string mounts = root + "/sys/fs/cgroup/";
  std::ifstream groups(root + "/proc/self/cgroup");
  // Lines of NUMBER:CONTROLLERS:PATH. Version 2 names no controllers.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may see its own group at the top, so the walk goes on past folders that are not there.
    for (size_t end = path.size(); end != std::string::npos;
         end = end == 0 ? std::string::npos : path.rfind('/', end - 1)) {
      for (const std::string& mount : {controllers, std::string(controllers.empty() ? "" : "cpu")})
        least = std::min(least, quota_in((mounts + mount).append(path, 0, end)));
    }
  }
  return static_cast<int>(std::ceil(least));
}

int thread_count(int requested) {
  static const int quota = quota_cores();
  const char* setting = std::getenv("OMP_NUM_THREADS");
  const long wanted = requested > 0 ? requested : setting == nullptr ? 0 : std::strtol(setting, nullptr, 10);
  return static_cast<int>(std::min<long>(wanted > 0 ? wanted : std::min(allowed_cores(), quota), affordable_threads()));
}

bool parallel_for(size_t count, int threads, const Observer& observer,
                  const std::function<void(size_t index, const Checkpoint&)>& task) {
  if (count == 0) return true;
  Team team(count, observer);
  std::vector<std::thread> helpers(std::min<size_t>(thread_count(threads), count) - 1);
  for (std::thread& helper : helpers) {
    try {
      helper = std::thread([&] { team.work(false, task); });
    } catch (const std::exception&) {  // The system grants no more threads; those that it did will do.
      break;
    }
    move_off_this_core(helper);
  }
  team.work(true, task);
  for (std::thread& helper : helpers) {
    if (helper.joinable()) helper.join();
  }
  return team.outcome();
}

// A part goes to whoever comes first, so that nobody waits for a thread that has no core.
class Crew::Helpers {
 public:
  explicit Helpers(size_t parts) : parts_(parts), threads_(parts - 1) {
    for (std::thread& thread : threads_) {
      try {
        thread = std::thread([this] { help(); });
      } catch (const std::exception&) {  // The system grants no more threads; those that it did will do.
        break;
      }
      move_off_this_core(thread);
    }
  }

  ~Helpers() {
    is_over_ = true;
    wake();
    for (std::thread& thread : threads_) {
      if (thread.joinable()) thread.join();
    }
  }
  Helpers(const Helpers&) = delete;
  Helpers& operator=(const Helpers&) = delete;

  void run(const std::function<void(size_t)>& task) {
    task_ = &task;
    unfinished_ = parts_;
    unclaimed_ = parts_;
    const bool has_slept = wake();
    for (std::thread& thread : threads_) {  // One that wakes is queued like a new one.
      if (has_slept && thread.joinable()) move_off_this_core(thread);
    }
    work();
    await([&] { return unfinished_ == 0; });
  }

 private:
  void help() {
    while (!is_over_) {
      work();
      await([&] { return unclaimed_ > 0 || is_over_; });
    }
  }

  void work() {
    const FlushSubnormals flush;
    for (size_t left = unclaimed_; left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      (*task_)(parts_ - left);
      if (--unfinished_ == 0) wake();
      left = unclaimed_;
    }
  }

  // Returns whether any slept.
  bool wake() {
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();
    return sleepers_ > 0;
  }

  // Waking takes longer than most waits, so it stays awake at first.
  template <class Ready>
  void await(Ready is_ready) {
    constexpr std::chrono::microseconds wakeful(1000);
    for (const auto end = std::chrono::steady_clock::now() + wakeful; std::chrono::steady_clock::now() < end;) {
      if (is_ready()) return;
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, is_ready);
    --sleepers_;
  }

  size_t parts_;
  const std::function<void(size_t)>* task_ = nullptr;
  std::atomic<size_t> unclaimed_ = 0;
  std::atomic<size_t> unfinished_ = 0;
  std::atomic<bool> is_over_ = false;
  size_t sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::thread> threads_;
};

Crew::Crew(int size) : size_(size) {}
Crew::~Crew() = default;

void Crew::run(const std::function<void(size_t part)>& task) {
  if (size_ == 1) return task(0);
  if (!helpers_) helpers_ = std::make_unique<Helpers>(size_);
  helpers_->run(task);
}

void Crew::for_each(size_t count, bool is_shared, const std::function<void(size_t index, size_t part)>& task) {
  std::atomic<size_t> next = 0;
  std::vector<std::exception_ptr> errors(count);
  const auto work = [&](size_t part) {
    const FlushSubnormals flush;
    for (size_t index = next++; index < count; index = next++) {
      try {
        task(index, part);
      } catch (...) {
        errors[index] = std::current_exception();
        next = count;
      }
    }
  };
  is_shared ? run(work) : work(0);
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace sgdcast
