// What can be said of a large model from its curvature near one point.
#include <fmt/format.h>

#include "linear/spectrum_noise.hpp"
#include "network/local.hpp"
#include "questions/linear.hpp"

namespace sgdcast {
namespace {

template <bool Asymptotic>
void predict(const Task& task) {
  const Setup& setup = task.setup;
  const auto view = task.view(setup.model.local_quadratic, task.context());
  const LocalQuadratic& local = *view;
  const Closure closure = setup.settings.poisson_timing ? Closure::second_moment : Closure::variance;
  const LinearCurve curve =
      Asymptotic ? asymptotic_curve(local.problem, setup.question.times, task.observer)
                 : integrated_curve(local.problem, closure, setup.question.times, setup.settings.ode, task.observer);
  Variable excess{"excess_loss", "excess loss over the local minimum", {"t"}};
  Variable loss{"loss", "training loss", {"t"}};
  for (const LinearMeasures& measures : curve) {
    excess.values.push_back(measures.excess_loss);
    loss.values.push_back(local.least_loss + measures.excess_loss);
  }
  Group& group = task.group;
  task.set_times(curve.size());
  task.set_rates(setup.rule);
  group.set(loss);
  group.set(excess);
  group.set_scalar("least_loss", "loss at the local minimum", local.least_loss);
  group.set_scalar("largest_eigenvalue", "largest eigenvalue of the Gauss-Newton matrix there", local.eigenvalues[0]);
  group.attributes["note"] = "a local approximation, about the minimum that descent from the start reaches.";

  const Rule& rule = setup.rule;
  if (rule.has_constant_schedules()) {
    const LinearStability stability(*local.problem.noise, SteadyRule::of(rule));
    if (rule.anneal) {
      const AnnealingRegime regime = stability.annealing_regime(rule.rate->at(1));
      group.set_scalar("critical_rate", "rate below which the flattest direction decays slower than 1/t",
                       regime.critical_rate);
      group.set_scalar("decay_exponent", "exponent of its late decay", regime.decay_exponent);
    } else if (const double limit =
                   LinearStability(*spectrum_noise(local.eigenvalues, 0), SteadyRule::of(rule)).max_rate();
               rule.rate->at(1) >= limit) {
      task.warn("unstable",
                fmt::format("The rate is above {:.4g}, the mean-square limit for Gaussian inputs with this curvature, "
                            "and this prediction "
                            "ignores the noise that causes it; lower rule.learning_rate, or check by simulation.",
                            limit));
    }
  }
  double modelled = 0;
  for (size_t i = 0; i < local.eigenvalues.size(); ++i)
    modelled += local.eigenvalues[i] * square(local.problem.start.mean[i]) / 2;
  const double real = setup.model.learner->loss(setup.start.at) - local.least_loss;
  if (std::abs(modelled - real) > std::min(modelled, real) + 0.1 * excess.values.back() + 1e-9 * local.least_loss) {
    task.warn("not_converged", fmt::format("The start lies {:.3g} above the minimum in loss, but {:.3g} by the local "
                                           "quadratic, so it is too far from it; "
                                           "start from weights trained for longer, or simulate.",
                                           real, modelled));
  }
  if (local.residual_gain > 0.1 * excess.values.back() + 1e-9 * local.least_loss) {
    task.warn("not_converged",
              "Descent from the start did not reach a minimum, so the local prediction is rough; start from weights "
              "trained for longer.");
  }
}

template <bool Asymptotic>
Method prediction_row(std::string_view name) {
  const auto obstacle = [](const Setup& setup) -> std::string {
    if (!setup.has_start) return "it expands about a trained minimum, so give the trained weights as start.at";
    const std::string reason = setup.model.local_quadratic.obstacle(setup.context());
    return reason.empty() && Asymptotic ? annealing_obstacle(setup) : reason;
  };
  return {.question = &curve_question,
          .name = name,
          .needs = {Need::local_quadratic},
          .takes = Asymptotic ? asymptotic_features : recursion_features,
          .why = Asymptotic ? no_asymptotics : no_recursion,
          .reads = {read_small_noise},
          .solve = predict<Asymptotic>,
          .cost =
              [](const Setup& setup) {
                return Cost{setup.model.local_quadratic.work(setup.context()), "use fewer rows or weights"};
              },
          .obstacle = obstacle};
}

void iterate_powers(const Task& task) {
  const Setup& setup = task.setup;
  Random random(setup.settings.simulation.seed, 0);
  const Vector weights = StartSampler(setup.start).draw(random, 1);
  const Curvature curvature = setup.model.curvature(weights, random, task.observer);
  Group& group = task.group;
  group.set_scalar("largest_eigenvalue", "largest eigenvalue of the Gauss-Newton matrix",
                   or_inf(curvature.largest_eigenvalue));
  group.set_scalar("trace", "trace of the Gauss-Newton matrix", or_inf(curvature.trace));
  group.set_scalar("largest_sample", "largest trace for one row", curvature.largest_sample);
  if (!std::isfinite(curvature.trace)) return;
  const SteadyRule rule = SteadyRule::of(setup.rule);
  const double ceiling = 2 * (1 + rule.momentum) / curvature.largest_eigenvalue;
  group.set_scalar("max_rate_mean", "largest rate that is stable in the mean, near the start", ceiling);
  group.set_scalar("safe_rate", "rate that \"auto\" would choose from these",
                   curvature.safe_rate(rule.batch, rule.momentum));
  if (setup.has_rate && setup.rule.rate->at(1) >= ceiling)
    task.warn("unstable",
              fmt::format("The rate is above {:.6g}, the limit for the mean near the start; lower rule.learning_rate.",
                          ceiling));
}

}  // namespace

// They stand after the simulation, since they hold only near a minimum.
std::vector<Method> local_methods() {
  return {
      prediction_row<false>("small_noise"),
      prediction_row<true>("asymptotic"),
      {.question = &stability_question,
       .name = "power_iteration",
       .needs = {Need::curvature},
       .takes = {Feature::momentum, Feature::batches, Feature::whole_batch},
       .why = "for such a rule, ask for the curve",
       .reads = {read_seed},
       .solve = iterate_powers},
  };
}

}  // namespace sgdcast
