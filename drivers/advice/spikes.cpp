#include "advice/study.hpp"
#include "descent/descent.hpp"

namespace sgdcast::advice {
namespace {

// Watches the loss of each run at every update. The root of the excess loss is a norm, so it moves by at most
// sqrt(lambda_max / 2) times the distance travelled, and needs computing only when that could reach the threshold.
class SpikeWatch {
 public:
  SpikeWatch(const LeastSquares& model, size_t lanes)
      : model_(model),
        optimum_(model.optimum({Vector(model.dimension())})),
        threshold_(std::sqrt(spike_factor * starting_loss(model) - model.least_loss())),
        steepness_(std::sqrt(max_abs(model.eigenvalues()) / 2)),
        anchors_(model.dimension(), lanes),
        room_(lanes),
        travelled_(lanes) {}

  void look(View weights) {
    const size_t lanes = room_.size();
    std::ranges::fill(travelled_, 0);
    for (size_t i = 0; i < anchors_.rows; ++i) {
      for (size_t k = 0; k < lanes; ++k) travelled_[k] += square(weights[i * lanes + k] - anchors_(i, k));
    }
    for (size_t k = 0; k < lanes; ++k) {
      if (room_[k] >= 0 && !(travelled_[k] < square(room_[k]))) measure(weights, k);
    }
  }

  size_t spiked(size_t runs) const {
    return std::ranges::count_if(View(room_).first(runs), [](double room) { return room < 0; });
  }

 private:
  void measure(View weights, size_t lane) {
    Vector error(optimum_.size());
    for (size_t i = 0; i < error.size(); ++i) {
      anchors_(i, lane) = weights[i * room_.size() + lane];
      error[i] = anchors_(i, lane) - optimum_[i];
    }
    const Vector modes = model_.to_modes(error);
    double excess = 0;
    for (size_t i = 0; i < modes.size(); ++i) excess += model_.eigenvalues()[i] / 2 * square(modes[i]);
    room_[lane] = (threshold_ - std::sqrt(or_inf(excess))) / steepness_;
  }

  const LeastSquares& model_;
  Vector optimum_;
  double threshold_;
  double steepness_;
  Matrix anchors_;  ///< The weights at the last measurement, (component, lane).
  Vector room_;     ///< How far a run may go from there. Negative once it has spiked.
  Vector travelled_;
};

}  // namespace

double spike_chance(const Study& study, const Rule& rule) {
  const LeastSquares& model = *study.model();
  const auto process = descent_process(study.model(), rule, {Vector(model.dimension())});
  const auto steps = static_cast<size_t>(study.request.steps);
  const size_t stride = ceil_size(process->stride(0));
  std::vector<size_t> counts(study.effort.runs / process->lanes() + 1);
  size_t spiked = 0;
  const auto watch_tile = [&](std::unique_ptr<Tile> tile, size_t runs, size_t slot, const Checkpoint& checkpoint) {
    SpikeWatch watch(model, process->lanes());
    for (size_t t = 1; t <= steps; ++t) {
      tile->advance(t - 1, t);
      watch.look(tile->state());
      if (t % stride != 0) continue;
      if (!checkpoint(t / study.request.steps)) throw Interrupted();
      if (watch.spiked(runs) == runs) break;
    }
    counts[slot] = watch.spiked(runs);
  };
  const size_t runs =
      for_each_tile(*process, {.runs = study.effort.runs, .threads = study.options.threads}, counts.size(),
                    study.observer("spikes"), watch_tile, [&](size_t, size_t slot) { spiked += counts[slot]; });
  if (runs < study.effort.runs) throw Interrupted();
  return static_cast<double>(spiked) / runs;
}

Group spikes(const Study& study, double max_rate) {
  Vector rates;
  Vector chances;
  Vector errors;
  // This ends, since a small enough rate leaves the weights where they start.
  for (size_t k = 0; k == 0 || chances.front() > acceptable_spikes; ++k) {
    const double rate = rounded(max_rate * (k == 0 ? 0.9 : k == 1 ? 0.7 : std::pow(0.5, k - 1)));
    const double chance =
        spike_chance(study, {.rate = constant_schedule(rate), .batch = constant_schedule(study.request.batch_size)});
    rates.insert(rates.begin(), rate);
    chances.insert(chances.begin(), chance);
    errors.insert(errors.begin(), std::sqrt(chance * (1 - chance) / study.effort.runs));
  }
  Group group{"spikes"};
  group.set_scalar("safe_rate", "highest rate tried at which spikes are rare", rates.front());
  group.set_scalar("runs", "runs", study.effort.runs);
  group.set_coordinate("rate", "constant learning rate", rates);
  group.set({"spike_chance", "chance of a loss spike", {"rate"}, chances});
  group.set({"spike_chance_stderr", "standard error of the chance of a loss spike", {"rate"}, errors});
  return group;
}

}  // namespace sgdcast::advice
