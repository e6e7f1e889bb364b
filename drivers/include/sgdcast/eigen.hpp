#pragma once

#include <Eigen/Core>
#include <span>
#include <type_traits>

#include "sgdcast/errors.hpp"
#include "sgdcast/result.hpp"

// Eigen's views of our arrays. Nothing is copied, so a view lasts as long as what it shows.
namespace sgdcast {

using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Map<const Eigen::VectorXd> as_vector(std::span<const double> values) {
  return {values.data(), static_cast<Eigen::Index>(values.size())};
}

/// A span of numbers that may be changed, such as the output of `rhs`, gives a view that may be assigned to.
template <std::same_as<double> Number>
Eigen::Map<Eigen::VectorXd> as_vector(std::span<Number> values) {
  return {values.data(), static_cast<Eigen::Index>(values.size())};
}

/// An array such as (axis, point) or (weight, lane), with so many rows.
template <class Number>
auto as_matrix(std::span<Number> values, std::size_t rows) {
  if (rows == 0 || values.size() % rows != 0) throw InputError("the values do not fill whole rows");
  using Shown = std::conditional_t<std::is_const_v<Number>, const RowMajorMatrix, RowMajorMatrix>;
  return Eigen::Map<Shown>(values.data(), static_cast<Eigen::Index>(rows),
                           static_cast<Eigen::Index>(values.size() / rows));
}

/// All of a variable. Throws InputError for one that stays on disk; `Variable::read` fetches parts of those.
inline Eigen::Map<const Eigen::VectorXd> as_vector(const Variable& variable) {
  if (variable.stored) throw InputError(variable.name + " is too large for memory; fetch its parts with read");
  return as_vector(std::span(variable.values));
}

/// A row for each entry of the variable's first dimension, such as t, with the other dimensions along it.
inline Eigen::Map<const RowMajorMatrix> as_matrix(const Group& group, std::string_view name) {
  const Variable& variable = group.at(name);
  const auto all = as_vector(variable);
  return as_matrix(std::span(all.data(), variable.size()), variable.dimensions.empty() ? 1 : group.shape(variable)[0]);
}

}  // namespace sgdcast
