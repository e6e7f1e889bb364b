#include <fmt/format.h>

#include "competitive/competitive.hpp"
#include "core/names.hpp"
#include "custom/formula_model.hpp"
#include "diffusion/diffusion.hpp"
#include "linear/covariance.hpp"
#include "problem/readers.hpp"

namespace sgdcast {
namespace {

// The state's names become the axes of the result, beside these.
Names read_state(const Section& model, Scope& scope) {
  const Names taken{"density", "mass",          "mean",           "covariance",  "component",     "component2",
                    "region",  "region_mass",   "moment",         "power",       "order",         "degree",
                    "runs",    "tail_exponent", "error_estimate", "jump_moment", "learning_rate", "time_step"};
  Names names = model.texts("state");
  if (names.size() > max_formula_dimension)
    model.fail("state", fmt::format("it may have {} components", max_formula_dimension));
  for (size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::count(taken, names[i]) > 0)
      model.fail("state", fmt::format("{} is the name of a result; choose another", names[i]));
    declare(model, "state", names[i], Formula::variable(i), scope);
  }
  read_constants(model, scope);
  return names;
}

Reader read_custom(const Section& model, const std::filesystem::path& /*folder*/, Setup& setup) {
  Scope scope;
  const Names names = read_state(model, scope);
  SampledUpdate update;
  const Section random = model.table("random");
  for (const std::string& name : random.keys()) {
    declare(model, "random", name, Formula::variable(names.size() + update.laws.size()), scope);
    update.laws.push_back(random.law(name));
  }
  const std::string source = model.one_of({"loss", "update"});
  if (source.empty()) model.fail("", "a custom model needs loss = \"formula\" or update = [\"formula\", ...]");
  if (source == "update") update.direction = model.formulas("update", scope, names.size());
  for (size_t i = 0; source == "loss" && i < names.size(); ++i)
    update.direction.push_back(-model.formula("loss", scope).derivative(i));
  setup.model = views_of(std::move(update), names);
  return read_start;
}

Reader read_competitive(const Section& model, const std::filesystem::path& /*folder*/, Setup& setup) {
  const Range size{1e-50, 1e50};
  const double width = model.number("width", size);
  setup.model = views_of(competitive_update(width, model.number("height", size)));
  return read_start;
}

// Grids check every node; this catches a wrong matrix for the other methods too, and before any work.
void read_diffusion_start(const Section& start, Setup& setup) {
  read_start(start, setup);
  if (setup.question.times.empty()) return;
  const Linearisation local =
      setup.model.diffusion.make(setup.context())->linearise(setup.question.end() * 1e-9, setup.start.at);
  if (!all_finite(local.drift))
    throw InputError("model.drift", "the drift is not finite at the start; correct it, or move start.at");
  const char* fault = !all_finite(local.noise.values) ? "finite"
                      : !is_symmetric(local.noise)    ? "symmetric"
                      : !as_covariance(local.noise)   ? "positive semidefinite"
                                                      : nullptr;
  if (fault != nullptr)
    throw InputError(
        "model.diffusion",
        fmt::format("the diffusion is not {} at the start; it is half the covariance that the noise adds per unit time",
                    fault));
}

Reader read_diffusion(const Section& model, const std::filesystem::path& /*folder*/, Setup& setup) {
  Scope scope;
  const Names names = read_state(model, scope);
  const size_t d = names.size();
  scope["t"] = Formula::variable(d);
  const std::vector<Formula> drift = model.formulas("drift", scope, d);
  std::vector<Formula> diffusion;
  const Node& rows = model.take("diffusion");
  const auto is_full = [d](const Node& list) { return list.kind == Node::Kind::list && list.items.size() == d; };
  if (rows.kind == Node::Kind::matrix) {
    for (const double value : model.matrix("diffusion", d, d).values) diffusion.emplace_back(value);
  } else if (is_full(rows) && std::ranges::all_of(rows.items, is_full)) {
    for (size_t k = 0; k < d * d; ++k)
      diffusion.push_back(model.formula_of("diffusion", rows.items[k / d].items[k % d], scope));
  } else if (d == 1) {
    diffusion = model.formulas("diffusion", scope, 1);
  } else {
    model.fail("diffusion", fmt::format("it must be {0} rows of {0} formulas", d));
  }
  setup.model = views_of(std::make_shared<const FormulaDiffusion>(names, drift, diffusion));
  return read_diffusion_start;
}

}  // namespace

void declare(const Section& model, std::string_view key, const std::string& name, const Formula& meaning, Scope& scope,
             const Names& reserved) {
  Names closed{"t", "pi", "and", "or", "not"};
  closed.insert(closed.begin() + 1, reserved.begin(), reserved.end());
  if (!is_free_name(name) || std::ranges::count(closed, name) > 0 || name.size() > 100) {
    model.fail(key, fmt::format("\"{}\" cannot be a name; use letters, digits and _, and not {}", printable(name),
                                listed(closed, ", ")));
  }
  if (!scope.emplace(name, meaning).second) model.fail(key, fmt::format("the name {} is used twice", name));
}

void read_constants(const Section& model, Scope& scope, const Names& reserved) {
  const Section constants = model.table("constants");
  for (const std::string& name : constants.keys()) {
    declare(model, "constants", name, 0, scope, reserved);
    scope[name] = constants.number(name);
  }
}

ModelReader custom_reader() { return {"custom", {"state", "loss", "update", "random", "constants"}, read_custom}; }

ModelReader competitive_reader() { return {"competitive", {"width", "height"}, read_competitive}; }

ModelReader diffusion_reader() { return {"diffusion", {"state", "drift", "diffusion", "constants"}, read_diffusion}; }

}  // namespace sgdcast
