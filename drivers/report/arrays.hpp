#pragma once

#include <map>
#include <string>

#include "core/numbers.hpp"
#include "sgdcast/result.hpp"

// Small cuts through the arrays of a result, which may be too large to read whole.
namespace sgdcast::report {

using Names = std::vector<std::string>;

/// An index along each named dimension. A dimension that is left out stands at its last index.
using Position = std::map<std::string, size_t>;

bool has(const Names& names, std::string_view name);

/// The variable, if the group has it and it holds anything. Otherwise null.
const Variable* filled(const Group& group, std::string_view name);

size_t offset(const Group& group, const Variable& variable, const Position& position);

/// The values along one dimension, through the position.
Vector along(const Group& group, const Variable& variable, const std::string& dimension, Position position);

/// The first `most` positions over the dimensions, in row-major order.
std::vector<Position> positions(const Group& group, const Names& dimensions, size_t most);

/// Up to `count` indices below `size`, evenly spread, the last among them.
std::vector<size_t> spread(size_t size, size_t count);

/// The dimensions that a sweep put in front; none for any other result.
Names sweep_keys(const Result& result);

/// A coordinate that differs between the points of a sweep is a variable NAME over the dimension NAME_index.
std::string coordinate_of(const std::string& dimension);

/// The coordinates along a dimension, without the NaN that pads them in a sweep.
Vector coordinates(const Group& group, const std::string& dimension, const Position& position);

/// What the user calls the entries of a dimension: columns of the data, conditions, or else the coordinates.
Names entry_names(const Result& result, const Group& group, const std::string& dimension);

}  // namespace sgdcast::report
