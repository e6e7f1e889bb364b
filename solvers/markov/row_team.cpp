#include "markov/row_team.hpp"

#include <atomic>

namespace sgdcast {
namespace {

constexpr int most_threads = 8;        // Each holds its own draws.
constexpr double longest_wave = 2e8;   // In effort. The limit and the observer are asked between waves.
constexpr double worth_sharing = 3e6;  // The same.

int threads_for(const RowGround& ground, const Effort& effort) {
  return ground.grid.dimension() > 1 && ground.chain.allows_threads()
             ? std::min(most_threads, thread_count(effort.threads()))
             : 1;
}

}  // namespace

RowTeam::RowTeam(RowGround& ground, Effort& effort)
    : ground_(ground), effort_(effort), crew_(std::make_shared<Crew>(threads_for(ground, effort))) {
  builders_.emplace_back(ground);
}

Vector RowTeam::run_wave(size_t first, size_t count, bool is_shared, const Task& task) {
  Vector efforts(count);
  std::vector<std::exception_ptr> errors(count);
  std::atomic<size_t> next = 0;
  const auto work = [&](size_t part) {
    const FlushSubnormals flush;
    const Observer none;
    for (size_t k = next++; k < count; k = next++) {
      try {
        Effort own(effort_.left(), none);
        task(builders_[part].charging(own), first + k);
        efforts[k] = own.spent();
      } catch (...) {
        errors[k] = std::current_exception();
        next = count;
      }
    }
  };
  while (is_shared && builders_.size() < crew_->size()) builders_.emplace_back(ground_);
  is_shared ? crew_->run(work) : work(0);
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return efforts;
}

// A wave is at most four times as long as all before it, since the first tasks may be far cheaper than the rest.
void RowTeam::for_each(size_t count, const Task& task, const std::function<void(size_t index)>& gather) {
  double each = 0;
  for (size_t done = 0; done < count;) {
    const double affordable = std::max(1.0 * most_threads, longest_wave / (each + 1));
    const auto wave = static_cast<size_t>(std::min({1.0 * count - done, std::max(1.0, 4.0 * done), affordable}));
    const Vector efforts = run_wave(done, wave, each * wave > worth_sharing, task);
    each = sum(efforts) / wave;
    for (const double spent : efforts) {
      effort_.spend(spent);
      if (gather) gather(done);
      ++done;
    }
  }
}

}  // namespace sgdcast
