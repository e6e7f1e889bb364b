#include "toolkit/grids.hpp"

#include <fmt/format.h>

#include "grid/outskirts.hpp"

namespace sgdcast {
namespace {

// An error beyond both gives no number, unless the user has fixed the grid.
constexpr double far_off = 10;

using Dimensions = std::vector<std::string>;

Dimensions over_frames(const DensityProblem& problem, Dimensions rest = {}) {
  if (!problem.times.empty()) rest.insert(rest.begin(), "t");
  return rest;
}

Vector last_frame(const Picture& picture) {
  size_t nodes = 1;
  for (const Vector& axis : picture.axes) nodes *= axis.size();
  if (!picture.stored) return {picture.values.end() - nodes, picture.values.end()};
  Vector frame(nodes);
  picture.stored->read(picture.stored->size() - nodes, frame);
  return frame;
}

Warnings accuracy_warnings(const std::string& method, const Summary& summary, const GridOptions& options) {
  const char* remedy = !options.cells.empty() ? "raise grid.cells, or remove it to have the grid refined"
                       : summary.stop == Stop::out_of_effort
                           ? "this is the finest grid within the work limit, so tighten grid.bounds, loosen "
                             "grid.tolerance or set grid.cells"
                           : "finer grids did not lower it, so tighten grid.bounds or loosen grid.tolerance";
  constexpr std::string_view averaged =
      "it comes from the averages over the random variables, so use exact or simulation";
  Warnings warnings;
  for (const auto& warning : {check_error(method, summary.error, options, remedy),
                              check_error(method, summary.model_error, options, averaged)}) {
    if (warning) warnings.push_back(*warning);
  }
  return warnings;
}

// Where no bounds were wide enough, whatever the far tail carries is a property of the last ones.
void drop_unsettled_moments(DensitySolution& solution, const DensityProblem& problem, const GridOptions& options) {
  if (!solution.summary.bounds_matter || !options.bounds.empty() || solution.tail_exponent) return;
  const Picture& picture = solution.picture;
  const size_t settled =
      picture.axes.empty() ? 0 : settled_powers(picture.axes, last_frame(picture), highest_moment, options.tolerance);
  if (settled == 0 && options.cells.empty()) {
    throw SolverError(
        fmt::format("the result still changes at the widest bounds within the limits on work{}; set grid.bounds, and "
                    "grid.walls if the state is confined",
                    problem.times.empty() ? ", and may not exist" : ""));
  }
  if (settled <= 1) solution.mean.clear();
  if (settled <= 2) solution.covariance.clear();
  solution.moments.resize(std::min(solution.moments.size(), std::max<size_t>(settled, 1) - 1));
}

Warnings warnings_of(const std::string& method, const DensitySolution& solution, const GridOptions& options) {
  const bool is_drawn = !solution.picture.axes.empty();
  Warnings warnings =
      !solution.summary.rungs.empty() ? accuracy_warnings(method, solution.summary, options) : Warnings();
  if (solution.summary.bounds_matter) {
    warnings.push_back(
        {"domain_too_small",
         fmt::format("The bounds change the results of {}; {}.", method,
                     options.bounds.empty()
                         ? "widening them did not settle it, so any moments that the far tail carries are "
                           "left out, as they may not exist: set grid.bounds and grid.walls if it is confined"
                         : "widen or remove grid.bounds, or set grid.walls if they are real")});
  }
  if (solution.negative_mass > slight_negative_mass) {
    warnings.push_back({"negative_density", fmt::format("The density of {} has a negative mass of {:.2g}; trust its "
                                                        "moments and region masses rather than its shape.",
                                                        method, solution.negative_mass)});
  }
  if (const double exponent = solution.tail_exponent.value_or(inf); is_drawn && exponent <= highest_moment) {
    warnings.push_back({"heavy_tail", fmt::format("By {}, moments of order {:.4g} and above are infinite, so averages "
                                                  "over runs converge slowly; a lower rate lightens the tail.",
                                                  method, exponent)});
  }
  if (solution.runs_away) {
    warnings.push_back({"unstable", is_drawn ? "From some states paths leave every bound, so this equilibrium may only "
                                               "be metastable; ask for the passage out of it."
                                             : "Paths leave every bound, so there is no equilibrium; ask for the "
                                               "density, or confine them with grid.bounds and grid.walls."});
  }
  return warnings;
}

Dimensions set_axes(Group& group, const std::vector<Vector>& places, const DensityProblem& problem) {
  Dimensions axes;
  for (size_t i = 0; i < places.size(); ++i) {
    axes.push_back(problem.names.empty() ? fmt::format("w{}", i + 1) : problem.names[i]);
    group.set_coordinate(axes.back(), axes.back(), places[i]);
  }
  return axes;
}

Dimensions over(const std::string& first, Dimensions rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

void store_pictures(Group& group, DensitySolution& solution, const DensityProblem& problem) {
  Picture& picture = solution.picture;
  const Dimensions axes = set_axes(group, picture.axes, problem);
  group.set({"density", "probability density", over_frames(problem, axes), std::move(picture.values), picture.stored});
  if (!solution.current.empty())
    group.set({"current", "probability current", over("component", axes), std::move(solution.current)});
  Picture& phase = solution.phase;
  if (phase.axes.empty()) return;
  group.set_coordinate("step", "step of the weight in one update", phase.axes[1]);
  group.set({"phase_density", "probability density of the weight and its step", over_frames(problem, {axes[0], "step"}),
             std::move(phase.values), phase.stored});
}

}  // namespace

std::optional<Warning> check_error(const std::string& method, double error, const GridOptions& options,
                                   std::string_view remedy) {
  if (error <= options.tolerance) return std::nullopt;
  if (options.cells.empty() && !(error <= std::max(far_off * options.tolerance, Policy::useless))) {
    throw SolverError(fmt::format("its error would be {}, where the tolerance is {:.2g}; {}",
                                  error < 1 ? fmt::format("about {:.2g}", error) : "as large as the answer",
                                  options.tolerance, remedy));
  }
  return Warning{"under_resolved", fmt::format("The error of {} is about {:.2g}, above the tolerance {:.2g}; {}.",
                                               method, error, options.tolerance, remedy)};
}

Warnings store(Group& group, DensitySolution solution, const DensityProblem& problem, const GridOptions& options) {
  drop_unsettled_moments(solution, problem, options);
  Warnings warnings = warnings_of(group.name, solution, options);
  const bool is_drawn = !solution.picture.axes.empty();
  if (!problem.times.empty()) group.set_coordinate("t", "time", problem.times);
  if (is_drawn) {
    store_pictures(group, solution, problem);
    group.set({"mass", "total probability", over_frames(problem), solution.mass});
  }
  group.set_index("component", "component", problem.start.size());
  group.set_index("component2", "component", problem.start.size());
  if (!solution.mean.empty()) group.set({"mean", "mean", over_frames(problem, {"component"}), solution.mean});
  if (!solution.covariance.empty())
    group.set({"covariance", "covariance", over_frames(problem, {"component", "component2"}), solution.covariance});
  if (!solution.circulation.empty())
    group.set({"circulation", "mean area swept in unit time", {"component", "component2"}, solution.circulation});
  if (!solution.moments.empty()) {
    group.set_index("power", "power", solution.moments.size());
    group.set({"moment", "moment about zero", {"power"}, solution.moments});
  }
  if (solution.tail_exponent)
    group.set_scalar("tail_exponent", "order below which moments exist", *solution.tail_exponent);
  if (!solution.region_mass.empty()) {
    group.set_index("region", "region", problem.regions.size());
    group.set({"region_mass", "probability of the region", over_frames(problem, {"region"}), solution.region_mass});
  }
  if (!solution.summary.rungs.empty())
    group.set_scalar(
        "error_estimate",
        is_drawn ? "estimated L1 error of the grid and the time steps" : "estimated error of the grid, in deviations",
        solution.summary.error + solution.summary.model_error);
  return warnings;
}

Warnings store(Group& group, HermiteSolution solution, const DensityProblem& problem, const GridOptions& options) {
  Warnings warnings = store(group, std::move(solution.density), problem, options);
  Matrix& coefficients = solution.coefficients;
  group.set_index("order", "power of sqrt(rate x curvature)", coefficients.rows, 0);
  group.set_index("degree", "degree of the Hermite function", coefficients.columns, 0);
  group.set({"hermite_coefficient",
             "coefficient of the Hermite expansion",
             {"order", "degree"},
             std::move(coefficients.values)});
  group.set_scalar("order_used", "highest power of the rate kept", solution.order);
  group.set_scalar("suggested_order", "order just before the smallest term", solution.suggested_order);
  return warnings;
}

Warnings store(Group& group, const SpectrumSolution& solution, const DensityProblem& problem,
               const GridOptions& options) {
  Warnings warnings = accuracy_warnings(group.name, solution.summary, options);
  const auto part = [](const ComplexVector& values, Complex unit) {
    Vector parts(values.size());
    std::ranges::transform(values, parts.begin(), [&](Complex x) { return (x * std::conj(unit)).real() + 0.0; });
    return parts;
  };
  group.set_index("mode", "mode", solution.values.size());
  group.set({"decay_rate", "rate of decay", {"mode"}, part(solution.values, -1)});
  group.set({"frequency", "angular frequency", {"mode"}, part(solution.values, {0, 1})});
  group.set_scalar("slowest_rate", "slowest rate of decay", -solution.values[0].real());
  const Dimensions axes = set_axes(group, solution.axes, problem);
  group.set({"density", "probability density", axes, solution.density});
  if (!solution.left.empty()) {
    const Dimensions all = over("mode", axes);
    group.set({"left_real", "observable of the mode, real part", all, part(solution.left, 1)});
    group.set({"left_imag", "observable of the mode, imaginary part", all, part(solution.left, {0, 1})});
    group.set({"right_real", "shape of the mode in the density, real part", all, part(solution.right, 1)});
    group.set({"right_imag", "shape of the mode in the density, imaginary part", all, part(solution.right, {0, 1})});
  }
  group.set_scalar("error_estimate", "estimated relative error of the rates",
                   solution.summary.error + solution.summary.model_error);
  if (solution.summary.bounds_matter) {
    warnings.push_back({"domain_too_small",
                        fmt::format("The bounds change the modes of {}; {}.", group.name,
                                    options.bounds.empty()
                                        ? "widening them did not settle it, so the last may belong to the continuous "
                                          "spectrum of a heavy tail: ask for fewer modes, or lower the rate"
                                        : "widen or remove grid.bounds, or set grid.walls if they are real")});
  }
  return warnings;
}

Group passage_group(const PassageLaw& law, View times, const PassageLaw& like) {
  Group group;
  group.set_coordinate("t", "time", {times.begin(), times.end()});
  group.set({"survival", "probability of not having arrived", {"t"}, law.survival});
  group.set({"passage_density", "density of the passage time", {"t"}, law.density});
  const std::string bound = like.is_complete ? "" : "_at_least";
  const std::string of = like.is_complete ? "" : "lower bound on the ";
  if (like.is_complete) group.set_scalar("mean_time", "mean passage time", law.mean_time);
  group.set_scalar("hit_probability" + bound, of + "probability of ever arriving", law.hit_probability);
  if (const auto levels =
          std::ranges::count_if(like.quantiles, [&](double time) { return like.is_complete || time < inf; })) {
    group.set_coordinate("level", "probability of having arrived",
                         {quantile_levels.begin(), quantile_levels.begin() + levels});
    group.set({"quantile",
               "quantile of the passage time",
               {"level"},
               {law.quantiles.begin(), law.quantiles.begin() + levels}});
  }
  if (law.splitting.empty()) return group;
  group.set_index("target", "target", law.splitting.size());
  group.set({"splitting" + bound, of + "probability of stopping in the target", {"target"}, law.splitting});
  if (like.is_complete)
    group.set({"conditional_time", "mean time of the runs that stop in the target", {"target"}, law.conditional_time});
  return group;
}

Warnings store(Group& group, const PassageSolution& solution, const DensityProblem& problem,
               const GridOptions& options) {
  const auto& [law, summary, fields] = solution;
  const std::string& method = group.name;
  group.variables = passage_group(law, problem.times, law).variables;
  group.set_scalar("error_estimate", "estimated error of the grid and the time steps",
                   summary.error + summary.model_error + law.tail_error);
  if (!fields.axes.empty()) {
    const Dimensions axes = set_axes(group, fields.axes, problem);
    group.set(
        {"committor", "probability of stopping in the target, by the start", over("target", axes), fields.committor});
    group.set({"mean_time_from", "mean passage time, by the start", axes, fields.mean_time});
  }
  Warnings warnings = accuracy_warnings(method, summary, options);
  if (summary.bounds_matter && options.bounds.empty()) {
    std::erase_if(group.variables, [](const Variable& each) {
      return each.name == "mean_time" || each.name == "conditional_time" || each.name == "mean_time_from";
    });
    warnings.push_back(
        {"domain_too_small",
         fmt::format("Widening the bounds did not settle the passage of {}, so its mean times are left "
                     "out, and may be infinite; set grid.bounds and grid.walls if the state is confined.",
                     method)});
  } else if (summary.bounds_matter) {
    warnings.push_back({"domain_too_small", fmt::format("The bounds change the passage times of {}; set wider "
                                                        "grid.bounds, or grid.walls if they are real.",
                                                        method)});
  }
  if (!law.is_complete) {
    warnings.push_back({"not_converged", fmt::format("Under this schedule some paths of {} had not arrived when it "
                                                     "stopped, so what depends on them, such as mean_time, is left "
                                                     "out; a later last time follows them further.",
                                                     method)});
  } else if (law.tail_error > options.tolerance) {
    warnings.push_back(
        {"not_converged", fmt::format("Under this schedule the mean_time of {} rests on an extrapolated "
                                      "tail, good to about {:.2g}; a later last time follows it further.",
                                      method, law.tail_error)});
  } else if (law.hit_probability < 1e-100) {
    warnings.push_back({"unreachable", fmt::format("By {}, the target cannot be reached from the start; raise the rate "
                                                   "or the noise, or move the target.",
                                                   method)});
  }
  return warnings;
}

}  // namespace sgdcast
