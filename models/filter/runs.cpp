#include "filter/bank.hpp"

namespace sgdcast::filter {
namespace {

class Runs final : public StochasticProcess {
 public:
  Runs(const Model& model, const Context& context)
      : model_(model),
        rule_(context.rule),
        start_(context.start.at),
        times_(context.times),
        window_(context.window),
        adaptation_(Adaptation::of(rule_)) {}

  size_t lanes() const override { return Bank::lanes_for(model_, adaptation_); }
  double stride(double /*time*/) const override {
    return 2 * std::ceil(5e6 / (lanes() * Bank::work(model_, adaptation_)));
  }
  std::unique_ptr<Tile> start(const Random& random) const override { return std::make_unique<Filters>(*this, random); }

 private:
  class Filters final : public Tile {
   public:
    Filters(const Runs& runs, const Random& random)
        : model_(runs.model_),
          bank_(model_, runs.adaptation_, runs.lanes(), runs.start_, random),
          rates_(runs.rule_, runs.times_.back()),
          windows_(runs.times_, runs.window_, runs.lanes()),
          sums_(runs.lanes()) {}

    void advance(double from, double to) override {
      for (time_ = from; time_ < to;) {
        const View rates = rates_.after(time_, static_cast<size_t>(std::min(to, windows_.next_cut(time_)) - time_));
        std::ranges::fill(sums_, 0);
        bank_.run(rates, sums_);
        windows_.add(time_, sums_);
        time_ += rates.size();
      }
    }

    View state() override {
      const Vector excess = windows_.mean(time_, bank_.next_squares());
      state_ = excess;
      if (!model_.desired) {
        const double size = dot(model_.system, model_.system);
        for (const double value : excess) state_.push_back(value + model_.noise_variance());
        for (const double value : bank_.deviations()) state_.push_back(value / size);
      }
      append(state_, bank_.weights());
      return state_;
    }

   private:
    const Model& model_;
    Bank bank_;
    Rates rates_;
    Windows windows_;
    Vector sums_, state_;
    double time_ = 0;
  };

  const Model& model_;
  const Rule& rule_;
  View start_, times_;
  double window_;
  Adaptation adaptation_;
};

}  // namespace

std::shared_ptr<const StochasticProcess> real_runs(const Model& model, const Context& context) {
  return std::make_shared<Runs>(model, context);
}

}  // namespace sgdcast::filter
