#include <fmt/format.h>

#include "core/names.hpp"
#include "filter/filter.hpp"
#include "formula/condition.hpp"
#include "problem/readers.hpp"

namespace sgdcast {
namespace {

constexpr double max_time = 1e12;
constexpr size_t max_times = 100'000;
constexpr size_t max_regions = 100;
constexpr size_t max_targets = 20;
constexpr size_t max_listed_state = 20;  // A larger state has no method that takes conditions.

Vector spaced_times(double until, size_t intervals, bool logarithmic, bool whole) {
  Vector times{0};
  const double first = whole ? 1 : until / 1e4;
  for (size_t k = 1; k <= intervals; ++k) {
    const double time =
        logarithmic ? first * std::pow(until / first, (k - 1.0) / (intervals - 1)) : until * k / intervals;
    const double kept = k == intervals ? until : whole ? std::round(time) : time;
    if (kept > times.back()) times.push_back(kept);
  }
  return times;
}

}  // namespace

void read_times(const Section& question, Setup& setup, size_t intervals) {
  Vector& times = setup.question.times;
  const std::string key = question.one_of({"until", "times", "epochs"});
  if (key.empty() && setup.model.last_time == 0)
    question.fail("until", "this question needs until = LAST_TIME or times = [...]");
  if (key == "epochs") {
    const double epoch = setup.question.epoch;
    if (epoch == 0)
      question.fail("epochs", "epochs need a model with data, and a batch_size that is a number or \"all\"");
    times =
        spaced_times(question.number("epochs", Range::count(1, std::floor(max_time / epoch))), intervals, false, true);
    return scale(times, epoch);
  }
  if (key != "times") {
    const double until =
        question.number("until", setup.model.counts_updates() ? Range::count(1, max_time) : Range{1e-100, max_time},
                        setup.model.last_time);
    times = spaced_times(until, intervals, question.choice("spacing", {"linear", "log"}, 0) == 1,
                         setup.model.counts_updates());
    return;
  }
  times = question.numbers("times", {0, max_time, setup.model.counts_updates()});
  if (times.size() > max_times) question.fail("times", fmt::format("it may list {} times", max_times));
  if (std::ranges::adjacent_find(times, std::greater_equal()) != times.end())
    question.fail("times", "they must increase");
}

void read_window(const Section& question, Setup& setup) {
  constexpr double recorded_window = 512;
  if (const auto& filter = setup.model.filter)
    setup.question.window =
        question.number("window", Range::count(1, max_time), filter->input.recording ? recorded_window : 1);
}

void read_controls(const Section& question, Setup& setup) {
  if (setup.question.end() == 0) question.fail("times", "the window is empty; the last time must be above zero");
  if (setup.model.equations) return read_goal(question, setup);
  if (question.has("max_rate")) setup.question.max_rate = question.number("max_rate", {1e-100, 1e100});
  if (setup.model.quadratic && setup.model.rows() > 0) {
    setup.settings.approximation.fidelity =
        static_cast<Fidelity>(question.choice("fidelity", {"exact", "diagonal", "gaussian"}, 0));
  }
  Names& controls = setup.question.controls =
      question.has("controls") ? question.texts("controls") : Names{"learning_rate"};
  question.record("controls", Node::list(controls));
  const Names& allowed = setup.model.controls;
  for (const std::string& name : controls) {
    if (std::ranges::count(allowed, name) == 1 && std::ranges::count(controls, name) == 1) continue;
    question.fail("controls", fmt::format("for this model it may hold {}, each once.{}", listed(allowed, " and "),
                                          suggestion(name, allowed)));
  }
  if (!is_control(controls, "batch_size")) return;
  const double updates = setup.question.end();
  if (updates > 1e6) question.fail("controls", "batch_size can be a control for up to a million updates");
  if (!question.has("samples"))
    question.fail("samples", "with batch_size as a control, give the most samples that all updates together may use");
  setup.question.samples = question.number("samples", Range::count(1, 1e9));
  if (setup.question.samples < updates)
    question.fail("samples", fmt::format("each of the {} updates needs a sample, so {} are too few", updates,
                                         setup.question.samples));
}

void read_regions(const Section& question, Setup& setup) {
  if (setup.model.dimension > max_listed_state || !question.has("regions")) return;
  setup.question.regions = question.formulas("regions", scope_of(setup.model.state_names()));
  if (setup.question.regions.size() > max_regions)
    question.fail("regions", fmt::format("it may list {} regions", max_regions));
}

void read_target(const Section& question, Setup& setup) {
  if (setup.model.dimension > max_listed_state) return;
  Scope scope = scope_of(setup.model.state_names());
  scope.emplace("t", Formula::variable(setup.model.dimension));
  Question& asked = setup.question;
  asked.splits = question.one_of({"target", "targets"}) == "targets";
  asked.targets = asked.splits ? question.formulas("targets", scope) : std::vector{question.formula("target", scope)};
  if (asked.targets.size() > max_targets) question.fail("targets", fmt::format("it may list {} targets", max_targets));
  read_fields(question, setup,
              {"committor", "mean_time_from", "level", "survival", "passage_density", "mean_time", "hit_probability",
               "quantile"});
  asked.splits = asked.splits || asked.fields;
  if (asked.fields) close_names(setup, {"target", "splitting", "conditional_time"});
}

void read_fields(const Section& question, Setup& setup, const Names& results) {
  setup.question.fields = question.has("fields") && question.flag("fields", false);
  if (setup.question.fields) close_names(setup, results);
}

void close_names(const Setup& setup, const Names& results) {
  for (const std::string& name : setup.model.names) {
    if (std::ranges::count(results, name) > 0)
      throw InputError("model.state", fmt::format("{} is the name of a result of this question; choose another", name));
  }
}

DensityProblem density_problem(const Setup& setup) {
  DensityProblem problem{setup.start.at,
                         setup.start.is_point() ? Vector() : setup.start.full_covariance().values,
                         setup.question.times,
                         {},
                         setup.model.state_names()};
  for (const Formula& region : setup.question.regions)
    problem.regions.push_back(condition_of(region, setup.model.dimension));
  // An equilibrium only uses the start to choose among wells that do not communicate, so it need not be given.
  const auto& bounds = setup.settings.grid.bounds;
  for (size_t i = 0; problem.times.empty() && i < bounds.size(); ++i) {
    if (problem.start[i] <= bounds[i][0] || problem.start[i] >= bounds[i][1])
      problem.start[i] = (bounds[i][0] + bounds[i][1]) / 2;
  }
  return problem;
}

}  // namespace sgdcast
