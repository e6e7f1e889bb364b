#pragma once

#include <string>
#include <vector>

#include "sgdcast/result.hpp"

namespace sgdcast {

struct TextTable {
  std::string title;
  std::vector<std::vector<std::string>> rows;  ///< The first holds the headings.
};

/// The group that gives the answer. The result has at least one.
const Group& leader(const Result& result);

/// The answer in a sentence or a few, one a line.
std::string answer(const Result& result);

std::vector<TextTable> summary_tables(const Result& result);

}  // namespace sgdcast
