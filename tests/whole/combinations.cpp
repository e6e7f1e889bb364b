// Every model, rule, question and method together. With SGDCAST_WRITE_DOCS set, this also rewrites docs/support.md.
#include "whole/combinations.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <map>

#include "core/names.hpp"
#include "questions/method.hpp"
#include "questions/read.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

using Words = std::vector<std::string>;

constexpr std::array questions{"curve", "stability", "density", "equilibrium", "passage", "spectrum", "schedule"};
constexpr double grid_tolerance = 0.02;

Words method_names(std::string_view question) {
  Words names;
  for (const Method& method : method_table()) {
    if (method.question->name == question && std::ranges::count(names, method.name) == 0)
      names.emplace_back(method.name);
  }
  return names;
}

std::string objection(const Problem& problem) {
  return refusal([&] { problem.resolved(); });
}

// One model under one rule, asked one question.
class Cell {
 public:
  Cell(const ModelRow& model, const RuleRow& rule, const std::string& question)
      : problem_(Problem::from_text(model.toml)) {
    problem_.set("question.kind", question);
    if (question != "stability" && question != "equilibrium" && question != "spectrum")
      problem_.set("question.times", model.times);
    if (question == "spectrum") problem_.set("question.modes", "1");
    if (question == "schedule" && !model.objective.empty()) problem_.set("question.objective", model.objective);
    if (question == "passage") problem_.set("question.target", model.target);
    if (model.rate > 0 && question != "schedule" && rule.title != "conjugate gradient" && rule.title != "RLS")
      problem_.set("rule.learning_rate", std::to_string(model.rate));
    for (const auto& [key, value] : rule.keys)
      problem_.set("rule." + key, fmt::format(fmt::runtime(value), model.rate));

    std::string accepted;
    for (const std::string& method : method_names(question)) {
      problem_.set("question.methods", method);
      if (const std::string reason = objection(problem_); reason.empty()) {
        methods.push_back(method);
        accepted += "'" + method + "',";
      } else {  // "problem: KEY: why"
        CHECK_MESSAGE((reason.starts_with("problem") && std::ranges::count(reason, ':') >= 2), reason);
        const auto is_named = [&](const auto& key) { return reason.find("rule." + key.first) != std::string::npos; };
        if (reason.find("does not take") != std::string::npos && model.rate > 0)
          CHECK_MESSAGE(std::ranges::any_of(rule.keys, is_named), reason);
      }
    }
    problem_.set("question.methods", "[" + accepted + "]");
    if (!methods.empty()) lighten(model, rule, question);
  }

  Result solve(int threads) const { return run(problem_, {.threads = threads}); }
  std::vector<Demand> demands() const { return demands_of(read_setup(problem_.source())); }

  Words methods;  ///< Those that accept it.

 private:
  void lighten(const ModelRow& model, const RuleRow& rule, const std::string& question) {
    const auto offer = [&](const char* key, const std::string& value) {
      Problem changed = problem_;
      changed.set(key, value);
      if (objection(changed).empty()) problem_ = changed;
    };
    offer("grid.tolerance", std::to_string(grid_tolerance));
    offer("grid.bounds", model.bounds);
    const bool is_line = std::ranges::count(model.bounds, '[') == 2;
    // Batches leave too little noise for a coarse grid, so there it is refined as usual, or is finer.
    const bool has_batches = rule.title.find("batch") != std::string::npos;
    const bool refines = has_batches && (is_line || (question != "passage" && question != "spectrum"));
    const char* line_cells = rule.title.ends_with("momentum") ? "44" : "80";
    if (!refines) offer("grid.cells", is_line ? line_cells : has_batches && question == "spectrum" ? "54" : "36");
    offer("fokker_planck.diffusion", "variance");
    offer("simulation.runs", methods.size() > 1 && rule.title != "batch descent" ? "500" : "64");
    offer("simulation.max_steps", question == "passage" && model.rate > 0 ? "40" : methods.size() > 1 ? "1000" : "40");
    offer("simulation.dimension", "300");
  }

