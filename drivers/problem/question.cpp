#include <fmt/format.h>

#include "core/names.hpp"
#include "problem/readers.hpp"
#include "questions/method.hpp"

namespace sgdcast {
namespace {

constexpr double max_time = 1e12;
constexpr size_t max_times = 100'000;
constexpr size_t max_regions = 100;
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

Vector read_times(const Section& question, const Setup& setup) {
  const std::string key = question.one_of({"until", "times"});
  if (key.empty()) question.fail("until", "this question needs until = LAST_TIME or times = [...]");
  if (key == "until") {
    const double until =
        question.number("until", setup.counts_updates ? Range::count(1, max_time) : Range{1e-100, max_time});
    const size_t dimension = setup.model->dimension();
    const size_t intervals = setup.question.kind != "density" || dimension == 1 ? 100 : dimension == 2 ? 20 : 5;
    return spaced_times(until, intervals, question.choice("spacing", {"linear", "log"}, 0) == 1, setup.counts_updates);
  }
  Vector times = question.numbers("times", {0, max_time, setup.counts_updates});
  if (times.size() > max_times) question.fail("times", fmt::format("it may list {} times", max_times));
  if (std::ranges::adjacent_find(times, std::greater_equal()) != times.end())
    question.fail("times", "they must increase");
  return times;
}

void read_controls(const Section& question, Setup& setup) {
  if (setup.question.end() == 0) question.fail("times", "the window is empty; the last time must be above zero");
  if (question.has("max_rate")) setup.question.max_rate = question.number("max_rate", {1e-100, 1e100});
  if (setup.model_kind == "least_squares") {
    setup.settings.fidelity = static_cast<Fidelity>(question.choice("fidelity", {"exact", "diagonal", "gaussian"}, 0));
  }
  Names& controls = setup.question.controls =
      question.has("controls") ? question.texts("controls") : Names{"learning_rate"};
  question.record("controls", Node::list(controls));
  const Names allowed =
      setup.counts_updates ? Names{"learning_rate", "momentum"} : Names{"learning_rate", "unit_rates", "weight_decay"};
  for (const std::string& name : controls) {
    if (std::ranges::count(allowed, name) == 1 && std::ranges::count(controls, name) == 1) continue;
    question.fail("controls", fmt::format("for this model it may hold {}, each once.{}", listed(allowed, " and "),
                                          suggestion(name, allowed)));
  }
}

Names names_of(const std::vector<const Method*>& methods) {
  Names names;
  for (const Method* method : methods) names.emplace_back(method->name);
  return names;
}

std::vector<const Method*> default_methods(const std::vector<const Method*>& able, const Setup& setup) {
  std::vector<const Method*> chosen;
  for (const Method* method : able) {
    if (method == able.front() || (method->by_default != nullptr && method->by_default(setup)))
      chosen.push_back(method);
  }
  return chosen;
}

}  // namespace

void read_question(const Section& question, Setup& setup) {
  const Names kinds{"curve", "stability", "density", "equilibrium", "passage", "schedule"};
  const std::string& kind = setup.question.kind = kinds[question.choice("kind", kinds)];
  if (methods_for(kind, setup).empty()) {
    Names asked;
    std::ranges::copy_if(kinds, std::back_inserter(asked),
                         [&](const std::string& other) { return !methods_for(other, setup).empty(); });
    question.fail("kind", fmt::format("no method answers {} for this {} model; it can be asked for {}", kind,
                                      setup.model_kind, listed(asked)));
  }
  if (kind != "stability" && kind != "equilibrium") setup.question.times = read_times(question, setup);
  if (kind == "schedule") return read_controls(question, setup);
  if (kind == "curve" || kind == "stability" || setup.model->dimension() > max_listed_state) return;
  const Scope state = scope_of(setup.model->state_names());
  if (kind == "passage") setup.question.target = question.formula("target", state);
  if (kind != "passage" && question.has("regions")) setup.question.regions = question.formulas("regions", state);
  if (setup.question.regions.size() > max_regions)
    question.fail("regions", fmt::format("it may list {} regions", max_regions));
}

void read_methods(const Section& question, Setup& setup) {
  const std::vector<const Method*> offered = methods_for(setup.question.kind, setup);
  std::vector<const Method*> able;
  std::ranges::copy_if(offered, std::back_inserter(able),
                       [&](const Method* method) { return method->obstacle(setup).empty(); });
  const std::string others =
      able.empty() ? "No other method can either." : fmt::format("These can: {}.", listed(names_of(able), " and "));
  const auto refuse = [&](std::string_view name, const std::string& reason) {
    question.fail("methods", fmt::format("{} cannot serve this problem: {}. {}", printable(name), reason, others));
  };
  std::vector<const Method*>& chosen = setup.question.methods;
  if (!question.has("methods")) {
    if (able.empty()) refuse(offered[0]->name, offered[0]->obstacle(setup));
    chosen = default_methods(able, setup);
    return question.record("methods", Node::list(names_of(chosen)));
  }
  for (const std::string& name : question.texts("methods")) {
    const auto found = std::ranges::find(offered, name, &Method::name);
    if (found == offered.end()) {
      question.fail("methods", fmt::format("{} is not a method of {} for this {} model.{} These can serve it: {}.",
                                           printable(name), setup.question.kind, setup.model_kind,
                                           suggestion(name, names_of(offered)),
                                           able.empty() ? "none" : listed(names_of(able), " and ")));
    }
    if (std::ranges::count(able, *found) == 0) refuse(name, (*found)->obstacle(setup));
    if (std::ranges::count(chosen, *found) > 0) question.fail("methods", fmt::format("{} is listed twice", name));
    chosen.push_back(*found);
  }
  // Simulation is the slowest, and may check what the others found.
  std::ranges::stable_partition(chosen, [](const Method* method) { return method->name != "simulation"; });
}

}  // namespace sgdcast
