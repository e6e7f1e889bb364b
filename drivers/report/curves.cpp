#include "report/figures.hpp"

namespace sgdcast::report {
namespace {

Names variables_over_time(const Result& result) {
  Names names{"excess_mse_dB",        "loss",     "test_loss",       "excess_loss",
              "generalization_error", "survival", "passage_density", "region_mass"};
  for (const Group& group : result.groups) {
    for (const Variable& variable : group.variables) {
      const bool drawn_elsewhere = variable.name == "density" || variable.name == "phase_density" ||
                                   variable.name.ends_with("_stderr") ||
                                   !holders(result, "knot_" + variable.name).empty() ||
                                   (variable.name == "learning_rate" && group.find("objective") != nullptr);

      if (!drawn_elsewhere && !variable.is_coordinate() && !has(names, variable.name)) names.push_back(variable.name);
    }
  }
  return names;
}

Extent values_of(const LinePlot& plot) {
  Extent range;
  for (const Series& series : plot.series) range.include(series.y);
  return range;
}

bool is_flat(const LinePlot& plot) {
  const Extent range = values_of(plot);
  return range.width() <= 1e-4 * std::abs(range.high);
}

void add_survival_tail(Figures& figures, LinePlot plot) {
  const Extent range = values_of(plot);
  if (range.low > 0.2) return;
  plot.title = "Survival, log scale";
  plot.y = {"survival", true, {std::max(range.low, 1e-6), 1}};
  plot.caption = plot.x.log ? "" : "A straight line is an exponential tail.";
  figures.push_back(draw(plot));
}

// The distribution of a number that each simulated run has.
void add_distribution(Figures& figures, const Result& result, const std::string& name, const std::string& title) {
  for (const Group* group : holders(result, name)) {
    const Variable& variable = group->at(name);
    Vector values = variable.read(0, variable.size());
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    std::ranges::sort(values);
    Series steps;
    for (size_t k = 0; k < 2 * values.size(); ++k) {
      steps.x.push_back(values[k / 2]);
      steps.y.push_back(std::ceil(k / 2.0) / variable.size());
    }
    figures.push_back(draw(LinePlot{
        title, {variable.long_name, spans_decades(values)}, {"fraction of runs at or below", false, {0, 1}}, {steps}}));
  }
}

}  // namespace

void add_curves(Figures& figures, const Result& result) {
  const Names linear{"mean",          "R",   "Q", "survival", "passage_density", "region_mass", "accuracy",
                     "test_accuracy", "mass"};
  for (const std::string& name : variables_over_time(result)) {
    LinePlot plot = overlay(result, name, "t");
    if (plot.series.empty() || (has({"learning_rate", "mass", "student_weights"}, name) && is_flat(plot))) continue;
    plot.y.log = !has(linear, name) && !name.ends_with("_dB") && spans_decades(plot.series) &&
                 (plot.x.log || (name != "learning_rate" && name != "covariance"));
    figures.push_back(draw(plot));
    if (name == "survival") add_survival_tail(figures, plot);
  }
  add_distribution(figures, result, "switch_time", "When annealing began");
  add_distribution(figures, result, "final_loss", "Where the runs ended");
}

}  // namespace sgdcast::report
