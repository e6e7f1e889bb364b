// Every model, rule, question and method together. With SGDCAST_WRITE_DOCS set, this also rewrites docs/support.md.
#include "whole/combinations.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <utility>

#include "core/names.hpp"
#include "questions/method.hpp"
#include "questions/read.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

using Words = std::vector<std::string>;

constexpr double grid_tolerance = 0.02;
constexpr double climb = 0.2;  // Of an action's path, in deviations of the equilibrium.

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

Problem trained(const ModelRow& model, const RuleRow& rule, bool has_rate = true) {
  Problem problem = Problem::from_text(model.toml);
  if (model.rate > 0 && has_rate && rule.title != "conjugate gradient" && rule.title != "RLS")
    problem.set("rule.learning_rate", std::to_string(model.rate));
  for (const auto& [key, value] : rule.keys) problem.set("rule." + key, fmt::format(fmt::runtime(value), model.rate));
  return problem;
}

// One method's answer to another question, to check a cell by.
Group witness(const ModelRow& model, const RuleRow& rule, const std::string& question, const std::string& method,
              const Vector& times = {}) {
  Problem problem = trained(model, rule);
  problem.set("question.kind", question);
  problem.set("question.methods", method);
  if (!times.empty()) problem.set("question.times", fmt::format("{}", times));
  return run(problem, {.threads = 1}).groups[0];
}

