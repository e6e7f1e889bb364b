#include <fmt/format.h>

#include <chrono>

#include "advice/study.hpp"
#include "core/names.hpp"
#include "output/facts.hpp"
#include "problem/readers.hpp"
#include "run.hpp"
#include "table/files.hpp"

namespace sgdcast {
namespace {

using advice::Study;

constexpr double default_steps = 10'000;

AdviceRequest completed(AdviceRequest request) {
  if (request.steps == 0) request.steps = default_steps;
  const auto check = [](const char* name, double value, const Range& range) {
    if (!range.holds(value)) throw InputError(fmt::format("{} must be {}, not {}", name, range.description(), value));
  };
  check("the number of steps", request.steps, Range::count(10, 1e9));
  check("the batch size", request.batch_size, Range::count(1, 1e6));
  return request;
}

struct Loaded {
  std::shared_ptr<const LeastSquares> model;
  Setup setup;
};

Loaded read_data(const AdviceRequest& request, bool standardize, const std::shared_ptr<TableFiles>& tables) {
  const Names allowed{"model.features",  "model.categorical", "model.missing",
                      "model.separator", "model.decimal",     "model.header"};
  Problem given = Problem::from_text("");
  for (const auto& [key, value] : request.data_keys) {
    if (std::ranges::count(allowed, key) == 0)
      throw InputError(fmt::format("advise can set {}, but not {}", listed(allowed), printable(key)));
    given.set(key, value);
  }
  Node keys = given.source().root;
  keys.put("model.data", Node::of(request.data.string()));
  if (!request.target.empty()) keys.put("model.target", Node::of(request.target));
  keys.put("model.standardize", Node::of_flag(standardize));
  Node resolved;
  resolved.put("model.kind", Node::of("least_squares"));
  try {
    Loaded loaded{.setup = {.model_name = "least_squares", .tables = tables}};
    loaded.model = read_least_squares(Section(keys, resolved, "model"), std::filesystem::current_path(), loaded.setup);
    loaded.setup.resolved = write_toml(resolved);
    loaded.setup.tables.reset();
    return loaded;
  } catch (const InputError& error) {
    // The user wrote no problem file, so its keys would only puzzle.
    const std::string reason = error.what();
    throw InputError(reason + (reason.find("model.") == std::string::npos ? "" : " (with --set KEY=VALUE)"));
  }
}

// Asks about data that is already loaded. The rest of the problem is read from text, just as `run` would read it.
Result ask(const Study& study, const Setup& loaded, const std::string& toml) {
  ProblemSource source{parse_toml(toml, "advise"), "advise"};
  source.root.put("rule.batch_size", Node::of(study.request.batch_size));
  source.root.put("question.until", Node::of(study.request.steps));
  source.root.put("simulation.runs", Node::of(static_cast<double>(study.effort.runs)));
  Setup setup = read_setup(source, loaded);
  setup.warnings.clear();
  Result result = run_setup(setup, source, study.options);
  const bool cut_short = result.interrupted || result.groups.size() < setup.question.methods.size();
  if (cut_short) throw Interrupted();
  return result;
}

double value_of(const Group& group, const std::string& name) { return group.at(name).values.back(); }

Result tune_schedules(const Study& study, const Setup& loaded, double safe_rate) {
  return ask(study, loaded,
             fmt::format(R"([question]
kind = "schedule"
methods = ["optimal", "constant", "inverse_time", "linear", "cosine", "wsd", "averaged", "simulation"]
max_rate = {}
fidelity = "{}")",
                         safe_rate, advice::fidelity_name(study.effort.tuning)));
}

// Among schedules within a hundredth of each other, the one with the fewest settings.
const Group& best_simple(const Result& schedules) {
  const Group* best = &schedules.at("constant");
  for (const char* name : {"linear", "cosine", "wsd", "inverse_time", "averaged"}) {
    if (value_of(schedules.at(name), "objective") < 0.99 * value_of(*best, "objective")) best = &schedules.at(name);
  }
  return *best;
}

// The recommended rule, predicted as faithfully as can be afforded and then run for real.
Result confirm(const Study& study, const Setup& loaded, const Result& schedules) {
  const Group& best = best_simple(schedules);
  const std::string rule = advice::rule_text(best);
  const std::string method = advice::fidelity_name(study.effort.prediction);
  Result result =
      ask(study, loaded,
          fmt::format("[rule]\n{}\n[question]\nkind = \"curve\"\nmethods = [\"{}\", \"simulation\"]", rule, method));
  Group& predicted = result.groups[0];
  predicted.name = "recommended";
  result.groups[1].name = "confirmation";
  predicted.attributes = {{"schedule", best.name}, {"rule", rule}, {"fidelity", method}};
  const LeastSquares& model = *study.model();
  predicted.set_scalar("starting_loss", "loss at zero weights", advice::starting_loss(model));
  predicted.set_scalar("least_loss", "least loss of any weights", model.least_loss());
  predicted.set_scalar("expected_loss", "expected final loss", model.least_loss() + value_of(predicted, "excess_loss"));
  const double rate = advice::rounded(value_of(schedules.at("constant"), "peak"));
  predicted.set_scalar("recommended_rate", "best constant rate for the budget", rate);
  predicted.set_scalar("spike_chance", "chance of a loss spike at that rate",
                       advice::spike_chance(study, {.rate = constant_schedule(rate),
                                                    .batch = constant_schedule(study.request.batch_size)}));
  return result;
}

template <class Part>
Group timed(Part part) {
  const auto began = std::chrono::steady_clock::now();
  Group group = part();
  group.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  return group;
}

Result study_data(Study study) {
  poll(study.observer("reading"), 0);
  auto tables = std::make_shared<TableFiles>();
  const Loaded raw = read_data(study.request, false, tables);
  if (advice::starting_loss(*raw.model) < 1e-200)
    throw InputError(
        "the target is zero in every row, so there is nothing to learn; name another column as the target");
  poll(study.observer("reading"), 0.5);
  const Loaded scaled = read_data(study.request, true, tables);
  tables.reset();
  const Setup& loaded = (study.request.raw ? raw : scaled).setup;
  study.preparation = loaded.preparation;
  study.raw = raw.model;
  study.standardized = scaled.model;
  study.effort = advice::choose_effort(*study.model(), study.request.steps, study.request.batch_size);

  const Group limits = timed([&] { return advice::limits(study); });
  const double max_rate = value_of(limits, "max_rate");
  const Group spikes = timed([&] { return advice::spikes(study, max_rate); });
  const Group alternatives = timed([&] { return advice::alternatives(study, max_rate); });
  Result result = tune_schedules(study, loaded, value_of(spikes, "safe_rate"));
  const Result confirmed = confirm(study, loaded, result);

  result.groups.insert(result.groups.end(), {limits, spikes, alternatives, confirmed.groups[0], confirmed.groups[1]});
  result.warnings.insert(result.warnings.begin(), loaded.warnings.begin(), loaded.warnings.end());
  for (const Warning& warning : confirmed.warnings)
    result.warnings.push_back({warning.code, "For the recommended schedule: " + warning.text});
  result.attributes["advice"] = study.request.data.filename().string();
  result.attributes["answer"] = advice::advice_text(study, result) + attribute(result, "problem");
  return result;
}

}  // namespace

Result advise(const AdviceRequest& request, const RunOptions& options) {
  try {
    return study_data({.request = completed(request), .options = options});
  } catch (const Interrupted&) {
    return {.interrupted = true};
  }
}

}  // namespace sgdcast
