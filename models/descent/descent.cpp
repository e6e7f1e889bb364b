#include "descent/descent.hpp"

#include "core/aligned.hpp"
#include "descent/conjugate_gradient.hpp"
#include "descent/drift.hpp"
#include "descent/row_source.hpp"

namespace sgdcast {
namespace {

// step = keep step + change;  weights += step
SGDCAST_WIDE_KERNEL void take_step(View keep, View change, Span step, Span weights) {
  const size_t lanes = keep.size();
  if (lanes == 1) {
    for (size_t i = 0, end = step.size(); i < end; ++i) weights[i] += step[i] = keep[0] * step[i] + change[i];
    return;
  }
  for (size_t i = 0; i < step.size(); i += lanes) {
    for (size_t k = 0; k < lanes; ++k) weights[i + k] += step[i + k] = keep[k] * step[i + k] + change[i + k];
  }
}

class DescentTile final : public Tile {
 public:
  DescentTile(const LearningModel& model, const Rule& rule, const StartSampler& start, const Random& random)
      : rule_(rule),
        lanes_(model.lanes()),
        has_momentum_(rule.has_momentum()),
        random_(random),
        sampler_(model.sampler(rule)),
        rows_(model.rows(), lanes_, rule.order),
        weights_(aligned(start.draw(random_, lanes_))),
        step_(weights_.size()),
        change_(weights_.size()),
        rate_(lanes_),
        keep_(lanes_),
        curvature_(lanes_),
        zeros_(lanes_),
        since_(lanes_),
        updates_(256) {
    if (rule.average_after == 0) total_ = weights_;
    if (!rule.anneals_by_drift()) return;
    drift_.assign(lanes_, DriftSwitch(model.dimension(), *rule.anneal));
    gradient_.resize(weights_.size());
  }

  void advance(double from, double to) override {
    for (; time_ < to; from = time_) {
      const std::span updates(updates_.data(), static_cast<size_t>(std::min<double>(updates_.size(), to - from)));
      rule_.fill(from + 1, updates);
      for (const Update& update : updates) {
        ++time_;
        drift_.empty() ? scheduled_update(update) : drift_update(update);
        if (!total_.empty()) add_scaled(total_, 1, weights_);
        if (rule_.average_after == time_) total_ = weights_;
      }
    }
  }

  View state() override {
    if (total_.empty()) return weights_;
    change_ = total_;
    scale(change_, 1 / (time_ - *rule_.average_after + 1));
    return change_;
  }

  Vector records() const override {
    Vector records;
    for (const DriftSwitch& drift : drift_) records.push_back(drift.first_switch());
    for (const DriftSwitch& drift : drift_) records.push_back(drift.switches());
    return records;
  }

 private:
  static AlignedVector aligned(View values) { return {values.begin(), values.end()}; }

  static void set(Span coefficients, double value) {
    if (coefficients[0] != value) std::ranges::fill(coefficients, value);
  }

  void scheduled_update(const Update& update) {
    const double share = rule_.whole_batch ? 1 : 1 / update.batch;
    set(rate_, update.rate * share);
    set(keep_, update.momentum);
    set(curvature_, update.curvature * share);
    apply(update, has_momentum_ && !rule_.is_searching(time_));
  }

  void drift_update(const Update& base) {
    const double share = rule_.whole_batch ? 1 : 1 / base.batch;
    listens_ = std::ranges::any_of(drift_, &DriftSwitch::is_listening);
    bool carries_momentum = false;
    for (size_t lane = 0; lane < lanes_; ++lane) {
      const bool searching = drift_[lane].is_searching();
      if (!searching) ++since_[lane];
      const Update update = rule_.annealed(base, since_[lane]);
      const double carried = searching || was_searching_[lane] ? 0 : 1;
      was_searching_[lane] = searching;
      rate_[lane] = update.rate * share;
      keep_[lane] = carried * update.momentum;
      curvature_[lane] = carried * update.curvature * share;
      carries_momentum = carries_momentum || (has_momentum_ && !searching);
    }
    if (!listens_) return apply(base, carries_momentum);
    apply_apart(base, carries_momentum);
    for (size_t lane = 0; lane < lanes_; ++lane) {
      if (drift_[lane].is_listening()) drift_[lane].observe(time_, &gradient_[lane], lanes_);
    }
  }

  Move move_into(double* target, bool curved, const Update& update) {
    return {.weights = weights_.data(),
            .previous = step_.data(),
            .target = target,
            .rate = rate_.data(),
            .curvature = curved ? curvature_.data() : nullptr,
            .cap = rule_.cap ? update.base_rate : 0};
  }