  Problem problem_;
};

bool same_numbers(const Group& a, const Group& b) {
  return std::ranges::equal(a.variables, b.variables, [](const Variable& x, const Variable& y) {
    return x.name == y.name && (x.name == "learning_rate" || x.read(0, x.size()) == y.read(0, y.size()));
  });
}

// What a method may be off by, relative to the largest value of a variable, beyond the simulation's own error.
double allowance(const std::string& question, const std::string& method) {
  if (method == "exact") return question == "curve" || question == "stability" ? 1e-9 : grid_tolerance;
  // These leave out what the rows' fourth moments add, which on six rows is much.
  return method == "gaussian" || method == "diagonal" ? 0.3 : 0.1;
}

void check_agreement(const std::string& question, const RuleRow& rule, const Result& result) {
  const bool builds_up = rule.title.ends_with("momentum");
  // The simulation comes last. Without one, the best predictor comes first.
  const Group& reference = result.find("simulation") != nullptr ? result.groups.back() : result.groups.front();
  for (const Group& group : result.groups) {
    if (question == "schedule" && group.name != "optimal" && group.name != "simulation") {
      // Averaging is no schedule, so it alone may win.
      const Group* optimal = result.find("optimal");
      const double least = optimal == nullptr || group.name == "averaged" ? 0 : optimal->at("objective").values[0];
      CHECK_MESSAGE(group.at("objective").values[0] >= least * (1 - 1e-3), group.name, " beats optimal");
      continue;
    }
    // It holds only long after the step has built up; the tests of the LMS filter follow it there.
    if (group.name == "asymptotic" && builds_up) continue;
    // Without noise, passage is a sharp front that the fixed grid cannot resolve. It must then own up to its error.
    const Variable* estimate =
        question == "passage" && rule.title == "batch descent" ? group.find("error_estimate") : nullptr;
    const double admitted = estimate != nullptr ? estimate->values[0] : 0;
    size_t compared = 0;
    for (const std::string name : {"excess_loss", "loss", "generalization_error", "mean", "covariance", "survival",
                                   "max_rate_mean", "optimal_rate", "mse", "safe_rate", "decay_rate"}) {
      if (group.find(name) == nullptr || reference.find(name) == nullptr) continue;
      ++compared;
      const Vector& got = group.at(name).values;
      const Vector& expected = reference.at(name).values;
      const Variable* error = reference.find(name + "_stderr");
      REQUIRE(got.size() == expected.size());
      for (size_t i = 0; i < got.size(); ++i) {
        if (got[i] == expected[i]) continue;
        const double noise = error != nullptr ? 4.5 * error->values[i] : 0;
        CHECK_MESSAGE(
            std::abs(got[i] - expected[i]) <= noise + admitted + allowance(question, group.name) * max_abs(expected),
            group.name, " gives ", name, "[", i, "] = ", got[i], ", and ", reference.name, " ", expected[i]);
      }
    }
    CHECK_MESSAGE(compared > 0, group.name, " has nothing to compare");
  }
}

TEST_CASE("every combination that is accepted heeds its rule, and its methods agree") {
  for (const ModelRow& model : model_rows()) {
    for (const std::string question : questions) {
      Result plain;
      for (const RuleRow& rule : rule_rows()) {
        INFO(model.title, ", ", question, ", ", rule.title);
        const Cell cell(model, rule, question);
        if (cell.methods.empty()) continue;
        Result result;
        CHECK_NOTHROW(result = cell.solve(1));
        if (result.groups.empty()) continue;
        check_agreement(question, rule, result);
        for (const Group& group : result.groups) {
          // Asked for a schedule, the rate in the rule is only the optimiser's first guess.
          if (question == "schedule" && rule.keys.size() == 1 && rule.keys[0].first == "learning_rate" &&
              group.name != "optimal")
            continue;
          const Group* other = plain.find(group.name);
          CHECK_MESSAGE((other == nullptr || !same_numbers(group, *other)), group.name, " ignores the rule");
        }
        if (rule.keys.empty()) plain = result;
      }
    }
  }
}

