#include "sweep/layout.hpp"

namespace sgdcast {

void SharedAttributes::add(const std::map<std::string, std::string>& attributes) {
  for (const auto& [name, text] : attributes) {
    std::optional<std::string>& kept = values_.try_emplace(name, text).first->second;
    if (kept != text) kept.reset();
  }
}

std::map<std::string, std::string> SharedAttributes::agreed() const {
  std::map<std::string, std::string> all;
  for (const auto& [name, text] : values_) {
    if (text) all[name] = *text;
  }
  return all;
}

void MethodLayout::add(size_t point, const Group& group) {
  for (size_t position = 0; position < group.variables.size(); ++position) {
    const Variable& variable = group.variables[position];
    Entry& entry = entries_[{variable.name, variable.dimensions}];
    if (Appearance(point, position) < entry.first) {
      entry.first = {point, position};
      entry.variable = {variable.name, variable.long_name, variable.dimensions, std::move(entry.variable.values)};
    }
    if (!variable.is_coordinate()) continue;
    Vector& longest = entry.variable.values;
    const auto [ours, theirs] = std::ranges::mismatch(longest, variable.values);
    entry.varies = entry.varies || (ours != longest.end() && theirs != variable.values.end());
    if (variable.size() > longest.size()) longest = variable.values;
  }
}

std::string MethodLayout::dimension_name(const std::string& dimension) const {
  return coordinate(dimension).varies ? dimension + "_index" : dimension;
}

std::string MethodLayout::array_name(const Variable& variable) const {
  const auto uses =
      std::ranges::count_if(entries_, [&](const auto& entry) { return entry.first.first == variable.name; });
  if (uses == 1 || variable.is_coordinate()) return variable.name;
  if (variable.dimensions.empty())
    return variable.name + (entries_.contains({variable.name, {variable.name}}) ? "_value" : "");
  std::string name = variable.name + "_over";
  for (const std::string& dimension : variable.dimensions) name += "_" + dimension;
  return name;
}

std::vector<Variable> MethodLayout::coordinates() const {
  Group holder;
  for (const Entry* entry : in_order(entries_)) {
    const Variable& variable = entry->variable;
    if (!variable.is_coordinate()) continue;
    entry->varies ? holder.set_index(dimension_name(variable.name), "index of " + variable.name, variable.size(), 0)
                  : holder.set(variable);
  }
  return holder.variables;
}

std::vector<MethodLayout::Array> MethodLayout::arrays() const {
  std::vector<Array> all;
  for (const Entry* entry : in_order(entries_)) {
    const Variable& source = entry->variable;
    if (source.is_coordinate() && !entry->varies) continue;
    Array array{.variable = {array_name(source), source.long_name}, .source = {source.name, "", source.dimensions}};
    for (const std::string& dimension : source.dimensions) {
      array.variable.dimensions.push_back(dimension_name(dimension));
      array.shape.push_back(coordinate(dimension).variable.size());
      array.block *= array.shape.back();
    }
    all.push_back(std::move(array));
  }
  return all;
}

Vector padded_block(const MethodLayout::Array& array, const Group& group) {
  const Variable* given = group.find(array.source.name);
  const bool has_it = given != nullptr && given->dimensions == array.source.dimensions;
  if (has_it && given->size() == array.block) return given->values;
  Vector block(array.block, std::numeric_limits<double>::quiet_NaN());
  if (!has_it) return block;
  const std::vector<size_t> shape = group.shape(*given);
  for (size_t from = 0; from < given->size(); from += shape.back()) {
    size_t to = 0;
    for (size_t axis = shape.size(), rest = from, stride = 1; axis-- > 0; rest /= shape[axis]) {
      to += rest % shape[axis] * stride;
      stride *= array.shape[axis];
    }
    std::copy_n(&given->values[from], shape.back(), &block[to]);
  }
  return block;
}

}  // namespace sgdcast
