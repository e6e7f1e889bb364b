#include "problem/text_file.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <boost/crc.hpp>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>
#include <optional>

#include "core/names.hpp"
#include "sgdcast/errors.hpp"

namespace sgdcast {
namespace {

std::optional<std::string> to_utf8(std::string_view bytes, const char* encoding, std::size_t growth) {
  iconv_t handle = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(handle) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> owner(handle, iconv_close);
  std::string text(growth * bytes.size(), '\0');
  char* in = const_cast<char*>(bytes.data());  // NOLINT(cppcoreguidelines-pro-type-const-cast): iconv only reads it.
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  if (iconv(handle, &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1)) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

// Without an early exit, so that the loop vectorises.
bool is_ascii(std::string_view bytes) {
  unsigned char all = 0;
  for (const unsigned char c : bytes) all |= c;
  return all < 0x80;
}

// Most such files are plain ASCII after their first lines. That tail is narrowed here, many times faster.
std::optional<std::string> from_utf16(std::string_view bytes) {
  const std::size_t low = bytes.starts_with("\xff") ? 0 : 1;
  std::string tail(bytes.size() / 2, '\0');
  std::size_t plain = tail.size();
  while (plain > 0) {
    const std::size_t first = plain - std::min<std::size_t>(plain, 4096);
    const std::string_view units = bytes.substr(2 * first, 2 * (plain - first));
    char* __restrict out = &tail[first];
    unsigned char beyond = 0;
    for (std::size_t k = 0; 2 * k < units.size(); ++k) {
      const std::array<unsigned char, 2> unit{static_cast<unsigned char>(units[2 * k]),
                                              static_cast<unsigned char>(units[2 * k + 1])};
      out[k] = static_cast<char>(unit[0] | unit[1]);
      beyond |= (low == 0 ? unit[1] : unit[0]) | (out[k] & 0x80);
    }
    if (beyond != 0) break;
    plain = first;
  }
  const std::optional<std::string> head = to_utf8(bytes.substr(0, 2 * plain), "UTF-16", 2);
  if (!head || bytes.size() % 2 != 0) return std::nullopt;
  return std::move(tail.replace(0, plain, *head));
}

void unify_line_ends(std::string& text) {
  std::size_t kept = std::min(text.find('\r'), text.size());
  for (std::size_t at = kept; at < text.size();) {
    const std::string_view rest = std::string_view(text).substr(at + 1);
    if (!rest.starts_with('\n') && !rest.starts_with("\r\n")) text[kept++] = '\n';
    const std::size_t length = std::min(rest.find('\r'), rest.size());
    if (kept != at + 1) std::memmove(&text[kept], rest.data(), length);
    kept += length;
    at += length + 1;
  }
  text.resize(kept);
  if (text.ends_with('\x1a')) text.pop_back();
}

}  // namespace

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

bool is_utf16(std::string_view bytes) { return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"); }

std::string decode_text(std::string_view bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xd0\xcf\x11\xe0") || bytes.starts_with("\x1f\x8b")) {
    throw InputError("this is a workbook or an archive, not text; unpack it or save it as CSV");
  }
  if (bytes.starts_with("\x89HDF")) throw InputError("this is an HDF5 file, not text; sgdcast show reads results");
  std::optional<std::string> text;
  if (is_utf16(bytes)) {
    text = from_utf16(bytes);
  } else if (is_ascii(bytes)) {
    text = bytes;
  } else {
    // Often only the header is beyond ASCII.
    const auto is_high = [](unsigned char c) { return c >= 0x80; };
    const std::string_view part(std::ranges::find_if(bytes, is_high),
                                std::find_if(bytes.rbegin(), bytes.rend(), is_high).base());
    text = to_utf8(part, "UTF-8", 1);
    if (!text) text = to_utf8(part, "WINDOWS-1252", 3);
    if (text) text->insert(0, bytes, 0, part.begin() - bytes.begin()).append(part.end(), bytes.end());
  }
  if (!text || text->find('\0') != std::string::npos) {
    throw InputError("this is not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark; save it as UTF-8");
  }
  std::size_t marks = 0;
  while (text->compare(marks, 3, "\xef\xbb\xbf") == 0) marks += 3;
  text->erase(0, marks);
  unify_line_ends(*text);
  return std::move(*text);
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

std::string checksum(std::string_view bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return fmt::format("crc32:{:08x}", crc.checksum());
}

std::string_view trim(std::string_view text) {
  const auto is_plain = [](char c) { return c > ' ' && static_cast<unsigned char>(c) < 0x80; };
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
