#include <fmt/format.h>

#include "linear/spectrum_noise.hpp"
#include "linear/stability.hpp"
#include "network/local.hpp"
#include "questions/linear.hpp"
#include "questions/simulation.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_stored_weights = 20'000'000;  // Over all runs.

const Network& network_of(const Setup& setup) { return *setup.model_as<Network>(); }

void simulate(const Task& task) {
  const Network& network = network_of(task.setup);
  const bool tests = !network.test().inputs.empty();
  const Measurement measurement{
      4, [&](const Snapshot& snapshot, Span values) {
        const Score training = network.score(network.training(), snapshot.state);
        const Score test = tests ? network.score(network.test(), snapshot.state) : Score();
        std::ranges::copy(std::array{training.loss, training.accuracy, test.loss, test.accuracy}, values.begin());
      }};
  std::vector<Quantity> quantities{{"loss", "training loss", {}, 0}};
  if (network.classifies()) quantities.push_back({"accuracy", "training accuracy", {}, 1});
  if (tests) quantities.push_back({"test_loss", "test loss", {}, 2});
  if (tests && network.classifies()) quantities.push_back({"test_accuracy", "test accuracy", {}, 3});

  Vector weights;
  Vector losses;
  simulate_descent(task, task.setup.rule, measurement, quantities, [&](Tile& tile, size_t /*runs*/) {
    const View state = tile.state();
    losses.push_back(all_finite(state) ? or_inf(network.score(network.training(), state).loss) : inf);
    if (weights.size() + state.size() <= max_stored_weights)
      std::ranges::transform(state, std::back_inserter(weights), or_inf);
  });
  Group& group = task.group;
  const double ordinary = network.score(network.training(), task.setup.start.at).loss +
                          network.score(network.training(), Vector(network.dimension())).loss;
  if (const double worst = max_abs(losses); worst > 1e8 * (1 + ordinary) && worst < inf)
    task.warn("unstable", "The loss explodes in some runs; lower rule.learning_rate.");
  group.set_index("run", "run", losses.size());
  group.set_index("kept_run", "run whose weights are kept", weights.size() / network.dimension());
  group.set_index("component", "weight", network.dimension());
  group.set({"final_loss", "training loss of each run at the last time", {"run"}, losses});
  group.set({"final_weights", "weights of each run at the last time", {"kept_run", "component"}, std::move(weights)});
}

double simulation_work(const Setup& setup) {
  const Network& network = network_of(setup);
  const double scoring =
      setup.question.times.size() * (network.rows() + network.test().inputs.rows) * network.sample_cost() / 2;
  return setup.settings.simulation.runs * scoring;
}

std::string simulation_obstacle(const Setup& setup) {
  if (setup.settings.simulation.runs > 100'000) return "it keeps each run's result, and so takes up to 100,000 runs";
  const std::string reason = descent_obstacle(setup);
  return reason.empty() ? work_obstacle(simulation_work(setup), "lower simulation.runs, or ask for fewer times")
                        : reason;
}

size_t training_passes(const Network& network) {
  return static_cast<size_t>(std::clamp(2e10 / (network.rows() * network.sample_cost()), 200.0, 20000.0));
}

template <bool Asymptotic>
void predict(const Task& task) {
  const Setup& setup = task.setup;
  const Network& network = network_of(setup);
  const LocalQuadratic local =
      local_quadratic(network, setup.rule, setup.start, training_passes(network), task.observer);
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
  const double real = network.score(network.training(), setup.start.at).loss - local.least_loss;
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
std::string prediction_obstacle(const Setup& setup) {
  const Network& network = network_of(setup);
  if (!setup.has_start) return "it expands about a trained minimum, so give the trained weights as start.at";
  if (network.dimension() > max_local_weights) return fmt::format("it takes up to {} weights", max_local_weights);
  if (std::string reason = Asymptotic ? annealing_obstacle(setup.rule) : ""; !reason.empty()) return reason;
  const std::string reason = recursion_obstacle(setup);
  return reason.empty() ? work_obstacle(2.0 * network.rows() * network.dimension() * network.sample_cost(),
                                        "use fewer rows or weights")
                        : reason;
}

void iterate_powers(const Task& task) {
  const Setup& setup = task.setup;
  Random random(setup.settings.simulation.seed, 0);
  const Vector weights = StartSampler(setup.start).draw(random, 1);
  const Curvature curvature = network_of(setup).measure_curvature(weights, random, task.observer);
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

std::string iteration_obstacle(const Setup& setup) {
  const Rule& rule = setup.rule;
  const bool is_plain = rule.is_constant() && rule.momentum_kind == Momentum::scalar &&
                        rule.order == RowOrder::random && !rule.conjugate_gradient && !rule.precondition &&
                        !rule.average_after;
  return is_plain ? ""
                  : "it describes a constant rate, scalar momentum and batch size on independent draws; for other "
                    "rules, ask for the curve";
}

}  // namespace

// Simulation comes first: the predictions hold only near a minimum.
std::vector<Method> network_methods() {
  return {
      {"curve", "simulation", model_is<Network>, simulation_obstacle, simulate},
      {"curve", "small_noise", model_is<Network>, prediction_obstacle<false>, predict<false>},
      {"curve", "asymptotic", model_is<Network>, prediction_obstacle<true>, predict<true>},
      {"stability", "power_iteration", model_is<Network>, iteration_obstacle, iterate_powers},
  };
}

}  // namespace sgdcast
