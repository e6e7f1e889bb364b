#pragma once

#include "problem/section.hpp"
#include "problem/setup.hpp"
#include "table/csv.hpp"

namespace sgdcast {

/// The file that a problem means by this name: `~/` and backslashes are understood.
std::filesystem::path data_path(std::string written, const std::filesystem::path& folder);

/// What the keys of [model] say about how to read its data.
CsvOptions read_csv_options(const Section& model, bool reads_file = false);

/// The table that `key` holds or names. Its checksum, and any warning, go to the setup.
DataTable read_table(const Section& model, const std::string& key, const std::filesystem::path& folder,
                     const CsvOptions& options, Setup& setup);

/// By exact name, or else whatever its case and spaces. A refusal is put down to `key`.
size_t find_column(const DataTable& table, const std::string& name, const Section& model, std::string_view key);

/// "line 3", or "lines 3, 8, ..." with the first few.
std::string line_list(std::span<const size_t> lines);

}  // namespace sgdcast
