#pragma once

#include <optional>
#include <string>

#include "core/numbers.hpp"
#include "sgdcast/result.hpp"

// The few numbers that sum up a result. They come from the result alone, so a stored file reads like a fresh one.
namespace sgdcast {

struct Fact {
  std::string variable;
  std::string label;  ///< With its indices, as in "quantile[0.5]".
  double value = 0;
  std::optional<double> error;  ///< The standard error of a simulation.
};

/// A root attribute; empty if there is none.
std::string attribute(const Result& result, const std::string& name);

/// Scalars and small arrays, at the last time where they have one.
std::vector<Fact> facts(const Group& group);

/// The variable over t that a reader wants first; empty if the group has none.
std::string headline_series(const Group& group);

/// One value of a variable, with its standard error if it has one.
Fact fact_at(const Group& group, const std::string& variable, size_t index);

/// Five significant digits, and "+- error".
std::string format_number(double value);
std::string format_fact(const Fact& fact);

}  // namespace sgdcast
