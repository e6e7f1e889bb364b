#include "problem/setup.hpp"

#include <fmt/format.h>

#include "core/names.hpp"
#include "problem/readers.hpp"

namespace sgdcast {
namespace {

std::vector<ModelReader> model_readers() {
  return {lms_reader(),    least_squares_reader(), network_reader(),  competitive_reader(),
          custom_reader(), diffusion_reader(),     committee_reader()};
}

// Names are checked before values, so that a misspelt key is not reported as a missing one.
void check_names(const Section& root) {
  const std::vector<std::pair<std::string, Names>> tables{
      {"model", {}},
      {"rule",
       {"kind", "learning_rate", "anneal", "momentum", "momentum_ramp", "momentum_cap", "hessian", "precondition",
        "batch_size", "average_after", "order", "weight_decay", "output_rate"}},
      {"start", {"at", "std", "covariance", "R", "Q", "student_weights", "seed"}},
      {"question",
       {"kind", "methods", "until", "spacing", "times", "regions", "target", "max_rate", "controls", "fidelity"}},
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

ModelReader choose_model(const Section& model) {
  const std::vector<ModelReader> readers = model_readers();
  Names kinds;
  for (const ModelReader& reader : readers) kinds.push_back(reader.kind);
  ModelReader reader = readers[model.choice("kind", kinds)];
  reader.keys.emplace_back("kind");
  model.allow(reader.keys);
  return reader;
}

void refuse_ignored(const Node& given, const Node& resolved, const std::string& path, const Setup& setup) {
  for (const Node& item : given.items) {
    const Node* read = resolved.find(item.key);
    if (read == nullptr) {
      throw InputError(path + item.key,
                       fmt::format("it would be ignored by this {} model, rule and {} question; remove it",
                                   setup.model_kind, setup.question.kind));
    }
    if (item.kind == Node::Kind::table) refuse_ignored(item, *read, path + item.key + ".", setup);
  }
}

}  // namespace

void read_start(const Section& start, Setup& setup) {
  const size_t size = setup.model->dimension();
  const std::string spread = start.one_of({"std", "covariance"});
  setup.has_start = start.has("at") || !spread.empty();
  if (!setup.has_start && !setup.start.at.empty()) return;
  if (!start.has("at") && !setup.question.times.empty()) start.record("at", Node::of(0));
  const Range sane{-1e100, 1e100};
  setup.start = {start.has("at") ? start.per_component("at", size, sane) : Vector(size)};
  if (spread == "std") setup.start.deviation = start.per_component("std", size, {0, sane.high});
  if (spread == "covariance") setup.start.covariance = start.covariance("covariance", size);
}

Setup read_setup(const ProblemSource& source) {
  try {
    Setup setup;
    if (!source.file.empty()) setup.files.push_back(source.file);
    Node resolved;
    const Section root(source.root, resolved);
    check_names(root);
    const ModelReader reader = choose_model(root.table("model"));
    setup.model_kind = reader.kind;
    reader.read_model(root.table("model"), source.folder, setup);
    read_question(root.table("question"), setup);
    reader.read_start(root.table("start"), setup);
    if (reader.read_rule != nullptr) reader.read_rule(root.table("rule"), setup);
    read_settings(root, setup);
    read_methods(root.table("question"), setup);
    refuse_ignored(source.root, resolved, "", setup);
    setup.resolved = write_toml(resolved);
    return setup;
  } catch (const InputError& error) {
    throw source.located(error);
  }
}

}  // namespace sgdcast