  void apply(const Update& update, bool carries_momentum) {
    const bool optimal = carries_momentum && rule_.momentum_kind == Momentum::optimal;
    if (update.batch != 1 || rule_.precondition || optimal) return apply_apart(update, carries_momentum);
    Move move = move_into(weights_.data(), carries_momentum && rule_.momentum_kind == Momentum::adaptive, update);
    if (carries_momentum) {
      move.target = step_.data();
      move.keep = keep_.data();
      move.follower = weights_.data();
    }
    sampler_->move(move, random_, rows_.next(random_));
  }

  // The general update: sum the batch's moves in an array of their own, then step.
  void apply_apart(const Update& update, bool carries_momentum) {
    std::ranges::fill(change_, 0);
    const Move move = move_into(change_.data(), carries_momentum && rule_.momentum_kind == Momentum::adaptive, update);
    const bool splits = listens_ && move.curvature != nullptr;
    if (splits) std::ranges::fill(gradient_, 0);
    const auto sample = [&](const Move& each, Random& random, const size_t* rows) {
      rule_.whole_batch ? sampler_->mean_move(each) : sampler_->move(each, random, rows);
    };
    for (size_t k = 0, count = rule_.whole_batch ? 1 : static_cast<size_t>(update.batch); k < count; ++k) {
      const size_t* rows = rows_.next(random_);
      if (splits) {  // The drift needs the bare gradient of the same sample.
        Random rewound = random_;
        sample(move_into(gradient_.data(), false, update), rewound, rows);
      }
      sample(move, random_, rows);
    }
    if (listens_) unscale_gradient(splits ? gradient_ : change_, update);
    if (rule_.precondition) sampler_->precondition(weights_.data(), change_);
    if (carries_momentum && rule_.momentum_kind == Momentum::optimal) add_mean_curvature(update);
    if (carries_momentum) return take_step(keep_, change_, step_, weights_);
    add_scaled(weights_, 1, change_);
  }

  void unscale_gradient(View scaled, const Update& update) {
    for (size_t lane = 0; lane < lanes_; ++lane) {
      const double factor = rate_[lane] > 0 ? -1 / (rate_[lane] * (rule_.whole_batch ? 1 : update.batch)) : 0;
      for (size_t i = lane; i < scaled.size(); i += lanes_) gradient_[i] = factor * scaled[i];
    }
  }

  void add_mean_curvature(const Update& update) {
    if (!rule_.whole_batch) scale(curvature_, update.batch);
    Move move = move_into(change_.data(), true, update);
    move.rate = zeros_.data();
    sampler_->mean_move(move);
  }

  Rule rule_;  // A copy, so that no thread reads it next to what another writes.
  size_t lanes_;
  bool has_momentum_;
  bool listens_ = false;
  Random random_;
  std::unique_ptr<Sampler> sampler_;
  RowSource rows_;
  double time_ = 0;
  AlignedVector weights_, step_, change_, total_, gradient_;  // (component, lane)
  AlignedVector rate_, keep_, curvature_, zeros_, since_;     // (lane)
  std::array<bool, Random::lanes> was_searching_{};
  std::vector<Update> updates_;
  std::vector<DriftSwitch> drift_;
};

double update_cost(const LearningModel& model, const Rule& rule, double t) {
  const double whole = model.rows() > 0 ? model.rows() : 8;
  double samples = rule.whole_batch || rule.conjugate_gradient ? whole : rule.at(t).batch;
  if (rule.momentum_kind == Momentum::optimal) samples += whole;
  if (rule.precondition) samples += model.lanes() == 1 ? 50 * whole : model.dimension();
  return samples * model.sample_cost() * (rule.has_momentum() ? 2 : 1);
}

class Descent final : public StochasticProcess {
 public:
  Descent(std::shared_ptr<const LearningModel> model, Rule rule, const Start& start)
      : model_(std::move(model)), rule_(std::move(rule)), start_(start) {}

  size_t lanes() const override { return model_->lanes(); }

  double stride(double time) const override {
    return std::ceil(4e6 / (lanes() * update_cost(*model_, rule_, time + 1)));
  }

  std::unique_ptr<Tile> start(const Random& random) const override {
    return std::make_unique<DescentTile>(*model_, rule_, start_, random);
  }

 private:
  std::shared_ptr<const LearningModel> model_;
  Rule rule_;
  StartSampler start_;
};

}  // namespace

std::unique_ptr<StochasticProcess> descent_process(std::shared_ptr<const LearningModel> model, const Rule& rule,
                                                   const Start& start) {
  if (rule.conjugate_gradient) return conjugate_gradient_process(std::move(model), start);
  return std::make_unique<Descent>(std::move(model), rule, start);
}

double descent_cost(const LearningModel& model, const Rule& rule, double end) {
  return end == 0 ? 0 : end * (update_cost(model, rule, std::ceil(end / 2)) + update_cost(model, rule, end)) / 2;
}

}  // namespace sgdcast
