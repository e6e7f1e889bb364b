#include "run.hpp"

#include <fmt/format.h>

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

}  // namespace

Result run_setup(const Setup& setup, const ProblemSource& source, const RunOptions& options) {
  Result result{.warnings = setup.warnings, .attributes = setup.attributes};
  result.attributes.insert({{"software_version", std::string(version())},
                            {"problem", setup.resolved},
                            {"model", setup.model_name},
                            {"question", std::string(setup.question.kind->name)}});
  for (const Method* method : setup.question.methods) {
    const Observer observer = [&](double fraction) {
      result.interrupted = result.interrupted || (options.progress && !options.progress(method->name, fraction));
      return !result.interrupted;
    };
    Group group{std::string(method->name)};
    const auto began = std::chrono::steady_clock::now();
    try {
      poll(observer, 0);
      with_keys([&] { method->solve({setup, group, result, observer, options.threads}); });
      refuse_nan(group);
    } catch (const Interrupted&) {
      break;
    } catch (const InputError& error) {
      throw source.located(error);
    } catch (const SolverError& error) {
      throw SolverError(fmt::format("{}: {}{}", method->name, error.what(), way_round(setup, method)));
    }
    group.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    if (setup.rule.automatic_rate)
      group.set_scalar("chosen_rate", "learning rate chosen automatically", setup.rule.rate->at(1));
    result.groups.push_back(std::move(group));
  }
  std::ranges::copy(disagreements(setup, result), std::back_inserter(result.warnings));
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
