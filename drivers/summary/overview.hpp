#pragma once

#include "core/numbers.hpp"
#include "summary/summary.hpp"

// The few numbers that sum up a sweep, from its result alone.
namespace sgdcast {

/// The values of the variable point_status.
enum class PointStatus { done = 0, failed = 1, refused = 2, not_run = 3, method_unused = 4 };

/// The leading dimensions; none if the result is not a sweep.
std::vector<std::string> sweep_keys(const Result& result);

/// The names of a key's values; none if they are numbers.
std::vector<std::string> sweep_labels(const Result& result, const std::string& key);

/// Whether the variable is one number at each point, or one for each time.
bool has_final_value(const Variable& variable, size_t keys);

/// Such a variable at a point, at that point's last time; NaN if the point does not have it.
double final_value(const Group& group, const Variable& variable, size_t keys, size_t point);

std::string sweep_answer(const Result& result);
std::vector<TextTable> sweep_tables(const Result& result);

}  // namespace sgdcast
