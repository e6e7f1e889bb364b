#include "descent/conjugate_gradient.hpp"

namespace sgdcast {
namespace {

class Search final : public Tile {
 public:
  Search(const LearningModel& model, Vector start) : method_(model, std::move(start)) {}

  void advance(double from, double to) override {
    for (auto passes = static_cast<size_t>(to - from); passes > 0 && !method_.has_stalled(); --passes) method_.pass();
  }
  View state() override { return method_.best(); }

 private:
  ConjugateGradient method_;
};

class Process final : public StochasticProcess {
 public:
  Process(std::shared_ptr<const LearningModel> model, const Start& start) : model_(std::move(model)), start_(start) {}

  size_t lanes() const override { return 1; }
  double stride(double /*time*/) const override {
    return std::ceil(4e6 / (std::max<size_t>(model_->rows(), 1) * model_->sample_cost()));
  }

  std::unique_ptr<Tile> start(const Random& random) const override {
    Random own = random;
    return std::make_unique<Search>(*model_, start_.draw(own, 1));
  }

 private:
  std::shared_ptr<const LearningModel> model_;
  StartSampler start_;
};

}  // namespace

ConjugateGradient::ConjugateGradient(const LearningModel& model, Vector start)
    : model_(model), gradients_(model.gradients()), direction_(start.size()) {
  base_ = trial_ = best_ = {std::move(start), direction_};
}

void ConjugateGradient::pass() {
  trial_.at = base_.at;
  add_scaled(trial_.at, step_, direction_);
  trial_.loss = or_inf(model_.loss(trial_.at));
  gradients_->mean_gradient(trial_.at, trial_.gradient);
  if (trial_.loss <= best_.loss) best_ = trial_;
  if (step_ == 0) return turn();

  const Probe probe{step_, trial_.loss, dot(trial_.gradient, direction_)};
  const bool descends = probe.loss <= origin_.loss + 1e-4 * step_ * origin_.slope + 1e-15 * std::abs(origin_.loss);
  // The first probe is a guess. Going on to the zero of the slope makes the search exact on a quadratic.
  const double flatness = ++probes_ == 1 ? 1e-3 : 0.1;
  if (descends && std::abs(probe.slope) <= flatness * std::abs(origin_.slope)) return turn();
  if (probes_ >= 20) {
    trial_ = best_;
    std::ranges::fill(direction_, 0);
    return turn();
  }
  const Probe before = low_;
  (descends && probe.slope < 0 ? low_ : high_) = probe;
  if (high_.step > 0) {
    step_ = next_step();
  } else {
    const double zero = probe.slope > before.slope
                            ? probe.step - probe.slope * (probe.step - before.step) / (probe.slope - before.slope)
                            : inf;
    step_ = std::min(zero, (probes_ == 1 ? 1e3 : 10) * probe.step);
  }
}

double ConjugateGradient::next_step() const {
  const double width = high_.step - low_.step;
  const double share = high_.slope > 0 && high_.loss < inf ? low_.slope / (low_.slope - high_.slope) : 0.2;
  const double margin = probes_ == 1 ? 1e-6 : 0.1;
  return low_.step + width * (share > margin ? std::min(share, 1 - margin) : margin);
}

void ConjugateGradient::turn() {
  stalls_ = trial_.loss < base_.loss ? 0 : stalls_ + 1;
  const double size = dot(trial_.gradient, trial_.gradient);
  const double carried =
      step_ == 0 ? 0
                 : std::max(0.0, (size - dot(trial_.gradient, base_.gradient)) / dot(base_.gradient, base_.gradient));
  scale(direction_, carried);
  add_scaled(direction_, -1, trial_.gradient);
  if (!(dot(direction_, trial_.gradient) < -1e-3 * size)) {
    direction_ = trial_.gradient;
    scale(direction_, -1);
  }
  const double slope = dot(direction_, trial_.gradient);
  if (!(slope < 0 && trial_.loss < inf)) stalls_ = 2;
  step_ = step_ == 0 ? 1 / (1 + std::sqrt(size)) : step_ * std::min(origin_.slope / slope, 10.0);
  base_ = trial_;
  origin_ = low_ = {0, base_.loss, slope};
  high_ = {};
  probes_ = 0;
}

std::unique_ptr<StochasticProcess> conjugate_gradient_process(std::shared_ptr<const LearningModel> model,
                                                              const Start& start) {
  return std::make_unique<Process>(std::move(model), start);
}

}  // namespace sgdcast
