#pragma once

#include <optional>

#include "table/cell.hpp"
#include "table/table.hpp"

namespace sgdcast {

struct CsvOptions {
  char separator = 0;                     ///< 0: recognised.
  char decimal = 0;                       ///< 0: recognised, column by column.
  std::optional<bool> header;             ///< Whether a row of names stands above the data. Unset: recognised.
  size_t header_line = 0;                 ///< Where it stands, from 1. 0: recognised.
  std::vector<std::string> names;         ///< Some that the header is expected to hold.
  std::vector<std::string> text_columns;  ///< Read as labels, whatever they look like.
  Missing missing;

  bool operator==(const CsvOptions&) const = default;
};

/// Reads decoded text as people and spreadsheets save it. Throws InputError, naming the line.
DataTable parse_csv(std::string text, const CsvOptions& options = {});

}  // namespace sgdcast
