#include "ensemble/staggered.hpp"

namespace sgdcast {
namespace {

class StaggeredTile final : public Tile {
 public:
  StaggeredTile(const StochasticProcess& process, Random random, size_t cycle)
      : tile_(process.start(random)), cycle_(cycle) {
    append(state_, tile_->state());
    random = Random(random.below(std::numeric_limits<std::uint32_t>::max()), 0);
    for (size_t lane = 0; lane < process.lanes(); ++lane) phases_.push_back(random.below(cycle));
  }

  void advance(double from, double to) override {
    for (double time = std::max(from + 1, to + 1 - cycle_); time <= to; from = time++) {
      tile_->advance(from, time);
      const View now = tile_->state();
      for (size_t lane = 0; lane < phases_.size(); ++lane) {
        if (phases_[lane] != static_cast<size_t>(time) % cycle_) continue;
        for (size_t k = lane; k < now.size(); k += phases_.size()) state_[k] = now[k];
      }
    }
  }
  View state() override { return state_; }

 private:
  std::unique_ptr<Tile> tile_;
  size_t cycle_;
  Vector state_;
  std::vector<size_t> phases_;
};

class Staggered final : public StochasticProcess {
 public:
  Staggered(std::shared_ptr<const StochasticProcess> process, size_t cycle)
      : process_(std::move(process)), cycle_(cycle) {}
  size_t lanes() const override { return process_->lanes(); }
  double stride(double time) const override { return process_->stride(time); }
  std::unique_ptr<Tile> start(const Random& random) const override {
    return std::make_unique<StaggeredTile>(*process_, random, cycle_);
  }

 private:
  std::shared_ptr<const StochasticProcess> process_;
  size_t cycle_;
};

}  // namespace

std::shared_ptr<const StochasticProcess> staggered(std::shared_ptr<const StochasticProcess> process, double end) {
  size_t cycle = 2;
  for (const size_t more : {6, 12, 60, 120, 840}) cycle = 8 * more <= end ? more : cycle;  // They have many divisors.
  return std::make_shared<Staggered>(std::move(process), cycle);
}

}  // namespace sgdcast
