#pragma once

#include <string>
#include <string_view>

#include "sgdcast/result.hpp"

namespace sgdcast {

/// One self-contained page: the answer, warnings, figures, tables and the problem. It loads nothing from elsewhere, and
/// stays under 4 MB however large the result is.
std::string report_html(const Result& result);

/// All that one method stored, as one table with a header. Throws InputError if the result has no such method, or if
/// the table would hold over 50 million cells.
std::string table_csv(const Result& result, std::string_view method);

}  // namespace sgdcast
