#pragma once

#include "problem/data.hpp"

// Whether a table's rows depend on their order in the file.
namespace sgdcast {

/// Warns `serial_rows` if a feature is another one of the row before, so that the rows are a delay line.
void check_delay_line(const Examples& examples, Setup& setup);

/// Whether successive rows are alike, in some feature or in their length.
bool has_ordered_rows(const Examples& examples);

}  // namespace sgdcast
