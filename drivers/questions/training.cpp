// Predictions of training on a table, row by row: in shuffled epochs, for classes, and under the Adam family.
#include "questions/training.hpp"

#include <fmt/format.h>

#include "moments/outputs.hpp"
#include "moments/recursion.hpp"
#include "questions/linear.hpp"
#include "questions/simulation.hpp"

namespace sgdcast {
namespace {

double mean_variance(const Matrix& inputs, const RowMoments& moments) {
  return sum(output_law(inputs, 1, moments.mean, moments.covariance).covariance.values) / inputs.rows;
}

// Laid out as the model's observables.
Vector observed(const Setup& setup, const RowMoments& moments) {
  const LinearOutputs& data = *setup.model.outputs;
  const size_t n = setup.model.dimension;
  const bool tests = data.test->inputs.rows > 0;
  const View weights = View(moments.mean).first(n);
  Vector row;
  if (const auto& model = setup.model.quadratic) {
    Vector error(weights.begin(), weights.end());
    add_scaled(error, -1, model->optimum(setup.start));
    const Vector misses = multiply(data.training->inputs, error);
    const double excess = (dot(misses, misses) / misses.size() + mean_variance(data.training->inputs, moments)) / 2;
    double mean_square = dot(error, error);
    for (size_t i = 0; i < n; ++i) mean_square += moments.covariance(i, i);
    row = model->observed(excess, mean_square, weights, tests ? mean_variance(data.test->inputs, moments) / 2 : 0);
  } else {
    for (const Dataset* rows : {data.training, data.test}) {
      if (rows->inputs.rows > 0)
        append(row, mean_scores(output_law(rows->inputs, rows->targets.columns, moments.mean, moments.covariance),
                                rows->targets));
    }
    if (n <= max_stored_components) append(row, weights);
  }
  if (!all_finite(row)) std::ranges::fill(row, inf);
  return row;
}

// A prediction is the default unless it takes over about ten seconds, and real runs take less.
Cost cost(const Setup& setup) {
  constexpr double ten_seconds = 5 * cheap_work;
  const double work = row_work(*setup.model.outputs, setup.rule, setup.question.end(), false);
  return {work, "lower the last time, or use fewer features",
          work > ten_seconds && curve_cost(setup).usual < work ? work : 0};
}

constexpr Features row_features =
    scheduled_features | batch_features | framework_features |
    Features{Feature::momentum, Feature::ramp, Feature::annealing, Feature::shuffled_rows};

Method row(std::string_view name, Needs needs, Features takes, std::string (*obstacle)(const Setup&)) {
  return {.question = &curve_question,
          .name = name,
          .needs = needs,
          .takes = takes,
          .solve = [](const Task& task) { predict_by_rows(task, false); },
          .by_default = Default::unless_dear,
          .cost = cost,
          .obstacle = obstacle};
}

std::string size_obstacle(const Setup& setup) {
  const double weights = setup.model.dimension;
  return weights * (8 * weights + 8.0 * setup.model.rows()) > 5e8 ? "its arrays would take over 4 GB" : "";
}

}  // namespace

void predict_by_rows(const Task& task, bool is_exact) {
  const Setup& setup = task.setup;
  Course course;
  const RowWatcher watcher{
      [&](const RowMoments& moments) { course.rows.push_back(observed(setup, moments)); },
      [&](const ClosureSign& sign) {
        const std::string reason =
            fmt::format("the sign {} is {:.3g}, above {}: {}", sign.name, sign.value, sign.limit, sign.meaning);
        if (setup.question.has_default_methods) throw SolverError(reason);
        task.warn("closure_unreliable",
                  fmt::format("{} may be far off, since {}; trust the simulation.", task.group.name, reason));
      }};
  follow_rows(*setup.model.outputs, setup.rule, setup.start, setup.question.times, is_exact, watcher, task.observer);
  const double ordinary =
      setup.model.learner->loss(setup.start.at) + setup.model.learner->loss(Vector(setup.model.dimension));
  if (course.rows.back()[0] > 1e6 * (ordinary + (setup.question.times[0] == 0 ? course.rows[0][0] : 0)))
    task.warn("unstable", "The expected loss explodes; lower rule.learning_rate or the momentum.");
  task.set_course(*setup.model.observables.make(task.context()), course);
  task.set_rates(setup.rule);
}

std::vector<Method> training_methods() {
  constexpr Features scaled = row_features | Features{Feature::scaling};
  return {
      row("reshuffled", {Need::outputs, Need::quadratic}, row_features,
          [](const Setup& setup) {
            return setup.rule.order == RowOrder::shuffled ? size_obstacle(setup) : R"(it describes order = "shuffled")";
          }),
      row("moments", {Need::outputs, Need::quadratic}, scaled,
          [](const Setup& setup) {
            return setup.rule.is_scaled() ? size_obstacle(setup)
                                          : "for least squares it serves adam, adamw and rmsprop";
          }),
      row("moments", {Need::outputs}, scaled, size_obstacle),
  };
}

}  // namespace sgdcast
