#include <nlohmann/json.hpp>

#include "output/facts.hpp"
#include "output/summary.hpp"
#include "sgdcast/sgdcast.hpp"

namespace sgdcast {
namespace {

using Json = nlohmann::ordered_json;

// JSON has no infinity.
Json number(double value) {
  return std::isfinite(value) ? Json(value) : std::isnan(value) ? Json() : Json(value > 0 ? "inf" : "-inf");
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
  for (const Group& group : result.groups) {
    Json& method = root["methods"][group.name];
    method["seconds"] = group.seconds;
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