// One model under one rule, asked one question.
class Cell {
 public:
  Cell(const ModelRow& model, const RuleRow& rule, const QuestionRow& asked)
      : problem_(trained(model, rule, asked.kind != "schedule")) {
    const std::string& question = asked.kind;
    problem_.set("question.kind", question);
    if (question == "curve" || question == "density" || question == "passage" || question == "schedule")
      problem_.set("question.times", model.times);
    if (question == "spectrum") problem_.set("question.modes", "1");
    if (question == "schedule" && !model.objective.empty()) problem_.set("question.objective", model.objective);
    if (question == "passage" && asked.variant.empty()) problem_.set("question.target", model.target);
    // A deadline is both a second target and one that moves.
    if (asked.variant == "targets")
      problem_.set("question.targets", fmt::format("['{}', 't > {}']", model.target, model.rate > 0 ? 20.5 : 0.35));
    if (asked.variant == "tail") problem_.set("question.tail", "true");
    if (asked.variant == "samples") {
      problem_.set("question.controls", "['learning_rate', 'batch_size']");
      problem_.set("question.samples", "3000");
    }
    if (question == "action") {
      if (model.toml.find("std") != std::string::npos) problem_.set("start.std", "");
      problem_.set("question.to", "0");
    }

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

  // Moves a cell that is accepted to where its answer is known.
  void aim(const ModelRow& model, const RuleRow& rule, const QuestionRow& asked) {
    if (asked.variant == "tail" && rule.title != "batch descent")
      problem_.set("rule.learning_rate",
                   fmt::format("{}", 0.999 * witness(model, rule, "stability", "exact").at("max_rate").values[0]));
    if (asked.kind != "action") return;
    const Group rest = witness(model, rule, "equilibrium", "small_noise");
    const Vector& covariance = rest.at("covariance").values;
    Vector to = rest.at("mean").values;
    problem_.set("start.at", fmt::format("{}", to));
    add_scaled(to, climb / std::sqrt(covariance[0]), View(covariance).first(to.size()));
    problem_.set("question.to", fmt::format("{}", to));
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
    for (const std::string name :
         {"excess_loss", "loss", "generalization_error", "mean", "covariance", "survival", "max_rate_mean",
          "optimal_rate", "mse", "safe_rate", "decay_rate", "action", "splitting", "excess_mse"}) {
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

// The last value of a variable, in every group that has it, and in one at least.
void check_value(const Result& result, const std::string& name,
                 const std::function<void(const Group&, double)>& check) {
  size_t holders = 0;
  for (const Group& group : result.groups) {
    if (group.find(name) == nullptr) continue;
    INFO(group.name, " gives ", name);
    check(group, group.at(name).values.back());
    ++holders;
  }
  CHECK_MESSAGE(holders > 0, "no method gives ", name);
}

void check_steady_state(const ModelRow& model, const RuleRow& rule, const Result& result) {
  constexpr double settled = 8000;
  constexpr double transient = 1e-9;  // What is left of the start by then.
  for (const std::string name : {"excess_loss", "excess_mse"}) {
    if (result.groups[0].find(name) == nullptr || rule.title == "averaging") continue;
    const Group runs = witness(model, rule, "curve", "simulation", {settled});
    const double late = runs.at(name).values[0];
    const double noise = 4.5 * runs.at(name + "_stderr").values[0] + transient;
    check_value(result, name, [&](const Group& group, double value) {
      CHECK(std::abs(value - late) <= noise + allowance("stability", group.name) * late);
    });
  }
}

// The mean square cannot be stable where every run diverges, nor unstable where no update enlarges the error.
void check_limit_in_time_order(const Result& result) {
  const Group& first = result.groups.front();
  const Variable* diverges = result.groups.back().find("divergence_rate");
  if (first.name != "exact" || diverges == nullptr || first.find("max_rate") == nullptr) return;
  constexpr double scatter = 0.05;  // Of the simulated rate.
  CHECK(first.at("max_rate").values[0] <= diverges->values[0] * (1 + scatter));
  CHECK(first.at("max_rate").values[0] >= result.groups.back().at("safe_rate").values[0]);
}

// Late on, the mean path nears the minimum at the slowest rate.
void check_relaxation(const ModelRow& model, const RuleRow& rule, const Result& result) {
  const double rate = result.groups[0].at("slowest_rate").values[0];
  const double span = model.rate > 0 ? std::round(1 / rate) : 1 / rate;
  const Vector path =
      witness(model, rule, "density", "small_noise", {10 * span, 11 * span, 12 * span}).at("mean").values;
  const auto at = [&](size_t k) { return View(path).subspan(k * path.size() / 3, path.size() / 3); };
  const double seen = std::log(distance_l1(at(0), at(1)) / distance_l1(at(1), at(2))) / span;
  check_value(result, "slowest_rate", [&](const Group&, double value) { CHECK(value == near(seen, 0.1)); });
}

// Questions that no simulation answers are checked by another question, or by a closed form.
void check_truth(const ModelRow& model, const RuleRow& rule, const QuestionRow& asked, const Result& result) {
  for (const Known& known : model.known) {
    if (known.question != asked.kind || (!known.rule.empty() && known.rule != rule.title)) continue;
    CHECK(result.groups[0].at(known.variable).values.back() == near(known.value, known.tolerance));
  }
  if (asked.variant == "tail") {
    // At the limit of the mean square it is 2. Without noise there is no tail.
    check_value(result, "tail_exponent", [&](const Group&, double value) {
      CHECK((rule.title == "batch descent" ? value == inf : value == near(2, 0.02)));
    });
  } else if (asked.kind == "stability") {
    check_steady_state(model, rule, result);
    check_limit_in_time_order(result);
  } else if (asked.kind == "spectrum") {
    check_relaxation(model, rule, result);
  } else if (asked.kind == "action") {
    // Near a minimum it is the exponent of the normal equilibrium.
    check_value(result, "action", [](const Group&, double value) { CHECK(value == near(square(climb) / 2, 0.05)); });
  }
}

void check_rule_is_heeded(const RuleRow& rule, const QuestionRow& asked, const Result& result, const Result& plain) {
  // Asked for a schedule, the rate in the rule is only the optimiser's first guess, and others may beat it.
  const bool is_guess = asked.kind == "schedule" && rule.keys.size() == 1 && rule.keys[0].first == "learning_rate";
  for (const Group& group : result.groups) {
    const Group* other = plain.find(group.name);
    if (other != nullptr && (!is_guess || (group.name == "optimal" && asked.variant.empty())))
      CHECK_MESSAGE(!same_numbers(group, *other), group.name, " ignores the rule");
  }
}

TEST_CASE("every combination that is accepted heeds its rule, and agrees with another way to its answer") {
  for (const ModelRow& model : model_rows()) {
    for (const QuestionRow& asked : question_rows()) {
      Result plain;
      for (const RuleRow& rule : rule_rows()) {
        INFO(model.title, ", ", asked.title(), ", ", rule.title);
        if (!asked.rules.empty() && std::ranges::count(asked.rules, rule.title) == 0) continue;
        Cell cell(model, rule, asked);
        if (cell.methods.empty()) continue;
        Result result;
        CHECK_NOTHROW((cell.aim(model, rule, asked), result = cell.solve(1)));
        if (result.groups.empty()) continue;
        if (asked.variant != "tail") check_agreement(asked.kind, rule, result);
        CHECK_NOTHROW(check_truth(model, rule, asked, result));
        check_rule_is_heeded(rule, asked, result, plain);
        if (rule.keys.empty()) plain = result;
      }
    }
  }
}

TEST_CASE("the questions above are all that there are") {
  for (const QuestionKind* question : question_table())
    CHECK_MESSAGE(std::ranges::count(question_rows(), question->name, &QuestionRow::kind) > 0, question->name);
}

TEST_CASE("the rules above have every feature") {
  Features seen{Feature::timed_model};  // It is no part of a rule.
  for (const ModelRow& model : model_rows()) {
    for (const RuleRow& rule : rule_rows()) {
      const Cell cell(model, rule, {"curve"});
      if (cell.methods.empty()) continue;
      for (const Demand& demand : cell.demands()) seen = seen | Features{demand.feature};
    }
  }
  for (const Method& method : method_table()) CHECK_MESSAGE(seen.covers(method.takes), method.name);
}

TEST_CASE("every method gives the same bits on 1, 2 and 7 threads") {
  for (const ModelRow& model : model_rows()) {
    for (const QuestionRow& asked : question_rows()) {
      INFO(model.title, ", ", asked.title());
      Cell cell(model, rule_rows()[0], asked);
      if (cell.methods.empty()) continue;
      cell.aim(model, rule_rows()[0], asked);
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
  Words every;
  for (const RuleRow& rule : rule_rows()) {
    if (!rule.is_listed) continue;
    every.push_back(rule.title);
    for (const QuestionRow& asked : question_rows()) {
      for (const std::string& method : Cell(model, rule, asked).methods) {
        served[{asked.title(), method}].push_back(rule.title);
        if (taken.empty() || taken.back() != rule.title) taken.push_back(rule.title);
      }
    }
  }
  std::string text = fmt::format("{}\n\n| question | methods | rules |\n|---|---|---|\n",
                                 model.rate == 0 ? "It has no rule." : "Rules: " + rules_in_words(taken, every) + ".");
  for (const QuestionRow& asked : question_rows()) {
    std::vector<std::pair<Words, Words>> rows;  // Methods that serve the same rules share a row.
    for (const std::string& method : method_names(asked.kind)) {
      const Words& rules = served[{asked.title(), method}];
      if (rules.empty() || !asked.rules.empty()) continue;
      auto row = std::ranges::find(rows, rules, &std::pair<Words, Words>::first);
      if (row == rows.end()) row = rows.insert(row, {rules, {}});
      row->second.push_back("`" + method + "`");
    }
    for (const auto& [rules, methods] : rows) {
      text += fmt::format("| {} | {} | {} |\n", asked.title(), listed(methods, ", "),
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
  std::string previous;
  for (const ModelRow& model : model_rows()) {
    const std::string section = model_section(model);
    if (section != std::exchange(previous, section)) expected += "\n## " + model.title + "\n\n" + section;
  }
  if (std::getenv("SGDCAST_WRITE_DOCS") != nullptr) std::ofstream(path) << expected;
  CHECK_MESSAGE((contents(path) == expected), "to update it, run: SGDCAST_WRITE_DOCS=1 scripts/test -R combinations");
}

}  // namespace
}  // namespace sgdcast::testing
