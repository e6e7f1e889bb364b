#pragma once

#include "table/table.hpp"

namespace sgdcast {

/// Those `features` whose gaps would cost most of the rows that the other columns leave. Only text and mostly empty
/// columns are given up, the emptiest first, and never one that is `wanted` or the only feature left.
std::vector<size_t> costly_columns(const DataTable& table, const std::vector<size_t>& features,
                                   const std::vector<size_t>& targets, const std::vector<size_t>& wanted);

}  // namespace sgdcast
