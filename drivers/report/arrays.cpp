#include "report/arrays.hpp"

#include <sstream>

#include "output/facts.hpp"
#include "problem/node.hpp"

namespace sgdcast::report {
namespace {

Names lines(const std::string& text) {
  Names all;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) all.push_back(line);
  return all;
}

// Names only decorate, so a result from elsewhere whose attributes do not parse is shown without them.
Names listed_in(const std::string& toml, std::string_view key) {
  Names names;
  try {
    const Node root = parse_toml(toml, "attribute");
    if (const Node* list = root.find(key)) {
      for (const Node& item : list->items) names.push_back(item.text);
    }
  } catch (const InputError&) {
    return {};
  }
  return names;
}

Names written_names(const Result& result, const Group& group, const std::string& dimension) {
  if (dimension == "region") return listed_in(attribute(result, "problem"), "question.regions");
  if (dimension == "target") return listed_in(attribute(result, "problem"), "question.targets");
  if (!dimension.starts_with("component")) return lines(attribute(result, "labels:" + dimension));
  const size_t size = group.at(dimension).size();
  if (const Variable* density = group.find("density"); density != nullptr && density->dimensions.size() >= size)
    return {density->dimensions.end() - size, density->dimensions.end()};
  if (!result.attributes.contains("components")) return listed_in(attribute(result, "problem"), "model.state");
  return listed_in("names = " + attribute(result, "components"), "names");
}

}  // namespace

bool has(const Names& names, std::string_view name) { return std::ranges::find(names, name) != names.end(); }

const Variable* filled(const Group& group, std::string_view name) {
  const Variable* variable = group.find(name);
  return variable != nullptr && variable->size() > 0 ? variable : nullptr;
}

size_t offset(const Group& group, const Variable& variable, const Position& position) {
  size_t index = 0;
  for (const std::string& dimension : variable.dimensions) {
    const size_t size = group.at(dimension).size();
    const auto given = position.find(dimension);
    index = index * size + (given == position.end() ? size - 1 : given->second);
  }
  return index;
}

Vector along(const Group& group, const Variable& variable, const std::string& dimension, Position position) {
  position[dimension] = 0;
  const size_t first = offset(group, variable, position);
  position[dimension] = 1;
  const size_t stride = offset(group, variable, position) - first;
  const size_t count = group.at(dimension).size();
  if (stride == 1) return variable.read(first, count);
  Vector values(count);
  for (size_t i = 0; i < count; ++i) values[i] = variable.read(first + i * stride, 1)[0];
  return values;
}

std::vector<Position> positions(const Group& group, const Names& dimensions, size_t most) {
  std::vector<Position> all{{}};
  for (const std::string& dimension : dimensions) {
    const size_t size = group.at(dimension).size();
    std::vector<Position> longer;
    for (size_t k = 0; k < std::min(all.size() * size, most); ++k)
      longer.emplace_back(all[k / size])[dimension] = k % size;
    all = std::move(longer);
  }
  return all;
}

std::vector<size_t> spread(size_t size, size_t count) {
  count = std::min(count, size);
  std::vector<size_t> indices(count);
  for (size_t k = 0; k < count; ++k) indices[k] = count == 1 ? size - 1 : (size - 1) * k / (count - 1);
  return indices;
}

Names sweep_keys(const Result& result) { return lines(attribute(result, "sweep_keys")); }

std::string coordinate_of(const std::string& dimension) {
  constexpr std::string_view suffix = "_index";
  return dimension.ends_with(suffix) ? dimension.substr(0, dimension.size() - suffix.size()) : dimension;
}

Vector coordinates(const Group& group, const std::string& dimension, const Position& position) {
  Vector values = along(group, group.at(coordinate_of(dimension)), dimension, position);
  while (!values.empty() && std::isnan(values.back())) values.pop_back();
  return values;
}

Names entry_names(const Result& result, const Group& group, const std::string& dimension) {
  const Vector& coordinates = group.at(dimension).values;
  Names names = written_names(result, group, dimension);
  if (names.size() == coordinates.size()) return names;
  names.resize(coordinates.size());
  std::ranges::transform(coordinates, names.begin(), format_number);
  return names;
}

}  // namespace sgdcast::report
