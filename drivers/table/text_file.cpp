#include "table/text_file.hpp"

#include <fmt/format.h>
#include <magic.h>
#include <unicode/ucnv.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>

#include "core/names.hpp"
#include "sgdcast/errors.hpp"

namespace sgdcast {

// That needs no database of file types, so none is loaded. It takes eight bytes of memory for each that it sees, so it
// sees a stretch from where plain ASCII ends.
std::string encoding_of(std::string_view bytes) {
  constexpr std::size_t stretch = 1U << 23U;
  const auto is_plain = [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t'; };
  const std::size_t plain = std::ranges::find_if_not(bytes, is_plain) - bytes.begin();
  bytes = bytes.substr(plain - std::min<std::size_t>(plain, 64), stretch);
  const std::unique_ptr<magic_set, decltype(&magic_close)> magic(
      magic_open(MAGIC_MIME_ENCODING | (MAGIC_NO_CHECK_BUILTIN & ~MAGIC_NO_CHECK_ENCODING) | MAGIC_NO_CHECK_SOFT),
      magic_close);
  if (!magic) throw std::bad_alloc();
  const std::size_t whole = bytes.size();
  const bool is_ready =
      magic_load(magic.get(), "/dev/null") == 0 && magic_setparam(magic.get(), MAGIC_PARAM_ENCODING_MAX, &whole) == 0;
  const char* name = is_ready ? magic_buffer(magic.get(), bytes.data(), bytes.size()) : nullptr;
  if (name == nullptr) throw SolverError(fmt::format("libmagic failed: {}", std::strerror(magic_errno(magic.get()))));
  return name == std::string_view("unknown-8bit") ? "windows-1252" : name;
}

std::string read_file(const std::filesystem::path& path, std::size_t limit) {
  const std::string name = printable(path.string(), 300);
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) throw InputError(name + " is a folder, not a file");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(fmt::format("cannot read {}: {}", name, std::strerror(errno)));
  const auto check_size = [&](std::uintmax_t size) {
    if (size > limit) throw InputError(fmt::format("{} is larger than the limit of {} MB", name, limit >> 20U));
  };
  std::string bytes;
  if (const std::uintmax_t size = std::filesystem::file_size(path, error); !error) {
    check_size(size);
    bytes.reserve(size);
  }
  std::array<char, 16384> buffer;
  while (file.read(buffer.data(), buffer.size()).gcount() > 0) {
    bytes.append(buffer.data(), file.gcount());
    check_size(bytes.size());
  }
  if (file.bad()) throw InputError(fmt::format("cannot read {}: {}", name, std::strerror(errno)));
  return bytes;
}

std::string file_checksum(const std::filesystem::path& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return "";
  std::ifstream file(path, std::ios::binary);
  std::uint32_t sum = 0;
  std::array<char, 65536> buffer;
  while (const std::size_t count = file.read(buffer.data(), buffer.size()).gcount())
    sum = crc32_of({buffer.data(), count}, sum);
  return file.eof() ? fmt::format("crc32:{:08x}", sum) : "";
}

std::string decode_text(std::string_view bytes, const std::string& encoding) {
  const std::size_t capacity = 3 * bytes.size() + 1;
  const auto text = std::make_unique_for_overwrite<char[]>(capacity);  // NOLINT(*-avoid-c-arrays): left untouched.
  UErrorCode status = U_ZERO_ERROR;
  const int length = ucnv_convert("UTF-8", encoding.c_str(), text.get(), static_cast<int>(capacity), bytes.data(),
                                  static_cast<int>(bytes.size()), &status);
  if (U_FAILURE(status) != 0) {
    throw InputError(
        trim(bytes).empty()
            ? "the file is empty"
            : "this is not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark; save it as UTF-8");
  }
  return {text.get(), static_cast<std::size_t>(length)};
}

std::string plain_lines(std::string text) {
  constexpr std::string_view mark = "\ufeff";
  std::size_t at = 0;
  while (text.compare(at, mark.size(), mark) == 0) at += mark.size();
  std::size_t kept = 0;
  while (at < text.size()) {
    const std::size_t end = std::min(text.find('\r', at), text.size());
    if (kept != at) std::memmove(&text[kept], &text[at], end - at);
    kept += end - at;
    at = end + 1;
    if (end < text.size() && text[at] != '\n' && text.compare(at, 2, "\r\n") != 0) text[kept++] = '\n';
  }
  text.resize(kept);
  return text;
}

std::size_t count_of(char wanted, std::string_view text) {
  std::size_t total = 0;
  for (std::size_t first = 0; first < text.size(); first += 240) {  // Counts that fit a byte vectorise far better.
    unsigned char count = 0;
    for (const char c : text.substr(first, 240)) count += c == wanted ? 1 : 0;
    total += count;
  }
  return total;
}

std::uint32_t crc32_of(std::string_view bytes, std::uint32_t before) {
  return bytes.empty() ? before : crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string checksum(std::string_view bytes) { return fmt::format("crc32:{:08x}", crc32_of(bytes)); }

std::string_view trim(std::string_view text) {
  const auto is_plain = [](char c) { return c > ' ' && c <= '~'; };
  for (std::size_t before = 0;
       !text.empty() && before != text.size() && !(is_plain(text.front()) && is_plain(text.back()));) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\n", "\u00a0", "\u202f", "\u200b", "\ufeff"}) {
      while (text.starts_with(space)) text.remove_prefix(space.size());
      while (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

}  // namespace sgdcast
