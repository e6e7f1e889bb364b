// The expansions about the deterministic path: small_noise for small models, and perturbation.
#include <fmt/format.h>

#include "questions/grid.hpp"
#include "questions/infinite_moments.hpp"
#include "refine/gaussians.hpp"
#include "update/jump_moments.hpp"

namespace sgdcast {
namespace {

// The state is the weights, and with momentum also the last step.
struct SmallNoise {
  Lineariser at;
  Gaussian start;
  std::shared_ptr<const DriftDiffusion> view;
  bool is_rough = false;

  explicit SmallNoise(const Setup& setup) {
    const auto offered =
        diffusion_view(setup, setup.settings.poisson_timing ? DiffusionForm::second_moment : DiffusionForm::variance);
    at = offered->linearise;
    view = offered->equation;
    is_rough = offered->is_rough;
    start = resized({setup.start.at, setup.start.full_covariance()},
                    view->dimension() * (setup.rule.has_momentum() ? 2 : 1));
  }

  static Gaussian resized(const Gaussian& from, size_t size) {
    Gaussian to{from.mean, Matrix(size, size)};
    to.mean.resize(size);
    const size_t shared = std::min(size, from.mean.size());
    for (size_t i = 0; i < shared; ++i)
      std::ranges::copy(from.covariance.row(i).first(shared), to.covariance.row(i).begin());
    return to;
  }
};

void check_minimum(const SmallNoise& system, const Gaussian& settled, const Task& task) {
  const Linearisation local = system.at(0, settled.mean);
  for (size_t i = 0; i < system.view->dimension(); ++i) {
    const double deviation = std::sqrt(std::abs(settled.covariance(i, i)));
    Vector moved = settled.mean;
    moved[i] += deviation;
    if (deviation > 1e-9 * std::abs(moved[i]) &&
        max_abs(system.at(0, moved).drift) > 30 * deviation * max_abs(local.jacobian.values)) {
      throw InputError("question.methods", fmt::format("{} needs a minimum that is quadratic over the width of the "
                                                       "noise, and this one is too flat; use exact or fokker_planck",
                                                       task.group.name));
    }
  }
  const auto overshoots = [](std::complex<double> value) { return std::abs(1.0 + value) >= 1; };
  if (task.setup.model.counts_updates() && std::ranges::any_of(eigenvalues(local.jacobian), overshoots)) {
    task.warn("unstable",
              "At this rate each update overshoots the minimum, so the expansions about it do not hold; lower "
              "rule.learning_rate.");
  }
}

Gaussian settle(const SmallNoise& system, const Task& task) {
  check_finite_variance(task);
  // A start on a point of symmetry would rest on a maximum.
  for (const double nudge : {0.0, 1e-3}) {
    Vector start = system.start.mean;
    for (size_t i = 0; i < system.view->dimension(); ++i) start[i] += nudge * (1 + std::abs(start[i])) / (i + 1);
    if (const auto settled = gaussian_equilibrium(system.at, start, task.observer)) {
      check_minimum(system, *settled, task);
      return SmallNoise::resized(*settled, system.view->dimension());
    }
  }
  throw InputError("start.at",
                   fmt::format("{} expands about a minimum, and the drift leads from the start to none; start near one",
                               task.group.name));
}

std::vector<Gaussian> follow(const SmallNoise& system, const Task& task) {
  const Setup& setup = task.setup;
  const Vector& times = setup.question.times;
  if (times.empty()) return {settle(system, task)};
  OdeOptions options = setup.settings.ode;
  if (system.is_rough) options.relative = std::max(options.relative, 1e-5);
  // Annealing starts from a previous step of zero, so the step stands still during the search.
  const size_t d = system.view->dimension();
  const Lineariser at = [&](double time, View state) {
    Linearisation local = system.at(time, state);
    for (size_t k = 0; setup.rule.anneal && time < setup.rule.anneal->after && k < local.noise.values.size(); ++k) {
      if (k / state.size() >= d) local.drift[k / state.size()] = 0;
      if (k / state.size() >= d || k % state.size() >= d) local.jacobian.values[k] = local.noise.values[k] = 0;
    }
    return local;
  };
  std::vector<Gaussian> path =
      gaussian_path(at, system.start, times, system.view->breakpoints(0, times.back()), options, task.observer);
  for (Gaussian& gaussian : path) gaussian = SmallNoise::resized(gaussian, d);
  return path;
}

std::vector<Gaussian> follow_and_warn(const Task& task) {
  std::vector<Gaussian> path = follow(SmallNoise(task.setup), task);
  if (!all_finite(path.back().mean))
    task.warn("unstable", "The mean path of small_noise leaves every bound; lower the rate, or move the start.");
  return path;
}

void solve_gaussian_curve(const Task& task) {
  store_solution(task, moments_of(follow_and_warn(task)));
  if (task.setup.model.counts_updates()) task.set_rates(task.setup.rule);
}

void solve_gaussian_density(const Task& task) {
  const Setup& setup = task.setup;
  store_solution(task,
                 draw_gaussians(follow_and_warn(task), density_problem(setup), setup.settings.grid, task.observer));
}

void solve_perturbation(const Task& task) {
  const Setup& setup = task.setup;
  const double centre = settle(SmallNoise(setup), task).mean[0];
  const std::optional<size_t> order = setup.settings.perturbation_order;
  const Matrix taylor = jump_moment_series(*setup.model.update.make(setup.context()), centre, hermite_degree(order));
  if (!all_finite(taylor.values) || !(taylor(2, 0) > 1e-24 * square(taylor(1, 1) * centre))) {
    throw InputError(
        "question.methods",
        "perturbation needs an update that is smooth and noisy at the minimum; use exact or fokker_planck");
  }
  store_solution(task, sum_hermite_series(taylor, setup.rule.at(1).rate, centre, order, density_problem(setup),
                                          setup.settings.grid, task.observer));
}

std::string wall_obstacle(const Setup& setup) {
  return setup.settings.grid.walls.empty() ? "" : "a Gaussian knows nothing of walls";
}

std::string gaussian_density_obstacle(const Setup& setup) {
  const std::string reason = state_obstacle(setup);
  return reason.empty() ? wall_obstacle(setup) : reason;
}

std::string perturbation_obstacle(const Setup& setup) {
  if (setup.model.dimension > 1) return "it serves one dimension";
  if (!setup.settings.grid.walls.empty()) return "it knows nothing of walls";
  const SampledUpdate update = *setup.model.update.make(setup.context());
  if (update.direction[0].degree(0) == Formula::rough && !std::ranges::all_of(update.laws, &Law::is_discrete))
    return "it needs an update that is smooth in the weight";
  return state_obstacle(setup);
}

}  // namespace

std::vector<Method> expansion_methods() {
  const Method curve{.question = &curve_question,
                     .name = "small_noise",
                     .needs = {Need::diffusion},
                     .takes = scheduled_features | batch_features |
                              Features{Feature::annealing, Feature::momentum, Feature::ramp, Feature::timed_model},
                     .why = "here it takes rates, scalar momentum and batches of independent draws",
                     .reads = {read_small_noise},
                     .solve = solve_gaussian_curve,
                     .obstacle = wall_obstacle};
  Method density = curve;
  density.reads.push_back(read_grid);
  density.solve = solve_gaussian_density;
  density.obstacle = gaussian_density_obstacle;
  return {
      curve,
      asked(density_question, density),
      asked(equilibrium_question, density),
      asked(equilibrium_question, {.name = "perturbation",
                                   .needs = {Need::update},
                                   .reads = {read_grid, read_perturbation},
                                   .solve = solve_perturbation,
                                   .obstacle = perturbation_obstacle}),
  };
}

}  // namespace sgdcast
