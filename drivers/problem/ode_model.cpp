// The keys of typed ordinary differential equations.
#include <fmt/format.h>

#include "core/names.hpp"
#include "formula/breakpoints.hpp"
#include "problem/readers.hpp"
#include "typed/typed_ode.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_names = 1000;
constexpr size_t max_controls = 100;
constexpr size_t max_budgets = 20;
constexpr double max_size = 2e6;

Summer summer_of(const TypedOde& equations) {
  if (equations.copies == 0) return {};
  return [copies = equations.copies](const Formula& term) { return typed::sum_over(term, copies); };
}

Names reserved_by(const TypedOde& equations) { return equations.copies > 0 ? Names{"i", "sum"} : Names(); }

// A name under which the result will have a variable.
void declare_stored(const Section& model, std::string_view key, const std::string& name, const Formula& meaning,
                    TypedOde& equations) {
  declare(model, key, name, meaning, equations.scope, reserved_by(equations));
  if (name.ends_with("_stderr") || name == "point_status" || name.starts_with("warned_"))
    model.fail(key, fmt::format("{} is like the name of a result; choose another", name));
}

Names few(const Section& section, std::string_view key, Names names, size_t most) {
  if (names.size() > most) section.fail(key, fmt::format("it may have {} names", most));
  return names;
}

// The names that stand for numbers, and with `has_time` also t.
Scope constants_of(const TypedOde& equations, bool has_time = false) {
  Scope scope = equations.scope;
  std::erase_if(scope,
                [&](const auto& entry) { return !entry.second.is_constant() && !(has_time && entry.first == "t"); });
  return scope;
}

double read_number(const Section& section, std::string_view key, const TypedOde& equations) {
  const double value = section.formula(key, constants_of(equations)).node().value;
  if (!(std::abs(value) <= 1e100)) section.fail(key, "it must be a number of size at most 1e100");
  return value;
}

Formula single(const Section& section, std::string_view key, const Formula& formula, const std::string& what) {
  if (typed::is_indexed(formula))
    section.fail(key,
                 fmt::format("{} must be one number, but has a value for each i; add them up with sum(...)", what));
  return formula;
}

// Each is first read with the others as inputs, which shows what it uses, and then again after those.
void read_definitions(const Section& model, TypedOde& equations) {
  const Section define = model.table("define");
  const Names names = few(model, "define", define.keys(), max_names);
  const size_t first = equations.states.size() + equations.controls.size();
  for (size_t k = 0; k < names.size(); ++k)
    declare_stored(model, "define", names[k], typed::input(first + k, false), equations);
  const auto parsed = [&](size_t k) { return define.formula(names[k], equations.scope, summer_of(equations)); };
  std::vector<std::vector<size_t>> uses;
  uses.reserve(names.size());
  for (size_t k = 0; k < names.size(); ++k) uses.push_back(typed::Graph({parsed(k)}).inputs());
  equations.definitions.resize(names.size());
  Names chain;
  const std::function<void(size_t)> resolve = [&](size_t k) {
    if (!equations.definitions[k].name.empty()) return;
    if (const auto again = std::ranges::find(chain, names[k]); again != chain.end()) {
      const Names cycle(again, chain.end());
      model.fail("define", cycle.size() == 1 ? names[k] + " is defined by itself, which is a cycle"
                                             : listed(cycle, " and ") + " are defined by each other, in a cycle");
    }
    chain.push_back(names[k]);
    for (const size_t input : uses[k]) {
      if (input >= first) resolve(input - first);
    }
    chain.pop_back();
    const Formula formula = equations.scope[names[k]] = parsed(k);
    equations.definitions[k] = {names[k], formula, typed::is_indexed(formula)};
  };
  for (size_t k = 0; k < names.size(); ++k) resolve(k);
}

