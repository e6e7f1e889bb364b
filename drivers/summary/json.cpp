#include <nlohmann/json.hpp>

#include "output/facts.hpp"
#include "problem/node.hpp"
#include "sgdcast/sgdcast.hpp"
#include "summary/overview.hpp"
#include "summary/summary.hpp"

namespace sgdcast {
namespace {

using Json = nlohmann::ordered_json;

// JSON has no infinity.
Json number(double value) {
  return std::isfinite(value) ? Json(value) : std::isnan(value) ? Json() : Json(value > 0 ? "inf" : "-inf");
}

// Lists within lists, one level for each key of the sweep.
Json final_values(const Group& group, const Variable& variable, size_t keys, size_t axis = 0, size_t point = 0) {
  if (axis == keys) return number(final_value(group, variable, keys, point));
  const size_t count = group.at(variable.dimensions[axis]).size();
  Json list = Json::array();
  for (size_t i = 0; i < count; ++i) list.push_back(final_values(group, variable, keys, axis + 1, point * count + i));
  return list;
}

void put_sweep(Json& root, const Result& result, const Group& group) {
  const std::vector<std::string> keys = sweep_keys(result);
  for (const std::string& key : keys) {
    const std::vector<std::string> labels = sweep_labels(result, key);
    root["sweep"][key] = labels.empty() ? Json(group.at(key).values) : Json(labels);
  }
  for (const Variable& variable : group.variables) {
    if (has_final_value(variable, keys.size()))
      root["methods"][group.name][variable.name] = final_values(group, variable, keys.size());
  }
}

Json advice_json(const Group& advice) {
  Json object;
  for (const Variable& variable : advice.variables) {
    if (variable.name == "end") continue;
    Json values = Json::array();
    constexpr std::array<std::string_view, 7> counts{"taps",    "loudest_sample", "epochs",   "batch_size",
                                                     "updates", "train_rows",     "test_rows"};
    for (const double value : variable.read(0, variable.size()))
      values.push_back(std::ranges::count(counts, variable.name) > 0 ? Json(std::llround(value)) : number(value));
    object[variable.name] = variable.dimensions.empty() ? values[0] : values;
  }
  if (advice.attributes.contains("task")) object["classes"] = Json::array();
  for (const auto& [name, text] : advice.attributes) {
    if (name != "features" && name != "classes") {
      object[name] = text;
      continue;
    }
    const Node parsed = parse_toml("list = " + text, name);
    for (const Node& item : parsed.items[0].items) object[name].push_back(item.text);
  }
  return object;
}

}  // namespace

std::string summary_json(const Result& result) {
  Json root{{"status", result.interrupted ? "interrupted" : "complete"},
            {"model", attribute(result, "model")},
            {"question", attribute(result, "question")},
            {"answer", answer(result)},
            {"warnings", Json::array()},
            {"methods", Json::object()}};
  for (const Warning& warning : result.warnings)
    root["warnings"].push_back({{"code", warning.code}, {"text", warning.text}});
  if (const Group* advice = result.find("advice")) root["advice"] = advice_json(*advice);
  for (const Group& group : result.groups) {
    Json& method = root["methods"][group.name];
    method["seconds"] = group.seconds;
    if (result.attributes.contains("sweep_keys")) {
      put_sweep(root, result, group);
      continue;
    }
    if (const Variable* t = group.find("t"); t != nullptr && !t->values.empty()) method["t"] = t->values.back();
    for (const Fact& fact : facts(group)) {
      const auto put = [&](const std::string& name, double value) {
        fact.label == fact.variable ? void(method[name] = number(value)) : method[name].push_back(number(value));
      };
      put(fact.variable, fact.value);
      if (fact.error) put(fact.variable + "_stderr", *fact.error);
    }
  }
  return root.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace sgdcast
