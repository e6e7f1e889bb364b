#pragma once

#include <string>
#include <string_view>

// Files are known by what they hold, whatever their names.
namespace sgdcast {

/// What gzip or a zip of one file holds; any other file as it is. Throws InputError for a workbook, for a damaged
/// archive, and as soon as more than `limit` bytes are unpacked.
std::string unpack(std::string_view bytes, std::size_t limit);

/// A file up to any Ctrl-Z, with which DOS marks its end. Throws InputError for a binary format that has a name.
std::string_view text_bytes(std::string_view bytes);

/// Throws InputError for ARFF and LIBSVM, which could pass for CSV with other numbers.
void refuse_other_tables(std::string_view text);

}  // namespace sgdcast
