#pragma once

#include <map>
#include <optional>

#include "core/numbers.hpp"
#include "sgdcast/result.hpp"

namespace sgdcast {

/// Where something first appears: the point, and the position there. Ordering by it makes a sweep's result
/// independent of the order in which its points finished.
using Appearance = std::pair<size_t, size_t>;

constexpr Appearance never{std::numeric_limits<size_t>::max(), 0};

/// The values of a map of things with a member `first`, in order of appearance.
template <class Map>
auto in_order(Map& map) {
  std::vector<decltype(&map.begin()->second)> items;
  items.reserve(map.size());
  for (auto& entry : map) items.push_back(&entry.second);
  std::ranges::sort(items, {}, [](const auto* item) { return item->first; });
  return items;
}

/// Keeps the attributes that are the same wherever they are given.
class SharedAttributes {
 public:
  void add(const std::map<std::string, std::string>& attributes);
  std::map<std::string, std::string> agreed() const;

 private:
  std::map<std::string, std::optional<std::string>> values_;
};

/// The arrays that hold one method's variables at every point.
///
/// A dimension is as long as it is at any point, and NaN pads the rest. If its coordinate d differs between points,
/// the dimension becomes d_index, and d a variable over it. A name that is used over different dimensions gets them
/// as a suffix: density_over_t_w1.
class MethodLayout {
 public:
  struct Array {
    Variable variable;          ///< Without values, and without the dimensions of the sweep.
    std::vector<size_t> shape;  ///< At one point.
    size_t block = 1;           ///< The product of `shape`.
    Variable source;            ///< The name and dimensions that the points give it.
  };

  void add(size_t point, const Group& group);

  /// These hold once every point has been added.
  std::vector<Variable> coordinates() const;
  std::vector<Array> arrays() const;

 private:
  struct Entry {
    Appearance first = never;
    Variable variable;  ///< With values only for a coordinate: the longest.
    bool varies = false;
  };
  using Key = std::pair<std::string, std::vector<std::string>>;

  const Entry& coordinate(const std::string& dimension) const { return entries_.at({dimension, {dimension}}); }
  std::string dimension_name(const std::string& dimension) const;
  std::string array_name(const Variable& variable) const;

  std::map<Key, Entry> entries_;
};

/// What the group holds for the array, padded with NaN to the array's shape.
Vector padded_block(const MethodLayout::Array& array, const Group& group);

}  // namespace sgdcast
