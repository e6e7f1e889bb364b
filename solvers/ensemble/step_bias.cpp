#include "ensemble/step_bias.hpp"

namespace sgdcast {
namespace {

constexpr double chance_deviations = 2.5;
// A quantity without noise has no standard error to be held to, and is held to this share of its size instead.
constexpr double noiseless_share = 1e-4;

EnsembleOptions pilot_of(EnsembleOptions options) {
  options.runs = std::max<size_t>(256, options.runs / 2);
  options.seed = ~options.seed;
  return options;
}

double in_errors(double gap, double gap_error, double allowed) {
  const double bias = (std::abs(gap) - chance_deviations * gap_error) / 2;
  return bias > 0 ? bias / allowed : 0;
}

// Its state is that of the fine runs followed by that of the coarse ones.
class Twins final : public Tile {
 public:
  Twins(const StepPair& pair, const Random& random)
      : fine_(pair.parted->start(random)), coarse_(pair.coarse->start(random)) {}

  void advance(double from, double to) override {
    fine_->advance(from, to);
    coarse_->advance(from, to);
  }
  View state() override { return join(fine_->state(), coarse_->state(), state_); }
  View alive() const override { return join(fine_->alive(), coarse_->alive(), alive_); }

 private:
  static View join(View first, View second, Vector& both) {
    both.assign(first.begin(), first.end());
    append(both, second);
    return both;
  }

  std::unique_ptr<Tile> fine_, coarse_;
  Vector state_;
  mutable Vector alive_;
};

class TwinProcess final : public StochasticProcess {
 public:
  explicit TwinProcess(const StepPair& pair) : pair_(pair) {}
  size_t lanes() const override { return pair_.coarse->lanes(); }
  double stride(double time) const override { return pair_.coarse->stride(time); }
  std::unique_ptr<Tile> start(const Random& random) const override { return std::make_unique<Twins>(pair_, random); }

 private:
  const StepPair& pair_;
};

}  // namespace

double bias_of_means(const StepPair& pair, const StateMoments& moments, View times, const EnsembleOptions& planned,
                     const Observer& observer) {
  const size_t count = moments.count();
  const Measurement with_gaps{
      2 * count, [&](const Snapshot& both, Span values) {
        const size_t half = values.size() / 2;
        for (const size_t k : {0, 1}) {
          const auto part = [&](View all) { return all.subspan(k * all.size() / 2, all.size() / 2); };
          moments.measure({part(both.state), part(both.alive), both.lanes, both.runs, both.time},
                          values.subspan(k * half, half));
        }
        add_scaled(values.last(half), -1, values.first(half));
      }};
  const EnsembleMeans means = ensemble_means(TwinProcess(pair), with_gaps, times, pilot_of(planned), observer);
  const size_t finite = std::ranges::count(means.diverged, 0);
  double worst = 0;
  for (size_t q = 0; q < count; ++q) {
    for (size_t j = 0; j < finite; ++j) {
      const double error = means.standard_error(j, q) * std::sqrt(1.0 * means.runs / planned.runs);
      worst = std::max(worst, in_errors(means.mean(j, count + q), means.standard_error(j, count + q),
                                        error + noiseless_share * moments.size(q)));
    }
  }
  return worst;
}

double bias_of_passages(const StepPair& pair, size_t dimension, const Condition& target, double max_steps,
                        const EnsembleOptions& planned, const Observer& observer) {
  const EnsembleOptions options = pilot_of(planned);
  const double long_step = StepPair::ratio * pair.step;
  const double long_steps = std::ceil(max_steps / StepPair::ratio);
  const Vector coarse = first_passages(*pair.coarse, dimension, target, long_step, long_steps, options, observer).times;
  const Vector fine =
      first_passages(*pair.fine, dimension, target, pair.step, StepPair::ratio * long_steps, options, observer).times;
  if (fine.size() + coarse.size() < 2 * options.runs) throw Interrupted();
  const double runs = options.runs;
  const auto mean_and_deviation = [&](Vector values) {
    const double mean = sum(values) / runs;
    for (double& value : values) value -= mean;
    return std::pair(mean, norm(values) / std::sqrt(runs - 1));
  };
  Vector sorted = fine;
  std::ranges::sort(sorted);
  double worst = 0;
  for (const size_t quarters : {1, 2, 3, 4}) {
    const double cut =
        long_step * std::min(std::ceil(sorted[quarters * sorted.size() / 4 - 1] / long_step), long_steps);
    Vector times(fine.size());
    Vector gaps(fine.size());
    for (size_t k = 0; k < times.size(); ++k) {
      times[k] = std::min(cut, fine[k] - pair.step / 2);
      gaps[k] = std::min(cut, coarse[k] - long_step / 2) - times[k];
    }
    const auto [mean, deviation] = mean_and_deviation(times);
    const auto [gap, gap_deviation] = mean_and_deviation(gaps);
    worst = std::max(worst, in_errors(gap, gap_deviation / std::sqrt(runs),
                                      deviation / std::sqrt(planned.runs) + 10 * noiseless_share * mean));
  }
  return worst;
}

}  // namespace sgdcast