TEST_CASE("the rules above have every feature") {
  Features seen{Feature::timed_model};  // It is no part of a rule.
  for (const ModelRow& model : model_rows()) {
    for (const RuleRow& rule : rule_rows()) {
      const Cell cell(model, rule, "curve");
      if (cell.methods.empty()) continue;
      for (const Demand& demand : cell.demands()) seen = seen | Features{demand.feature};
    }
  }
  for (const Method& method : method_table()) CHECK_MESSAGE(seen.covers(method.takes), method.name);
}

TEST_CASE("every method gives the same bits on 1, 2 and 7 threads") {
  for (const ModelRow& model : model_rows()) {
    for (const std::string question : questions) {
      INFO(model.title, ", ", question);
      const Cell cell(model, rule_rows()[0], question);
      if (cell.methods.empty()) continue;
      const Result alone = cell.solve(1);
      for (const int threads : {2, 7})
        CHECK(std::ranges::equal(cell.solve(threads).groups, alone.groups, same_numbers));
    }
  }
}

std::string rules_in_words(const Words& served, const Words& all) {
  Words others;
  std::ranges::copy_if(all, std::back_inserter(others),
                       [&](const auto& rule) { return std::ranges::count(served, rule) == 0; });
  if (others.empty()) return "all";
  return others.size() < served.size() ? "all but " + listed(others, ", ") : listed(served, ", ");
}

std::string model_section(const ModelRow& model) {
  std::map<std::pair<std::string, std::string>, Words> served;
  Words taken;
  for (const RuleRow& rule : rule_rows()) {
    for (const std::string question : questions) {
      for (const std::string& method : Cell(model, rule, question).methods) {
        served[{question, method}].push_back(rule.title);
        if (taken.empty() || taken.back() != rule.title) taken.push_back(rule.title);
      }
    }
  }
  Words every;
  for (const RuleRow& rule : rule_rows()) every.push_back(rule.title);
  std::string text = fmt::format("\n## {}\n\n{}\n\n| question | methods | rules |\n|---|---|---|\n", model.title,
                                 model.rate == 0 ? "It has no rule." : "Rules: " + rules_in_words(taken, every) + ".");
  for (const std::string question : questions) {
    std::vector<std::pair<Words, Words>> rows;  // Methods that serve the same rules share a row.
    for (const std::string& method : method_names(question)) {
      const Words& rules = served[{question, method}];
      if (rules.empty()) continue;
      auto row = std::ranges::find(rows, rules, &std::pair<Words, Words>::first);
      if (row == rows.end()) row = rows.insert(row, {rules, {}});
      row->second.push_back("`" + method + "`");
    }
    for (const auto& [rules, methods] : rows) {
      text += fmt::format("| `{}` | {} | {} |\n", question, listed(methods, ", "),
                          model.rate == 0 ? "" : rules_in_words(rules, taken));
    }
  }
  return text;
}

TEST_CASE("docs/support.md lists exactly what is accepted") {
  const std::filesystem::path path = source_folder() / "docs/support.md";
  const std::string page = contents(path);
  const std::string mark = "<!-- The rest is written by tests/whole/combinations.cpp. -->\n";
  REQUIRE(page.find(mark) != std::string::npos);
  std::string expected = page.substr(0, page.find(mark)) + mark;
  for (const ModelRow& model : model_rows()) expected += model_section(model);
  if (std::getenv("SGDCAST_WRITE_DOCS") != nullptr) std::ofstream(path) << expected;
  CHECK_MESSAGE((contents(path) == expected), "to update it, run: SGDCAST_WRITE_DOCS=1 scripts/test -R combinations");
}

}  // namespace
}  // namespace sgdcast::testing
