#include "descent/descent.hpp"

#include "descent/conjugate_gradient.hpp"

namespace sgdcast {
namespace {

class DescentTile final : public Tile {
 public:
  DescentTile(const LearningModel& model, Rule rule, const ChainMaker& chain, const StartSampler& start,
              const Random& random)
      : rule_(std::move(rule)),
        random_(random),
        gradients_(model.gradients()),
        direction_(model, *gradients_, rule_.order, random_),
        chain_(chain ? chain({model.dimension(), model.lanes()}) : chain_of(rule_, {model.dimension(), model.lanes()})),
        is_rate_alone_(!chain && chain_.size() == 1) {
    if (rule_.is_constant()) look_ahead(1);
    const Vector drawn = start.draw(random_, model.lanes());
    weights_.assign(drawn.begin(), drawn.end());
    for (const auto& transform : chain_) transform->observe(0, weights_);
  }

  void advance(double /*from*/, double to) override {
    while (time_ < to) {
      const size_t count = ceil_size(std::min<double>(ahead, to - time_));
      if (!rule_.is_constant()) look_ahead(count);
      if (is_plain_ && gradients_->descend(random_, View(rates_).first(count), weights_)) {
        time_ += count;
        continue;
      }
      for (size_t k = 0; k < count; ++k) take(updates_[std::min(k, updates_.size() - 1)]);
    }
  }

  View state() override {
    View reported = weights_;
    for (const auto& transform : chain_) reported = transform->report(time_, reported);
    return reported;
  }

  Vector records() const override {
    Vector records;
    for (const auto& transform : chain_) transform->record(records);
    return records;
  }

 private:
  static constexpr size_t ahead = 256;  // Updates whose settings are worked out together.

  // The last of them stands for all that follow.
  void look_ahead(size_t count) {
    updates_.resize(count);
    rule_.fill(time_ + 1, updates_);
    is_plain_ = is_rate_alone_ && std::ranges::all_of(updates_, [](const Update& each) { return each.batch == 1; });
    if (!is_plain_) return;
    std::fill(std::ranges::transform(updates_, rates_.begin(), &Update::rate).out, rates_.end(), updates_.back().rate);
  }

  void take(const Update& update) {
    ++time_;
    if (is_rate_alone_ && update.batch == 1) return direction_.descend(weights_, -update.rate);
    Step step{time_, update, weights_, *gradients_, direction_, rule_.is_searching(time_)};
    direction_.begin(weights_, update.batch);
    for (const auto& transform : chain_) transform->apply(step);
    direction_.add_to({}, weights_);
    for (const auto& transform : chain_) transform->observe(time_, weights_);
  }

  Rule rule_;  // A copy, so that no thread reads it next to what another writes.
  Random random_;
  std::unique_ptr<Gradients> gradients_;
  Direction direction_;
  Chain chain_;
  bool is_rate_alone_;
  double time_ = 0;
  AlignedVector weights_;
  std::vector<Update> updates_;
  bool is_plain_ = false;  // Those updates are each a rate times the gradient of one sample.
  std::array<double, ahead> rates_{};
};

double update_cost(const LearningModel& model, const Rule& rule, double t) {
  const double whole = model.rows() > 0 ? model.rows() : 8;
  double samples = rule.whole_batch || rule.conjugate_gradient ? whole : rule.at(t).batch;
  if (rule.momentum_kind == Momentum::optimal) samples += whole;
  if (rule.precondition) samples += model.lanes() == 1 ? 50 * whole : model.dimension();
  return samples * model.sample_cost() * (rule.has_momentum() ? 2 : 1) +
         (rule.is_scaled() ? 20.0 * model.dimension() : 0);
}

class Descent final : public StochasticProcess {
 public:
  Descent(std::shared_ptr<const LearningModel> model, Rule rule, const Start& start, ChainMaker chain)
      : model_(std::move(model)), rule_(std::move(rule)), start_(start), chain_(std::move(chain)) {}

  size_t lanes() const override { return model_->lanes(); }

  double stride(double time) const override {
    return std::ceil(4e6 / (lanes() * update_cost(*model_, rule_, time + 1)));
  }

  std::unique_ptr<Tile> start(const Random& random) const override {
    return std::make_unique<DescentTile>(*model_, rule_, chain_, start_, random);
  }

 private:
  std::shared_ptr<const LearningModel> model_;
  Rule rule_;
  StartSampler start_;
  ChainMaker chain_;
};

}  // namespace

std::unique_ptr<StochasticProcess> descent_process(std::shared_ptr<const LearningModel> model, const Rule& rule,
                                                   const Start& start, ChainMaker chain) {
  if (rule.conjugate_gradient) return conjugate_gradient_process(std::move(model), start);
  return std::make_unique<Descent>(std::move(model), rule, start, std::move(chain));
}

double descent_cost(const LearningModel& model, const Rule& rule, double end) {
  return end == 0 ? 0 : end * (update_cost(model, rule, std::ceil(end / 2)) + update_cost(model, rule, end)) / 2;
}

}  // namespace sgdcast
