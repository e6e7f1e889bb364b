#include "advice/study.hpp"
#include "core/scalar_search.hpp"
#include "linear/curves.hpp"
#include "rule/shapes.hpp"

namespace sgdcast::advice {
namespace {

// One schedule with one parameter, a linear decay, is tuned anew for each alternative, so that they compare fairly.
class Yardstick {
 public:
  Yardstick(const Study& study, const LeastSquares& model) : observer_(study.observer("alternatives")) {
    problem_.noise = model.noise(study.effort.comparisons, 50 * study.request.steps);
    problem_.start = model.mode_start({Vector(model.dimension())}, *problem_.noise);
  }

  double excess_loss(double max_rate, double batch, double steps) {
    problem_.rule.batch = constant_schedule(batch);
    const auto final_loss = [&](double log_peak) {
      problem_.rule.rate = shaped_schedule(Shape::linear, std::exp(log_peak), steps, 1);
      const LinearCurve curve = exact_curve(problem_, {&steps, 1}, observer_);
      if (curve.empty()) throw Interrupted();
      return curve.back().excess_loss;
    };
    const double highest = std::log(max_rate / 2);
    return scan_minimum(final_loss, highest - std::log(steps + 10), highest, 6, 7).value;
  }

 private:
  Observer observer_;
  LinearProblem problem_;
};

}  // namespace

Group alternatives(const Study& study, double max_rate) {
  const AdviceRequest& request = study.request;
  Group group{.name = "alternatives", .attributes = {{"fidelity", fidelity_name(study.effort.comparisons)}}};
  Yardstick yardstick(study, *study.model());
  const double own_loss = yardstick.excess_loss(max_rate, request.batch_size, request.steps);

  const LeastSquares& other = request.raw ? *study.standardized : *study.raw;
  const double other_rate = stable_rate(other, study.effort.limits, request.batch_size);
  const double other_loss = Yardstick(study, other).excess_loss(other_rate, request.batch_size, request.steps);
  for (const bool raw : {true, false}) {
    const std::string name = raw ? "raw" : "standardized";
    group.set_scalar(name + "_max_rate", "largest stable rate on " + name + " features",
                     raw == request.raw ? max_rate : other_rate);
    group.set_scalar(name + "_excess_loss", "final excess loss of a tuned linear decay on " + name + " features",
                     raw == request.raw ? own_loss : other_loss);
  }

  const Vector batches{request.batch_size, 4 * request.batch_size, 16 * request.batch_size};
  Variable rates{"batch_max_rate", "largest stable rate", {"batch"}, {max_rate}};
  Variable by_updates{"excess_loss_same_updates", "final excess loss after as many updates", {"batch"}, {own_loss}};
  Variable by_rows{"excess_loss_same_rows", "final excess loss after drawing as many rows", {"batch"}, {own_loss}};
  for (const double batch : View(batches).subspan(1)) {
    const double rate = rates.values.emplace_back(stable_rate(*study.model(), study.effort.limits, batch));
    by_updates.values.push_back(yardstick.excess_loss(rate, batch, request.steps));
    by_rows.values.push_back(yardstick.excess_loss(rate, batch, std::ceil(request.steps * request.batch_size / batch)));
  }
  group.set_coordinate("batch", "batch size", batches);
  for (const Variable& variable : {rates, by_updates, by_rows}) group.set(variable);
  return group;
}

}  // namespace sgdcast::advice
