#include "summary/decibels.hpp"

#include <sstream>

#include "output/facts.hpp"

namespace sgdcast {

InDecibels::InDecibels(const Result& result) : plain_(result) {
  constexpr double per_neper = 10 / std::numbers::ln10;
  if (!result.attributes.contains("decibels")) return;
  converted_ = result;
  std::istringstream names(converted_.attributes.extract("decibels").mapped());
  for (std::string name; names >> name;) {
    for (Group& group : converted_.groups) {
      const auto ratio = std::ranges::find(group.variables, name, &Variable::name);
      if (ratio == group.variables.end()) continue;
      Vector values = ratio->read(0, ratio->size());
      if (const auto error = std::ranges::find(group.variables, name + "_stderr", &Variable::name);
          error != group.variables.end()) {
        Vector errors = error->read(0, values.size());
        for (size_t k = 0; k < errors.size(); ++k) errors[k] = errors[k] == 0 ? 0 : per_neper * errors[k] / values[k];
        *error = {name + "_dB_stderr", error->long_name, error->dimensions, std::move(errors)};
      }
      for (double& value : values) value = std::round(1e3 * per_neper * std::log(std::max(value, 0.0))) / 1e3;
      *ratio = {name + "_dB", ratio->long_name + " in dB", ratio->dimensions, std::move(values)};
    }
  }
}

}  // namespace sgdcast
