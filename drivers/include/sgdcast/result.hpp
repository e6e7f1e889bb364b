#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sgdcast/storage.hpp"

namespace sgdcast {

/// A named array, row-major over its dimensions. A scalar has none. A coordinate has one, named like itself.
struct Variable {
  std::string name;
  std::string long_name;
  std::vector<std::string> dimensions;
  std::vector<double> values;             ///< Empty if `stored` is set; `size` and `read` serve both cases.
  std::shared_ptr<const Storage> stored;  ///< Holds arrays too large for memory.

  bool is_coordinate() const { return dimensions.size() == 1 && dimensions[0] == name; }
  std::size_t size() const { return stored ? stored->size() : values.size(); }
  std::vector<double> read(std::size_t offset, std::size_t count) const;
};

/// What one method found.
struct Group {
  std::string name;
  double seconds = 0;
  std::vector<Variable> variables;  ///< Coordinates included; every dimension has one.
  std::map<std::string, std::string> attributes;

  const Variable* find(std::string_view variable) const;  ///< Null if there is none.
  const Variable& at(std::string_view variable) const;    ///< Throws std::out_of_range if there is none.
  std::vector<std::size_t> shape(const Variable& variable) const;

  /// Adds a variable, or replaces the one of that name.
  void set(Variable variable);
  void set_scalar(const std::string& variable, const std::string& long_name, double value);
  void set_coordinate(const std::string& variable, const std::string& long_name, std::vector<double> values);
  /// A coordinate that counts first, first + 1, ...
  void set_index(const std::string& variable, const std::string& long_name, std::size_t count, double first = 1);
};

struct Warning {
  std::string code;
  std::string text;  ///< A sentence with a remedy.
};

/// The answer to a problem, as a plain value.
struct Result {
  std::vector<Group> groups;
  std::vector<Warning> warnings;
  bool interrupted = false;
  std::map<std::string, std::string> attributes;  ///< "problem", "question", "model", "data_checksum", ...

  const Group* find(std::string_view method) const;  ///< Null if there is none.
  const Group& at(std::string_view method) const;    ///< Throws std::out_of_range if there is none.
  bool warned(std::string_view code) const;
};

}  // namespace sgdcast
