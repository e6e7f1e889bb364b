#include "markov/row_team.hpp"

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

// A wave is at most four times as long as all before it, since the first tasks may be far cheaper than the rest.
void RowTeam::for_each(size_t count, const Task& task, const std::function<void(size_t index)>& gather) {
  double each = 0;
  for (size_t done = 0; done < count;) {
    const double affordable = std::max(1.0 * most_threads, longest_wave / (each + 1));
    const auto wave = static_cast<size_t>(std::min({1.0 * count - done, std::max(1.0, 4.0 * done), affordable}));
    const bool is_shared = each * wave > worth_sharing;
    while (is_shared && builders_.size() < crew_->size()) builders_.emplace_back(ground_);
    Vector efforts(wave);
    crew_->for_each(wave, is_shared, [&](size_t k, size_t part) {
      const Observer none;
      Effort own(effort_.left(), none);
      task(builders_[part].charging(own), done + k);
      efforts[k] = own.spent();
    });
    each = sum(efforts) / wave;
    for (const double spent : efforts) {
      effort_.spend(spent);
      if (gather) gather(done);
      ++done;
    }
  }
}

}  // namespace sgdcast
