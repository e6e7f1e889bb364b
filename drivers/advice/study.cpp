#include "advice/study.hpp"

#include <fmt/format.h>

#include <set>

#include "core/names.hpp"
#include "problem/data_table.hpp"
#include "problem/serial.hpp"
#include "table/sound.hpp"

namespace sgdcast::advice {
namespace {

constexpr double default_epochs = 20;
constexpr double default_batch = 32;
constexpr size_t fewest_rows = 5;

size_t place_of(std::string_view what, const std::string& name, const Names& names) {
  const size_t place = std::ranges::find(names, name) - names.begin();
  if (place == names.size())
    throw InputError(fmt::format("the {} must be {}, not {}", what, listed(names), printable(name)));
  return place;
}

void check(std::string_view what, double value, const Range& range) {
  if (!range.holds(value)) throw InputError(fmt::format("{} must be {}, not {}", what, range.description(), value));
}

void refuse_beyond_sklearn(const AdviceRequest& request) {
  const std::string lacked = request.optimizer != "sgd" ? "optimizer " + request.optimizer
                             : request.momentum > 0     ? "momentum"
                             : request.batch_size > 1   ? "batch size but 1"
                             : request.steps > 0        ? "limit on steps, only whole epochs"
                                                        : "";
  if (!lacked.empty())
    throw InputError(fmt::format("scikit-learn's SGD has no {}; leave that out, or ask for pytorch", lacked));
}

Study planned(AdviceRequest request) {
  const auto framework =
      static_cast<Framework>(place_of("framework", request.framework, {"pytorch", "sklearn", "keras", "numpy"}));
  const size_t optimizer = place_of("optimizer", request.optimizer, {"sgd", "adam", "adamw"});
  if (!request.task.empty()) place_of("task", request.task, {"regression", "classification"});
  if (request.steps != 0 && request.epochs != 0) throw InputError("give the epochs or the steps, not both");
  if (request.steps == 0 && request.epochs == 0) request.epochs = default_epochs;
  if (request.batch_size == 0) request.batch_size = framework == Framework::sklearn ? 1 : default_batch;
  request.steps != 0 ? check("the number of steps", request.steps, Range::count(1, 1e9))
                     : check("the number of epochs", request.epochs, Range::count(1, 1e9));
  check("the batch size", request.batch_size, Range::count(1, 1e9));
  check("the weight decay", request.weight_decay, {0, 1e6});
  if (!(request.momentum >= 0 && request.momentum < 1))
    throw InputError(fmt::format("the momentum must be at least 0 and below 1, not {}", request.momentum));
  if (!(request.test_fraction > 0 && request.test_fraction < 1)) {
    throw InputError(fmt::format("the test fraction must lie between 0 and 1, not {}: the rate is chosen on those rows",
                                 request.test_fraction));
  }
  if (framework == Framework::sklearn) refuse_beyond_sklearn(request);
  if (optimizer > 0 && request.momentum > 0)
    throw InputError(fmt::format("{} takes no momentum, since it has its own; leave that out", request.optimizer));
  const tuning::Step plain = framework == Framework::keras ? tuning::Step::velocity : tuning::Step::buffer;
  const tuning::Loop loop{.step = std::array{plain, tuning::Step::adam, tuning::Step::adamw}[optimizer],
                          .momentum = request.momentum,
                          .weight_decay = request.weight_decay,
                          .batch = static_cast<size_t>(request.batch_size),
                          .is_averaged = framework == Framework::sklearn,
                          .has_late_epsilon = framework == Framework::keras};
  return {.request = std::move(request), .framework = framework, .loop = loop};
}

Node data_keys_of(const AdviceRequest& request) {
  Problem given = request.table.value_or(Problem::from_text(""));
  set_keys(
      given, request,
      {"model.features", "model.categorical", "model.missing", "model.separator", "model.decimal", "model.header"});
  Node keys = given.source().root;
  if (!request.table) keys.put("model.data", Node::of(request.data.string()));
  if (!request.target.empty()) keys.put("model.target", Node::of(request.target));
  keys.put("model.standardize", Node::of_flag(!request.raw));
  keys.put("model.test_fraction", Node::of(request.test_fraction));
  return keys;
}

// Text, or nothing but 0 and 1, means classes.
void settle_task(Study& study, const Examples& examples) {
  constexpr size_t most_codes = 10;
  std::set<double> values;
  for (const double y : examples.rows.targets.values) {
    if (values.size() <= most_codes) values.insert(y);
  }
  const std::string target = printable(examples.preparation.targets[0].column);
  std::string& task = study.request.task;
  const bool is_open = task.empty();
  const bool is_binary = std::ranges::all_of(values, [](double y) { return y == 0 || y == 1; });
  if (is_open) task = is_binary || !examples.preparation.classes.empty() ? "classification" : "regression";
  if (task == "classification") return;
  if (values.size() == 1) {
    throw InputError(fmt::format("the target {} is {} in every row, so there is nothing to learn; name another column",
                                 target, *values.begin()));
  }
  if (is_open && values.size() <= most_codes &&
      std::ranges::all_of(values, [](double y) { return y == std::round(y); })) {
    study.setup.warnings.push_back(
        {"doubtful_task", fmt::format("The target {} has only {} values, all whole, and is taken as a number. If they "
                                      "are classes, add --task classification.",
                                      target, values.size())});
  }
}

void read_data(Study& study) {
  Node keys = data_keys_of(study.request);
  study.model.put("model.kind", Node::of("least_squares"));
  Examples examples =
      read_examples(Section(keys, study.model, "model"), std::filesystem::current_path(),
                    {.takes_classes = study.request.task != "regression", .most_features = max_features}, study.setup);
  const size_t rows = examples.numbers.size();
  const size_t held = Split{study.request.test_fraction}.count(rows);
  if (rows < fewest_rows || held == 0 || held + 2 > rows) {
    throw InputError(fmt::format(
        "{} complete rows are too few to split: advice needs {}, with at least 2 to train on and 1 held out, and the "
        "test fraction {} holds out {}",
        rows, fewest_rows, study.request.test_fraction, held));
  }
  settle_task(study, examples);
  const bool has_classes = study.request.task == "classification";
  if (!has_classes) check_delay_line(examples, study.setup);
  study.has_ordered_rows = !has_classes && has_ordered_rows(examples);
  if (!has_classes) keys.put("model.standardize_target", Node::of_flag(!study.request.raw));
  const Section model(keys, study.model, "model");
  if (has_classes) encode_classes(model, examples, study.setup);
  study.data = divide(model, std::move(examples), has_classes ? Targets::classes : Targets::numbers, study.setup);
  study.setup.model_name = has_classes ? "logistic" : "least_squares";
  study.model.put("model.kind", Node::of(study.setup.model_name));
}

}  // namespace

void set_keys(Problem& problem, const AdviceRequest& request, const Names& allowed) {
  for (const auto& [key, value] : request.data_keys) {
    if (std::ranges::count(allowed, key) == 0)
      throw InputError(fmt::format("advise can set {}, but not {}", listed(allowed), printable(key)));
    problem.set(key, value);
  }
}

Study read_study(const AdviceRequest& request) {
  if (!request.desired.empty() || (!request.table && is_sound(data_path(request.data.string(), "."))))
    throw InputError("this is a signal for an adaptive filter, so give the filter's length with --taps N");
  using tuning::Loss;
  Study study = planned(request);
  try {
    read_data(study);
  } catch (const InputError& error) {
    // The user wrote no problem file, so its keys would only puzzle.
    const std::string reason = error.what();
    throw InputError(reason + (reason.find("model.") == std::string::npos ? "" : " (with --set KEY=VALUE)"));
  }
  const bool is_sklearn = study.framework == Framework::sklearn;
  if (study.request.task == "regression") {
    study.loop.loss = is_sklearn ? Loss::half_squared : Loss::squared;
  } else {
    study.loop.loss = is_sklearn || study.data.training.targets.columns == 1 ? Loss::logistic : Loss::softmax;
  }
  AdviceRequest& asked = study.request;
  if (asked.steps > 0) asked.epochs = std::ceil(asked.steps / study.epoch());
  study.loop.updates = static_cast<size_t>(asked.steps > 0 ? asked.steps : asked.epochs * study.epoch());
  study.loop.batch = std::min(study.loop.batch, study.data.training.inputs.rows);
  return study;
}

}  // namespace sgdcast::advice
