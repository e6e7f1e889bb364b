#include "questions/read.hpp"

#include <fmt/format.h>

#include "core/names.hpp"
#include "questions/method.hpp"

namespace sgdcast {
namespace {

template <class Row>
Names names_of(const Row& rows) {
  Names names;
  for (const auto* row : rows) names.emplace_back(row->name);
  return names;
}

Names question_keys() {
  Names keys{"kind", "methods"};
  for (const QuestionKind* question : question_table()) {
    for (const std::string_view key : question->keys) {
      if (!key.empty() && std::ranges::count(keys, key) == 0) keys.emplace_back(key);
    }
  }
  return keys;
}

// Names are checked before values, so that a misspelt key is not reported as a missing one.
void check_names(const Section& root) {
  const std::vector<std::pair<std::string, Names>> tables{
      {"model", {}},
      {"rule", rule_keys()},
      {"start", {"at", "std", "covariance", "R", "Q", "student_weights", "seed"}},
      {"question", question_keys()},
      {"grid", {"bounds", "walls", "tolerance", "cells"}},
      {"fokker_planck", {"integrator", "diffusion"}},
      {"small_noise", {"diffusion"}},
      {"kramers_moyal", {"order"}},
      {"perturbation", {"order"}},
      {"ode", {"integrator", "tolerance"}},
      {"simulation", {"runs", "seed", "dimension", "time_step", "max_steps"}}};
  Names names;
  for (const auto& table : tables) names.push_back(table.first);
  root.allow(names);
  for (const auto& [name, keys] : tables) {
    root.record(name, Node());  // Fixes the order in the resolved problem.
    const Section table = root.table(name);
    for (const std::string& key : table.keys()) {
      if (keys.empty() || std::ranges::count(keys, key) > 0) continue;
      const auto home =
          std::ranges::find_if(tables, [&](const auto& other) { return std::ranges::count(other.second, key) > 0; });
      if (home != tables.end()) table.fail(key, fmt::format("this key belongs in [{}]", home->first));
      table.allow(keys);
    }
  }
}

void refuse_ignored(const Node& given, const Node& resolved, const std::string& path, const Setup& setup) {
  for (const Node& item : given.items) {
    const Node* read = resolved.find(item.key);
    if (read == nullptr) {
      throw InputError(path + item.key,
                       fmt::format("it would be ignored by this {} model, rule and {} question; remove it",
                                   setup.model_name, setup.question.kind->name));
    }
    if (item.kind == Node::Kind::table) refuse_ignored(item, *read, path + item.key + ".", setup);
  }
}

void read_question(const Section& question, Setup& setup) {
  const QuestionKind& kind = *question_table()[question.choice("kind", names_of(question_table()))];
  if (methods_for(kind, setup.model).empty()) {
    Names asked;
    for (const QuestionKind* other : question_table()) {
      if (!methods_for(*other, setup.model).empty()) asked.emplace_back(other->name);
    }
    question.fail("kind", fmt::format("no method answers {} for this {} model; it can be asked for {}", kind.name,
                                      setup.model_name, listed(asked)));
  }
  setup.question.kind = &kind;
  kind.read(question, setup);
}

// A table is read if any method of this question and model uses it, so that methods can be switched without editing it.
void read_settings(const Section& root, const std::vector<const Method*>& offered, Setup& setup) {
  std::vector<SettingsReader> done;
  for (const Method* method : offered) {
    for (const SettingsReader read : method->reads) {
      if (std::ranges::count(done, read) == 0) done.emplace_back(read)(root, setup);
    }
  }
}

void read_methods(const Section& question, const std::vector<const Method*>& offered, Setup& setup) {
  std::vector<const Method*> able;
  std::ranges::copy_if(offered, std::back_inserter(able),
                       [&](const Method* method) { return refusal_of(*method, setup).empty(); });
  const auto refuse = [&](const Method& method) {
    question.fail("methods",
                  fmt::format("{} cannot serve this problem: {}. {}", method.name, refusal_of(method, setup),
                              able.empty() ? "No other method can either."
                                           : fmt::format("These can: {}.", listed(names_of(able), " and "))));
  };
  std::vector<const Method*>& chosen = setup.question.methods;
  if (!question.has("methods")) {
    // The method that takes most says best what stands in the way.
    if (able.empty()) refuse(*(offered.back()->is_sampled ? offered.back() : offered.front()));
    std::vector<const Method*> suited;
    std::ranges::copy_if(able, std::back_inserter(suited),
                         [&](const Method* method) { return method->suits == nullptr || method->suits(setup); });
    able = suited.empty() ? std::vector{able.back()} : suited;
    const bool is_dear = able[0]->by_default == Default::unless_dear && able[0]->cost(setup).usual >= cheap_work;
    std::ranges::copy_if(able, std::back_inserter(chosen), [&](const Method* method) {
      return method == able[is_dear && able.size() > 1 ? 1 : 0] || runs_by_default(*method, setup);
    });
    setup.question.has_default_methods = true;
    return question.record("methods", Node::list(names_of(chosen)));
  }
  for (const std::string& name : question.texts("methods")) {
    const auto found = std::ranges::find(offered, name, &Method::name);
    if (found == offered.end()) {
      question.fail("methods", fmt::format("{} is not a method of {} for this {} model.{} These can serve it: {}.",
                                           printable(name), setup.question.kind->name, setup.model_name,
                                           suggestion(name, names_of(offered)),
                                           able.empty() ? "none" : listed(names_of(able), " and ")));
    }
    if (std::ranges::count(able, *found) == 0) refuse(**found);
    if (std::ranges::count(chosen, *found) > 0) question.fail("methods", fmt::format("{} is listed twice", name));
    chosen.push_back(*found);
  }
  // Simulation is the slowest, and may check what the others found.
  std::ranges::stable_partition(chosen, [](const Method* method) { return !method->is_sampled; });
}

// `load` sets the model, and returns the reader of its start.
Setup read_around(const ProblemSource& source, Setup setup,
                  const std::function<Reader(const Section& root, Setup& setup)>& load) try {
  if (!source.file.empty()) setup.files.push_back(source.file);
  Node resolved;
  const Section root(source.root, resolved);
  check_names(root);
  const Reader read_own_start = load(root, setup);
  setup.question.epoch = epoch_length(root.table("rule"), setup);
  read_question(root.table("question"), setup);
  read_own_start(root.table("start"), setup);
  read_rule(root.table("rule"), setup);
  const std::vector<const Method*> offered = methods_for(*setup.question.kind, setup.model);
  read_settings(root, offered, setup);
  read_methods(root.table("question"), offered, setup);
  refuse_ignored(source.root, resolved, "", setup);
  setup.resolved = write_toml(resolved);
  return setup;
} catch (const InputError& error) {
  throw source.located(error);
}

}  // namespace

Setup read_setup(const ProblemSource& source) {
  return read_around(source, {.tables = source.tables}, [&](const Section& root, Setup& setup) {
    return read_model(root.table("model"), source.folder, setup);
  });
}

Setup read_setup(const ProblemSource& source, Setup loaded) {
  return read_around(source, std::move(loaded), [](const Section& root, Setup& setup) -> Reader {
    if (root.has("model")) root.fail("model", "the model is given by the program, so remove this table");
    const Node before = parse_toml(setup.resolved, "model");
    if (const Node* model = before.find("model")) root.record("model", *model);
    return read_start;
  });
}

}  // namespace sgdcast
