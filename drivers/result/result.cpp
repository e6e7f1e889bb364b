#include "sgdcast/result.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace sgdcast {
namespace {

template <class Item>
const Item* named(const std::vector<Item>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace

std::vector<double> Variable::read(std::size_t offset, std::size_t count) const {
  if (offset > size() || count > size() - offset) throw std::out_of_range("reading past the end of " + name);
  std::vector<double> part(count);
  if (stored) {
    stored->read(offset, part);
  } else {
    std::copy_n(values.data() + offset, count, part.data());
  }
  return part;
}

const Variable* Group::find(std::string_view variable) const { return named(variables, variable); }

const Variable& Group::at(std::string_view variable) const {
  if (const Variable* found = find(variable)) return *found;
  throw std::out_of_range("method " + name + " has no variable " + std::string(variable));
}

std::vector<std::size_t> Group::shape(const Variable& variable) const {
  std::vector<std::size_t> sizes;
  sizes.reserve(variable.dimensions.size());
  for (const std::string& dimension : variable.dimensions) sizes.push_back(at(dimension).size());
  return sizes;
}

void Group::set(Variable variable) {
  const auto found = std::ranges::find(variables, variable.name, &Variable::name);
  if (found == variables.end()) {
    variables.push_back(std::move(variable));
  } else {
    *found = std::move(variable);
  }
}

void Group::set_scalar(const std::string& variable, const std::string& long_name, double value) {
  set({variable, long_name, {}, {value}});
}

void Group::set_coordinate(const std::string& variable, const std::string& long_name, std::vector<double> values) {
  set({variable, long_name, {variable}, std::move(values)});
}

void Group::set_index(const std::string& variable, const std::string& long_name, std::size_t count, double first) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), first);
  set_coordinate(variable, long_name, std::move(values));
}

const Group* Result::find(std::string_view method) const { return named(groups, method); }

const Group& Result::at(std::string_view method) const {
  if (const Group* found = find(method)) return *found;
  throw std::out_of_range("the result has no method " + std::string(method));
}

bool Result::warned(std::string_view code) const {
  return std::ranges::find(warnings, code, &Warning::code) != warnings.end();
}

}  // namespace sgdcast