void read_values(const Section& controls, const Setup& setup, TypedOde& equations) {
  for (size_t c = 0; c < equations.controls.size(); ++c) {
    TypedOde::Input& input = equations.controls[c];
    const Section control = controls.table(input.name);
    const Range range{input.low, input.high};
    if (control.has("value", Node::Kind::table)) {
      input.value = read_schedule(control, "value", setup, range);
    } else if (control.has("value")) {
      input.value = formula_schedule(control.formula("value", constants_of(equations, true)));
      check_schedule(control, "value", *input.value, setup, range);
    } else if (std::ranges::count(equations.open, c) == 0) {
      controls.fail(input.name, fmt::format("the control {} is not optimised here, so it needs a value: a number, a "
                                            "formula in t, or {{ times, values }}",
                                            input.name));
    }
  }
}

void read_first_state(const Section& start, Setup& setup, const TypedOde& equations) {
  const size_t count = equations.states.size();
  if (!start.has("at")) start.record("at", Node::of(0));
  std::vector<Formula> formulas(1);
  if (start.has("at")) formulas = start.formulas("at", equations.scope, 0, summer_of(equations));
  if (formulas.size() != 1 && formulas.size() != count)
    start.fail("at", fmt::format("it needs one entry for each of the {} names in model.state, or one for all", count));
  formulas.resize(count, Formula(formulas[0]));
  if (!typed::Graph(formulas).inputs().empty()) start.fail("at", "it cannot depend on the state or on a control");
  for (size_t k = 0; k < count; ++k) {
    if (!equations.states[k].is_indexed) single(start, "at", formulas[k], "the start of " + equations.states[k].name);
  }
  setup.start.at = equations.state_from(formulas);
  setup.has_start = true;
  if (!(max_abs(setup.start.at) <= 1e100)) start.fail("at", "it must give numbers of size at most 1e100");
}

Reader read_equations(const Section& model, const std::filesystem::path& /*folder*/, Setup& setup) {
  TypedOde equations;
  const Names names = few(model, "state", model.texts("state"), max_names);
  const Names indexed = model.has("indexed") ? model.texts("indexed") : Names();
  equations.scope["t"] = Formula::variable(typed::time_variable);
  if (!indexed.empty() || model.has("dimension")) {
    equations.copies = static_cast<size_t>(
        model.number("dimension", Range::count(1, std::floor(max_size / std::max<size_t>(indexed.size(), 2)))));
    equations.scope["i"] = Formula::variable(typed::index_variable);
  }
  for (const std::string& name : indexed) {
    if (std::ranges::count(names, name) == 0)
      model.fail("indexed", fmt::format("{} is not in model.state.{}", printable(name), suggestion(name, names)));
  }
  for (const std::string& name : names) {
    const bool is_indexed = std::ranges::count(indexed, name) > 0;
    declare_stored(model, "state", name, typed::input(equations.states.size(), is_indexed), equations);
    equations.states.push_back({name, 0, is_indexed});
  }
  read_constants(model, equations.scope, reserved_by(equations));
  const Section controls = model.table("controls");
  for (const std::string& name : few(model, "controls", controls.keys(), max_controls)) {
    declare_stored(model, "controls", name, typed::input(names.size() + equations.controls.size(), false), equations);
    equations.controls.push_back({name});
  }
  read_definitions(model, equations);
  for (TypedOde::Input& input : equations.controls) {
    const Section control = controls.table(input.name);
    control.allow({"low", "high", "value"});
    if (control.has("low")) input.low = read_number(control, "low", equations);
    if (control.has("high")) input.high = read_number(control, "high", equations);
    if (input.low > input.high) control.fail("high", "it is below low");
  }
  const std::vector<Formula> rates = model.formulas("derivative", equations.scope, names.size(), summer_of(equations));
  for (size_t k = 0; k < names.size(); ++k) {
    TypedOde::Named& state = equations.states[k];
    state.formula =
        state.is_indexed ? rates[k] : single(model, "derivative", rates[k], "the derivative of " + names[k]);
  }
  setup.attributes["typed_names"] = "true";
  setup.model = views_of(std::make_shared<const TypedOde>(std::move(equations)));
  // The values depend on the question, which is read by then.
  return [controls](const Section& start, Setup& own) {
    const auto complete = std::make_shared<TypedOde>(*own.model.equations);
    read_values(controls, own, *complete);
    read_first_state(start, own, *complete);
    own.model.equations = complete;
  };
}

