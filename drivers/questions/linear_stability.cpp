#include <fmt/format.h>

#include "descent/dataset.hpp"
#include "linear/tail.hpp"
#include "questions/linear.hpp"

namespace sgdcast {
namespace {

constexpr size_t named_rows = 5;

void store_constant_rate(const Task& task, const LinearStability& stability, double rate) {
  Group& group = task.group;
  group.set_scalar("time_constant", "time constant of the mean's slowest mode", stability.time_constant(rate));
  const SteadyState state = stability.steady_state(rate);
  const bool averaged = task.setup.rule.average_after.has_value();
  const std::string of = averaged ? " of the last iterate at equilibrium" : " at equilibrium";
  group.set_scalar("mean_square", "mean squared weight error" + of, state.mean_square);
  group.set_scalar("excess_loss", "excess loss" + of, state.excess_loss);
  if (const double least = task.setup.model.quadratic->least_loss(); least > 0) {
    group.set_scalar("misadjustment", "excess loss over least loss", state.excess_loss / least);
  }
  if (averaged) group.set_scalar("limit", "limit of t E|w - w*|^2 for the averaged weights", state.averaged_limit);
}

void store_annealing(const Task& task, const LinearStability& stability, const SteadyRule& rule, double rate) {
  Group& group = task.group;
  const AnnealingRegime regime = stability.annealing_regime(rate);
  group.set_scalar("critical_rate", "rate below which decay is slower than 1/t", regime.critical_rate);
  group.set_scalar("optimal_rate", "rate with the least limit", regime.optimal_rate);
  group.set_scalar("decay_exponent", "exponent of the late decay", regime.decay_exponent);
  group.set_scalar("limit", "limit of t E|w - w*|^2", regime.limit);
  if (rule.kind != Momentum::scalar) return;
  // Only rate/(1 - momentum) matters at late times.
  group.set_scalar("optimal_momentum", "momentum with the least limit at this rate",
                   std::max(-1.0, 1 - (1 - rule.momentum) * rate / regime.optimal_rate));
  group.set_scalar("critical_momentum", "momentum below which decay is slower than 1/t",
                   std::max(-1.0, 1 - (1 - rule.momentum) * rate / regime.critical_rate));
}

void store_limiting_rows(const Task& task, const LinearModel& model, const SteadyRule& rule) {
  const std::vector<LimitingRow> rows = model.limiting_rows(rule, named_rows, task.observer);
  if (rows.empty()) return;
  Variable line{"limiting_row", "line of the data file that limits the rate", {"rank"}};
  Variable share{"limiting_share", "its share of the noise that drives the instability", {"rank"}};
  Variable without{"max_rate_without", "largest stable rate without it and those before it", {"rank"}};
  for (const LimitingRow& row : rows) {
    line.values.push_back(row.line);
    share.values.push_back(row.share);
    without.values.push_back(row.max_rate_without);
  }
  task.group.set_index("rank", "rank", rows.size());
  for (const Variable& variable : {line, share, without}) task.group.set(variable);
}

ModeInputs mode_inputs(const Task& task) {
  const Views& views = task.setup.model;
  const LinearModel& model = *views.quadratic;
  ModeInputs inputs{model.eigenvalues()};
  std::erase(inputs.eigenvalues, 0);
  if (views.outputs) {
    inputs.rows = multiply(views.outputs->training->inputs, model.basis());
    inputs.chances.assign(model.rows(), 1.0 / model.rows());
  } else if (views.dimension == 1) {
    constexpr size_t nodes = 2000;
    const Law law = views.update.make(task.context())->laws[0];
    if (law.kind == Law::Kind::normal && law.mean == 0) return inputs;
    const Quadrature rule = law.even_rule(nodes);
    inputs.rows = Matrix(rule.nodes.size(), 1);
    inputs.rows.values = rule.nodes;
    inputs.chances = rule.weights;
  }
  return inputs;
}

void store_tail(const Task& task) {
  const Views& model = task.setup.model;
  const Update rule = task.setup.rule.at(1);
  const std::optional<double> index =
      rule.batch == inf ? (rule.rate * max_abs(model.quadratic->eigenvalues()) < 2 ? inf : 0)
      : model.closed_forms && rule.batch == 1
          ? model.closed_forms->tail_exponent(rule.rate)
          : tail_index(mode_inputs(task), rule.rate, static_cast<size_t>(rule.batch), task.observer);
  if (index)
    return task.group.set_scalar("tail_exponent", "moments of the weight error exist below this order", *index);
  task.warn("not_converged",
            "The tail exponent could not be placed within 2%, and is left out: it is in the hundreds, or "
            "the slow modes need too many updates. Raise the rate, or standardise the features.");
}

template <Fidelity Use>
void solve(const Task& task) {
  const Setup& setup = task.setup;
  const auto& model = *setup.model.quadratic;
  if (setup.model.outputs && !setup.rule.precondition) {
    task.group.set_scalar("safe_rate", "rate that is safe in any order of the rows, without momentum",
                          safe_row_rate(setup.model.outputs->training->inputs));
  }
  if (setup.rule.order == RowOrder::sequential) return;
  const auto noise = model.noise(Use, stability_products(setup));
  const SteadyRule rule = SteadyRule::of(setup.rule);
  const LinearStability stability(*noise, rule);
  Group& group = task.group;
  const double max_rate = stability.max_rate();
  group.set_scalar("max_rate", "largest rate that is stable in the mean square", max_rate);
  group.set_scalar("max_rate_mean", "largest rate that is stable in the mean", stability.max_rate_mean());
  group.set_scalar("largest_eigenvalue", "largest eigenvalue of the Hessian", max_abs(model.eigenvalues()));
  group.set_scalar("trace", "trace of the Hessian", sum(model.eigenvalues()));
  if (rule.kind == Momentum::scalar && rule.momentum > 0) {
    const auto [from, to] = stability.oscillating_rates();
    group.set_scalar("oscillating_from", "rate above which the mean's fastest mode oscillates", from);
    group.set_scalar("oscillating_to", "rate above which it alternates in sign", to);
  }
  if (setup.has_rate) {
    const double rate = setup.rule.rate->at(1);
    group.set_scalar("learning_rate", "learning rate", rate);
    setup.rule.anneal ? store_annealing(task, stability, rule, rate) : store_constant_rate(task, stability, rate);
    const bool holds_rate = !setup.rule.anneal || setup.rule.anneal->after > 0 || rule.kind == Momentum::adaptive;
    const double held =
        setup.rule.anneal && rule.kind != Momentum::adaptive
            ? LinearStability(*noise, {.batch = rule.batch, .precondition = rule.precondition}).max_rate()
            : max_rate;
    if (holds_rate && rate >= held) {
      task.warn("unstable",
                fmt::format("The rate {:.6g} is above the {} mean-square limit {:.6g}; lower rule.learning_rate.", rate,
                            group.name, held));
    }
  }
  if (Use == Fidelity::exact && setup.question.asks_tail) store_tail(task);
  if (Use == Fidelity::exact && rule.batch < inf) store_limiting_rows(task, model, rule);
}

std::string obstacle(const Setup& setup) {
  const Rule& rule = setup.rule;
  if (setup.question.asks_tail &&
      (rule.has_momentum() || rule.anneal || rule.precondition || rule.order != RowOrder::random))
    return "question.tail is for plain descent at a constant rate, on draws with replacement";
  if (setup.rule.order == RowOrder::sequential && (setup.rule.has_momentum() || setup.rule.precondition))
    return "for rows in order (rule.order) a rate is known to be safe only under plain descent";
  if (setup.rule.anneal && setup.rule.average_after)
    return "the late regime is known for annealing or for averaging, not both";
  return setup.has_rate && setup.rule.rate->at(1) == 0 ? "at a learning_rate of zero nothing moves" : "";
}

template <Fidelity Use>
Method row(std::string_view name, Needs needs, Default by_default = Default::never) {
  const auto cost = [](const Setup& setup) {
    const double once = recursion_work(*setup.model.quadratic, context_at(setup, Use), stability_products(setup));
    return Cost{(2 * named_rows + 1) * once, "use fewer features"};
  };
  return {&stability_question,
          name,
          needs,
          (recursion_features - scheduled_features) | Features{Feature::sequential_rows},
          "limits are known for constant settings under which the moments close, so ask for the curve",
          {},
          solve<Use>,
          by_default,
          cost,
          obstacle};
}

}  // namespace

std::vector<Method> linear_stability_methods() {
  return {
      row<Fidelity::exact>("exact", {Need::quadratic}),
      row<Fidelity::diagonal>("diagonal", {Need::quadratic, Need::rows}),
      row<Fidelity::gaussian>("gaussian", {Need::quadratic, Need::rows}, Default::always),
      row<Fidelity::gaussian>("gaussian", {Need::quadratic}),
  };
}

}  // namespace sgdcast
