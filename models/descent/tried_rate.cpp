#include <utility>

#include "descent/curvature.hpp"
#include "descent/descent.hpp"

namespace sgdcast {
namespace {

constexpr double margin_used = 1.5;  // Of the safe rate's factor of two.
constexpr double rung = 4;

// The rate times the secant curvature along a step, on the samples that made it. Above 2 a step climbs the far side of
// a valley, which the curvature at its two ends need not show.
double overshoot(const LearningModel& model, View state, double rate, double batch, Random& random) {
  constexpr double samples = 64;
  const size_t lanes = model.lanes();
  const View weights = state.first(model.dimension() * lanes);
  const size_t size = ceil_size(std::min(batch, samples));
  const auto gradients = model.gradients();
  const Vector share(lanes, 1.0 / size);
  const auto gradient_at = [&](View place, Random& draws) {
    Vector mean(place.size());
    std::vector<size_t> rows(lanes);
    for (size_t k = 0; k < size; ++k) {
      if (model.rows() > 0) std::ranges::generate(rows, [&] { return draws.below(model.rows()); });
      gradients->draw(draws, model.rows() > 0 ? rows.data() : nullptr);
      gradients->accumulate(place, {.gradient = share}, mean);
    }
    return mean;
  };
  double lost = 0;
  double whole = 0;
  for (size_t step = 0; step < ceil_size(samples / (lanes * size)); ++step) {
    Random again = random;
    const Vector before = gradient_at(weights, random);
    Vector moved(weights.begin(), weights.end());
    add_scaled(moved, -rate, before);
    whole += dot(before, before);
    lost += dot(before, before) - dot(before, gradient_at(moved, again));
  }
  return whole > 0 ? lost / whole : 0;
}

struct Trial {
  double allowed = inf;  ///< The least safe rate where the runs went; 0 if one fails.
  double overshoot = 0;
  double loss = 0;  ///< The worst at their ends.

  bool passes(double rate) const { return rate <= margin_used * allowed && overshoot <= margin_used; }
};

class Trials {
 public:
  Trials(std::shared_ptr<const LearningModel> model, Rule rule, const Start& start, double end,
         const CurvatureAt& curvature)
      : model_(std::move(model)), rule_(std::move(rule)), start_(start), curvature_(curvature) {
    constexpr double work = 1e9;
    constexpr double untimed_updates = 2000;
    const double wanted = end > 0 ? end : untimed_updates;
    const double cost = descent_cost(*model_, rule_, wanted);
    tiles_ = model_->lanes() == 1 ? static_cast<size_t>(std::clamp(work / cost, 2.0, 8.0)) : 1;
    horizon_ = std::ceil(wanted * std::min(1.0, work / (tiles_ * model_->lanes() * cost)));
    rule_.average_after.reset();
  }

  /// Without `watches`, only the loss is found.
  Trial run(double rate, bool watches) {
    rule_.rate = constant_schedule(rate);
    const size_t lanes = model_->lanes();
    const auto process = descent_process(model_, rule_, start_);
    Trial trial;
    for (size_t k = 0; k < tiles_; ++k) {
      const auto tile = process->start(Random(1, k));
      const auto run = [&](size_t lane) { return Snapshot{tile->state(), {}, lanes}.lane(lane); };
      for (double t = 0; t < horizon_;) {
        const double from = std::exchange(t, std::min(horizon_, 2 * t + 1));
        tile->advance(from, t);
        if (!all_finite(tile->state())) return {0, 0, inf};
        if (!watches || k >= 2) continue;
        for (size_t lane = 0; lane < lanes; lane += 8)
          trial.allowed = std::min(trial.allowed, curvature_(run(lane), random_, Care::rough).safe_rate(rule_));
        if (rate > rung * trial.allowed) return trial;
        const double batch = rule_.whole_batch ? inf : rule_.batch->at(1);
        trial.overshoot = std::max(trial.overshoot, overshoot(*model_, tile->state(), rate, batch, random_));
      }
      if (model_->has_loss()) trial.loss = std::max(trial.loss, model_->loss(run(0)));
    }
    return trial;
  }

 private:
  std::shared_ptr<const LearningModel> model_;
  Rule rule_;
  const Start& start_;
  const CurvatureAt& curvature_;
  size_t tiles_;
  double horizon_;
  Random random_{0, 1};
};

// A rate can be stable and still ruin the model, as when it switches units off for good. Noise alone costs a safe rate
// at most twice the loss. The descent ends where lower rates are plainly too slow.
double sparing_rate(Trials& trials, double rate, double loss) {
  constexpr double far_worse = 3;
  constexpr int most_rungs = 5;
  Vector losses{loss};
  double least = loss;
  for (int k = 1; k <= most_rungs && least > 0 && losses.back() <= far_worse * least; ++k)
    least = std::min(least, losses.emplace_back(trials.run(rate / std::pow(rung, k), false).loss));
  if (!(least > 0)) return rate;
  const auto first = std::ranges::find_if(losses, [&](double each) { return each <= far_worse * least; });
  return rate / std::pow(rung, first - losses.begin());
}

}  // namespace

double tried_rate(const std::shared_ptr<const LearningModel>& model, const Rule& rule, const Start& start, double end,
                  const CurvatureAt& curvature) {
  if (rule.precondition) return 0;
  Random random(0, 0);
  const StartSampler starts(start);
  double rate = inf;
  for (int draw = 0; draw < (start.is_point() ? 1 : 2); ++draw)
    rate = std::min(rate, curvature(starts.draw(random, 1), random, Care::full).safe_rate(rule));
  const bool is_flat = rate == inf;
  if (is_flat) rate = 1;
  Trials trials(model, rule, start, end, curvature);
  for (int attempt = 0; attempt < 60 && rate > 0; ++attempt) {
    const Trial trial = trials.run(rate, true);
    if (trial.allowed == inf && is_flat) return 0;
    if (trial.passes(rate)) return sparing_rate(trials, rate, trial.loss);
    rate = std::max(std::min(trial.allowed, rate / margin_used), rate / rung);
  }
  return 0;
}

}  // namespace sgdcast