void read_budgets(const Section& question, TypedOde& equations) {
  const Node& given = question.take("budgets");
  if (given.kind != Node::Kind::list || given.items.size() > max_budgets ||
      std::ranges::any_of(given.items, [](const Node& item) { return item.kind != Node::Kind::table; })) {
    question.fail("budgets", fmt::format(R"(it must be a list of up to {} such as {{ of = "formula", at_most = 10 }})",
                                         max_budgets));
  }
  question.for_each_item("budgets", [&](const Section& one) {
    const Section budget = one.table("budgets");
    budget.allow({"of", "at_most", "exactly"});
    const std::string key = budget.one_of({"at_most", "exactly"});
    if (key.empty()) question.fail("budgets", "each needs at_most = NUMBER or exactly = NUMBER");
    equations.budgets.push_back(
        {single(budget, "of", budget.formula("of", equations.scope, summer_of(equations)), "it"),
         read_number(budget, key, equations), key == "exactly"});
  });
}

void refuse_result_names(const TypedOde& equations) {
  Names taken{"objective",  "knot",           "multiplier",          "index", "switching", "control",
              "optimality", "error_estimate", "gradient_evaluations"};
  if (!equations.budgets.empty()) taken.insert(taken.end(), {"spent", "price", "budget"});
  for (const size_t c : equations.open) taken.push_back("knot_" + equations.controls[c].name);
  for (const TypedOde::Named& each : equations.reported()) {
    if (std::ranges::count(taken, each.name) > 0)
      throw InputError("model", fmt::format("{} is the name of a result of schedule; choose another", each.name));
  }
}

}  // namespace

ModelReader ode_reader() {
  return {"ode", {"state", "derivative", "constants", "define", "controls", "indexed", "dimension"}, read_equations};
}

void read_goal(const Section& question, Setup& setup) {
  const auto equations = std::make_shared<TypedOde>(*setup.model.equations);
  Names all;
  for (const TypedOde::Input& control : equations->controls) all.push_back(control.name);
  if (all.empty())
    throw InputError("model.controls", "a schedule needs a control, such as { u = { low = 0, high = 1 } }");
  const Names& open = setup.question.controls = question.has("controls") ? question.texts("controls") : all;
  question.record("controls", Node::list(open));
  for (const std::string& name : open) {
    if (std::ranges::count(all, name) != 1 || std::ranges::count(open, name) != 1)
      question.fail("controls",
                    fmt::format("it may hold {}, each once.{}", listed(all, " and "), suggestion(name, all)));
    const size_t c = equations->open.emplace_back(std::ranges::find(all, name) - all.begin());
    if (equations->controls[c].low == equations->controls[c].high)
      question.fail("controls",
                    fmt::format("the bounds of {} leave no choice; give it a value, and leave it out here", name));
  }
  if (!question.has("objective") && !question.has("running_cost"))
    question.fail("objective", R"(give objective = "formula" for the last time, or running_cost = "formula", or both)");
  const auto cost = [&](std::string_view key) -> Formula {
    return question.has(key)
               ? single(question, key, question.formula(key, equations->scope, summer_of(*equations)), "it")
               : 0;
  };
  equations->objective = cost("objective");
  equations->running_cost = cost("running_cost");
  for (const size_t input : typed::Graph({equations->objective}).inputs()) {
    if (input < equations->states.size()) continue;
    question.fail("objective",
                  fmt::format("it depends on the control {}, which one instant cannot fix; use running_cost",
                              all[input - equations->states.size()]));
  }
  if (question.has("budgets")) read_budgets(question, *equations);
  refuse_result_names(*equations);
  setup.model.equations = equations;
}

}  // namespace sgdcast
