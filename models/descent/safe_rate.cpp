#include "descent/safe_rate.hpp"

#include "least_squares/data_noise.hpp"
#include "linear/linear_model.hpp"
#include "linear/stability.hpp"

namespace sgdcast {

double safe_rate(const LearningModel& model, const Rule& rule, const Start& start) {
  const SteadyRule steady = SteadyRule::of(rule);
  const auto* linear = dynamic_cast<const LinearModel*>(&model);
  double rate = inf;
  if (linear != nullptr && data_noise_cost(model.rows(), linear->eigenvalues().size(), 30) < 1e11) {
    rate = LinearStability(*linear->noise(Fidelity::exact, 30), steady).max_rate() / 2;
  }
  if (!rule.precondition) rate = std::min(rate, model.curvature(start).safe_rate(steady.batch, steady.momentum));
  if (!(rate > 0 && rate < inf))
    throw InputError("rule.learning_rate", "no stable rate can be found for this model and rule; give a number");
  return rate;
}

}  // namespace sgdcast
