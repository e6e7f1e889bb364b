#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace sgdcast {

/// The bytes of a file or pipe. Throws InputError if it cannot be read or is longer than `limit`.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

/// ICU's name for the encoding that libmagic finds.
std::string encoding_of(std::string_view bytes);

/// As UTF-8, converted by ICU. Throws InputError for what is not text.
std::string decode_text(std::string_view bytes, const std::string& encoding);
inline std::string decode_text(std::string_view bytes) { return decode_text(bytes, encoding_of(bytes)); }

/// What a parser reads: \n for CR, LF and CRLF, and no U+FEFF at the start.
std::string plain_lines(std::string text);

std::size_t count_of(char wanted, std::string_view text);

/// Continues `before`, the CRC-32 of the bytes that precede these.
std::uint32_t crc32_of(std::string_view bytes, std::uint32_t before = 0);
/// "crc32:" and eight hexadecimal digits.
std::string checksum(std::string_view bytes);

/// The same for a file of any size. Empty if it is no plain file, or cannot be read.
std::string file_checksum(const std::filesystem::path& path);

/// Without surrounding spaces, non-breaking ones included.
std::string_view trim(std::string_view text);

}  // namespace sgdcast
