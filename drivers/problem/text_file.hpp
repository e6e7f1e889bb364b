#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace sgdcast {

/// The bytes of a file or pipe. Throws InputError if it cannot be read or is longer than `limit`.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

/// UTF-8 with \n line ends, from UTF-8, UTF-16 or Windows-1252 (which includes Latin-1) with any line ends.
/// Throws InputError for what is not text.
std::string decode_text(std::string_view bytes);

bool is_utf16(std::string_view bytes);

std::size_t count_of(char wanted, std::string_view text);

/// "crc32:" and eight hexadecimal digits.
std::string checksum(std::string_view bytes);

/// Without surrounding spaces, non-breaking ones included.
std::string_view trim(std::string_view text);

}  // namespace sgdcast
