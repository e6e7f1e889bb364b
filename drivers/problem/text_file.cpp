#include "problem/text_file.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <boost/crc.hpp>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>
#include <optional>
#include <span>

#include "core/names.hpp"
#include "sgdcast/errors.hpp"

namespace sgdcast {
namespace {

std::optional<std::string> to_utf8(std::span<char> bytes, const char* encoding, std::size_t growth) {
  iconv_t handle = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(handle) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> owner(handle, iconv_close);
  std::string text(growth * bytes.size(), '\0');
  char* in = bytes.data();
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

void unify_line_ends(std::string& text) {
  std::size_t kept = std::min(text.find('\r'), text.size());
  for (std::size_t i = kept; i < text.size(); ++i) {
    const bool doubled = text[i] == '\r' && i + 2 < text.size() && text[i + 1] == '\r' && text[i + 2] == '\n';
    if (doubled || (text[i] == '\r' && i + 1 < text.size() && text[i + 1] == '\n')) continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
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

std::string decode_text(std::string bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xd0\xcf\x11\xe0") || bytes.starts_with("\x1f\x8b")) {
    throw InputError("this is a workbook or an archive, not text; unpack it or save it as CSV");
  }
  if (bytes.starts_with("\x89HDF")) throw InputError("this is an HDF5 file, not text; sgdcast show reads results");
  std::optional<std::string> text;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    text = to_utf8(bytes, "UTF-16", 2);
  } else if (is_ascii(bytes)) {
    text = std::move(bytes);
  } else {
    // Often only the header is beyond ASCII.
    const auto is_high = [](unsigned char c) { return c >= 0x80; };
    const std::span<char> part(std::ranges::find_if(bytes, is_high),
                               std::find_if(bytes.rbegin(), bytes.rend(), is_high).base());
    text = to_utf8(part, "UTF-8", 1);
    if (!text) text = to_utf8(part, "WINDOWS-1252", 3);
    if (text) text = std::move(bytes.replace(part.data() - bytes.data(), part.size(), *text));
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
