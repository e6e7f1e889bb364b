#include "output/facts.hpp"

#include <fmt/format.h>

namespace sgdcast {
namespace {

constexpr size_t largest_listed_array = 9;

}  // namespace

std::string attribute(const Result& result, const std::string& name) {
  const auto found = result.attributes.find(name);
  return found == result.attributes.end() ? "" : found->second;
}

Fact fact_at(const Group& group, const std::string& variable, size_t index) {
  Fact fact{variable, variable, group.at(variable).read(index, 1)[0]};
  if (const Variable* error = group.find(variable + "_stderr")) fact.error = error->read(index, 1)[0];
  return fact;
}

std::vector<Fact> facts(const Group& group) {
  std::vector<Fact> all;
  for (const Variable& variable : group.variables) {
    if (variable.is_coordinate() || variable.name.ends_with("_stderr") || variable.size() == 0) continue;
    const std::vector<size_t> shape = group.shape(variable);
    const size_t first_axis = !shape.empty() && variable.dimensions[0] == "t" ? 1 : 0;
    const size_t count = variable.size() / (first_axis == 1 ? shape[0] : 1);
    for (size_t k = 0; count <= largest_listed_array && k < count; ++k) {
      Fact fact = fact_at(group, variable.name, variable.size() - count + k);
      std::string indices;
      for (size_t axis = shape.size(), rest = k; axis-- > first_axis; rest /= shape[axis]) {
        indices.insert(0, fmt::format("{}{:g}", axis > first_axis ? "," : "",
                                      group.at(variable.dimensions[axis]).read(rest % shape[axis], 1)[0]));
      }
      if (!indices.empty()) fact.label += "[" + indices + "]";
      all.push_back(std::move(fact));
    }
  }
  return all;
}

std::string headline_series(const Group& group) {
  for (const char* name :
       {"excess_loss", "loss", "generalization_error", "survival", "excess_mse", "excess_mse_dB", "mse", "mse_dB"}) {
    // An excess over a local minimum says less than the loss itself.
    const Variable* variable = group.find(name);
    if (name == std::string_view("excess_loss") && group.find("loss") != nullptr &&
        group.find("mean_square") == nullptr)
      continue;
    if (variable != nullptr && variable->dimensions == std::vector<std::string>{"t"}) return name;
  }
  return "";
}

std::string format_number(double value) {
  return value == std::floor(value) && std::abs(value) < 1e9 ? fmt::format("{:.0f}", value + 0.0)
                                                             : fmt::format("{:.5g}", value);
}

std::string format_fact(const Fact& fact) {
  const bool shows_error = fact.error && *fact.error > 0 && std::isfinite(fact.value);
  return format_number(fact.value) + (shows_error ? fmt::format(" +- {:.2g}", *fact.error) : "");
}

}  // namespace sgdcast
