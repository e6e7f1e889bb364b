#include "output/seal.hpp"

#include <fmt/format.h>

#include <fstream>

#include "table/text_file.hpp"

namespace sgdcast {
namespace {

constexpr std::string_view marker = "\nsgdcast crc32:";
constexpr std::streamoff seal_size = marker.size() + 9;

// For the next so many bytes. The stream fails if it lacks them.
std::string seal_for(std::istream& file, std::streamoff size) {
  std::string block(std::min<std::streamoff>(size, 1U << 20U), '\0');
  std::uint32_t sum = 0;
  for (; size > 0 && file; size -= file.gcount()) {
    file.read(block.data(), std::min(size, std::ssize(block)));
    sum = crc32_of(std::string_view(block).substr(0, file.gcount()), sum);
  }
  return fmt::format("{}{:08x}\n", marker, sum);
}

// Empty if there is none.
std::string read_seal(std::istream& file) {
  std::string line(seal_size, '\0');
  return file.seekg(-seal_size, std::ios::end).read(line.data(), seal_size) && line.starts_with(marker) ? line : "";
}

}  // namespace

void seal(AtomicFile& file) {
  std::ifstream written(file.temporary(), std::ios::binary | std::ios::ate);
  const std::streamoff size = written.tellg();
  const std::string line = seal_for(written.seekg(0), std::max<std::streamoff>(size, 0));
  if (!written) file.fail(errno);
  file.write(line);
}

bool has_seal(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return !read_seal(file).empty();
}

bool has_broken_seal(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  const std::string line = read_seal(file);
  const std::streamoff size = file.tellg() - seal_size;
  return !line.empty() && line != seal_for(file.seekg(0), size);
}

}  // namespace sgdcast
