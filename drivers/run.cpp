#include "run.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>

#include "questions/method.hpp"
#include "sgdcast/learning.hpp"
#include "toolkit/keys.hpp"

namespace sgdcast {
namespace {

void refuse_nan(const Group& group) {
  for (const Variable& variable : group.variables) {
    if (std::ranges::any_of(variable.values, [](double x) { return std::isnan(x); })) {
      throw SolverError(
          fmt::format("{} came out undefined; rescale the problem, or try another method", variable.name));
    }
  }
}

// The remedy when one of several methods fails.
std::string way_round(const Setup& setup, const Method* failed) {
  std::vector<std::string> others;
  for (const Method* method : setup.question.methods) {
    if (method != failed) others.emplace_back(method->name);
  }
  return others.empty() ? "" : ". To go on without it, set question.methods = " + write_toml_value(Node::list(others));
}

// Adds the method's group, unless it is stopped.
void solve(const Method& method, const Setup& setup, const RunOptions& options, Result& result) {
  const Observer observer = [&](double fraction) {
    result.interrupted = result.interrupted || (options.progress && !options.progress(method.name, fraction));
    return !result.interrupted;
  };
  Group group{std::string(method.name)};
  const auto began = std::chrono::steady_clock::now();
  try {
    poll(observer, 0);
    with_keys([&] { method.solve({setup, group, result, observer, options.threads}); });
  } catch (const Interrupted&) {
    return;
  }
  refuse_nan(group);
  group.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  if (setup.rule.automatic_rate)
    group.set_scalar("chosen_rate", "learning rate chosen automatically", setup.rule.rate->at(1));
  result.groups.push_back(std::move(group));
}

// Those that fail are left out. If all do, real runs stand in for them, however long they take.
void solve_defaults(const Setup& setup, const RunOptions& options, Result& result) {
  std::vector<const Method*> queue = setup.question.methods;
  Names reasons;
  for (size_t k = 0; k < queue.size() && !result.interrupted; ++k) {
    const size_t warnings = result.warnings.size();
    try {
      solve(*queue[k], setup, options, result);
      continue;
    } catch (const SolverError& error) {
      reasons.push_back(fmt::format("{} has no answer: {}.", queue[k]->name, error.what()));
    } catch (const InputError& error) {
      // Its remedy is in the problem, so it stands unless another method can do without.
      if (error.key() != "question.methods" && result.groups.empty() && k + 1 == queue.size()) throw;
      reasons.push_back(fmt::format("{} has no answer: {}.", queue[k]->name, error.what()));
    }
    result.warnings.resize(warnings);
    result.warnings.push_back({"method_failed", reasons.back()});
    if (reasons.size() < queue.size() || queue[k]->is_sampled) continue;
    std::ranges::copy_if(
        methods_for(*setup.question.kind, setup.model), std::back_inserter(queue),
        [&](const Method* method) { return method->is_sampled && refusal_of(*method, setup).empty(); });
  }
  if (reasons.empty() || result.interrupted) return;
  if (result.groups.empty()) throw SolverError(fmt::format("{}", fmt::join(reasons, " ")));
  Names answered;
  for (const Group& group : result.groups) answered.push_back(group.name);
  restate(result, "question.methods", Node::list(answered));
}

void solve_named(const Setup& setup, const RunOptions& options, Result& result) {
  for (const Method* method : setup.question.methods) {
    try {
      if (!result.interrupted) solve(*method, setup, options, result);
    } catch (const SolverError& error) {
      throw SolverError(fmt::format("{}: {}{}", method->name, error.what(), way_round(setup, method)));
    }
  }
}

// Where schedules are ranked, the rule's own is only a guess.
void review_rule(const Setup& setup, const RunOptions& options, Result& result) try {
  if (!setup.model.review || setup.question.kind->ranks || result.interrupted) return;
  const Observer observer = [&](double fraction) { return !options.progress || options.progress("limits", fraction); };
  for (const auto& [code, text] : setup.model.review(setup.context(observer))) result.warnings.push_back({code, text});
} catch (const Interrupted&) {
  result.interrupted = true;
}

}  // namespace

Result run_setup(const Setup& setup, const ProblemSource& source, const RunOptions& options) {
  Result result{.warnings = setup.warnings, .attributes = setup.attributes};
  result.attributes.insert({{"software_version", std::string(version())},
                            {"problem", setup.resolved},
                            {"model", setup.model_name},
                            {"question", std::string(setup.question.kind->name)}});
  try {
    (setup.question.has_default_methods ? solve_defaults : solve_named)(setup, options, result);
    review_rule(setup, options, result);
  } catch (const InputError& error) {
    throw source.located(error);
  }
  compare_methods(setup, result);
  return result;
}

Result run(const Problem& problem, const RunOptions& options) {
  return run_setup(read_setup(problem.source()), problem.source(), options);
}

Result run(const Problem& problem, const std::shared_ptr<const LearningModel>& model, const RunOptions& options) {
  if (!model) throw InputError("the model is null");
  return run_setup(read_setup(problem.source(), {.model_name = "own", .model = own_views(model)}), problem.source(),
                   options);
}

std::string Problem::resolved() const { return read_setup(*source_).resolved; }

std::string_view version() { return SGDCAST_VERSION; }

}  // namespace sgdcast
