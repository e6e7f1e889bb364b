// The expansions about the deterministic path: small_noise for small models, and perturbation.
#include <fmt/format.h>

#include "diffusion/diffusion.hpp"
#include "grid/refine_density.hpp"
#include "grid/start.hpp"
#include "hermite/series.hpp"
#include "questions/grid.hpp"
#include "update/jump_moments.hpp"

namespace sgdcast {
namespace {

constexpr size_t orders_surveyed = 7;

// The state is the weights, and with momentum also the last step.
struct SmallNoise {
  Lineariser at;
  Gaussian start;
  std::shared_ptr<const DriftDiffusion> view;
  bool is_rough = false;

  explicit SmallNoise(const Setup& setup)
      : view(diffusion_view(setup,
                            setup.settings.poisson_timing ? DiffusionForm::second_moment : DiffusionForm::variance)) {
    if (const auto* update = dynamic_cast<const UpdateDiffusion*>(view.get())) {
      at = [update](double time, View state) { return update->linearise(time, state); };
      is_rough = update->is_rough();
    } else {
      at = [typed = setup.model_as<FormulaDiffusion>()](double time, View state) {
        return typed->linearise(time, state);
      };
    }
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
  if (task.setup.counts_updates && std::ranges::any_of(eigenvalues(local.jacobian), overshoots)) {
    task.warn("unstable",
              "At this rate each update overshoots the minimum, so the expansions about it do not hold; lower "
              "rule.learning_rate.");
  }
}

Gaussian settle(const SmallNoise& system, const Task& task) {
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

void store_path(const Task& task, const std::vector<Gaussian>& path) {
  Vector means;
  Vector covariances;
  for (const Gaussian& gaussian : path) {
    append(means, gaussian.mean);
    append(covariances, gaussian.covariance.values);
  }
  const bool timed = !task.setup.question.times.empty();
  if (timed) task.set_times(path.size());
  set_mean_and_covariance(task.group, path[0].mean.size(), timed, means, covariances);
  if (!all_finite(means))
    task.warn("unstable", "The mean path of small_noise leaves every bound; lower the rate, or move the start.");
}

Box box_around(const std::vector<Gaussian>& path, double deviations) {
  Box box(path[0].mean.size(), {inf, -inf});
  for (const Gaussian& gaussian : path) {
    for (size_t i = 0; i < box.size(); ++i) {
      const double reach = std::max(deviations * std::sqrt(std::abs(gaussian.covariance(i, i))),
                                    1e-6 * std::abs(gaussian.mean[i]) + 1e-30);
      box[i] = {std::min(box[i][0], gaussian.mean[i] - reach), std::max(box[i][1], gaussian.mean[i] + reach)};
    }
  }
  return box;
}

void solve_small_noise(const Task& task) {
  const Setup& setup = task.setup;
  const std::vector<Gaussian> path = follow(SmallNoise(setup), task);
  if (setup.question.kind != "curve" && all_finite(path.back().mean)) {
    const auto draw = [&](Frames& frames, double /*time_tolerance*/, Effort& effort) {
      for (const Gaussian& gaussian : path) {
        effort.spend(100.0 * frames.grid().size() + 1e3 * std::pow(40, gaussian.mean.size() - 1));
        frames.record(gaussian_masses(frames.grid(), gaussian.mean, gaussian.covariance.values, 2));
      }
    };
    adopt(task, refine_density({"small_noise", {{draw, 4.5}}, [&] { return box_around(path, 6); }, true, false},
                               density_problem(setup), setup.settings.grid, task.observer));
  }
  if (task.group.find("moment") != nullptr) {
    const Law law = Law::normal(path[0].mean[0], std::sqrt(path[0].covariance(0, 0)));
    Vector moments;
    for (size_t power = 1; power <= highest_moment; ++power) moments.push_back(law.moment(static_cast<int>(power)));
    set_moments(task.group, moments, std::nullopt);
  }
  store_path(task, path);
  if (setup.question.kind == "curve" && setup.counts_updates) task.set_rates(setup.rule);
}

void solve_perturbation(const Task& task) {
  const Setup& setup = task.setup;
  const Gaussian minimum = settle(SmallNoise(setup), task);
  const double centre = minimum.mean[0];
  const size_t surveyed = std::max(orders_surveyed, setup.settings.perturbation_order.value_or(0));
  const Matrix taylor = jump_moment_series(setup.model_as<LearningModel>()->sampled_update(), centre, 2 * surveyed + 2);
  if (!all_finite(taylor.values) || !(taylor(2, 0) > 1e-24 * square(taylor(1, 1) * centre))) {
    throw InputError(
        "question.methods",
        "perturbation needs an update that is smooth and noisy at the minimum; use exact or fokker_planck");
  }
  const HermiteSeries series(taylor, setup.rule.at(1).rate, surveyed);
  const size_t order = setup.settings.perturbation_order.value_or(series.suggested_order());

  const auto draw = [&](Frames& frames, double /*time_tolerance*/, Effort& effort) {
    const Axis& axis = frames.grid().axes[0];
    effort.spend(axis.cells * (200 + 60.0 * order));
    Vector v = axis.nodes();
    for (double& point : v) point -= centre;
    Vector masses = series.density(v, order);
    scale(masses, axis.step());
    frames.record(masses);
  };
  const auto scout = [&] { return box_around({minimum}, 7 + 2 * std::sqrt(order)); };
  adopt(task, refine_density({"perturbation", {{draw, 4.5}}, scout, true, false}, density_problem(setup),
                             setup.settings.grid, task.observer));

  Group& group = task.group;
  Vector moments;
  for (size_t power = 1; power <= highest_moment; ++power) moments.push_back(series.moment(power, centre, order));
  set_moments(group, moments, std::nullopt);
  Matrix coefficients = series.coefficients(order);
  group.set_index("order", "power of sqrt(rate x curvature)", coefficients.rows, 0);
  group.set_index("degree", "degree of the Hermite function", coefficients.columns, 0);
  group.set({"hermite_coefficient",
             "coefficient of the Hermite expansion",
             {"order", "degree"},
             std::move(coefficients.values)});
  group.set_scalar("order_used", "highest power of the rate kept", order);
  group.set_scalar("suggested_order", "order just before the smallest term", series.suggested_order());
}

std::string small_noise_obstacle(const Setup& setup) {
  const Rule& rule = setup.rule;
  if (std::string reason = setup.question.kind == "curve" ? "" : state_obstacle(setup); !reason.empty()) return reason;
  if (!setup.settings.grid.walls.empty()) return "a Gaussian knows nothing of walls";
  if (rule.conjugate_gradient || rule.momentum_kind != Momentum::scalar || rule.average_after || rule.precondition ||
      rule.anneals_by_drift() || rule.order != RowOrder::random) {
    return "here it takes rates, scalar momentum and batches of independent draws, and no other rule";
  }
  return "";
}

std::string perturbation_obstacle(const Setup& setup) {
  if (setup.model->dimension() > 1) return "it serves one dimension";
  if (!setup.settings.grid.walls.empty()) return "it knows nothing of walls";
  const SampledUpdate update = setup.model_as<LearningModel>()->sampled_update();
  if (update.direction[0].degree(0) == Formula::rough && !std::ranges::all_of(update.laws, &Law::is_discrete))
    return "it needs an update that is smooth in the weight";
  return markov_obstacle(setup, false);
}

}  // namespace

std::vector<Method> expansion_methods() {
  return {
      {"curve", "small_noise", is_typed, small_noise_obstacle, solve_small_noise},
      {"density", "small_noise", has_small_state, small_noise_obstacle, solve_small_noise},
      {"equilibrium", "small_noise", has_small_state, small_noise_obstacle, solve_small_noise},
      {"equilibrium", "perturbation", model_is<LearningModel>, perturbation_obstacle, solve_perturbation},
  };
}

}  // namespace sgdcast
