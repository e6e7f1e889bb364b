#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace sgdcast {

/// A file that appears whole or not at all: it is written under a temporary name in the same folder, synced, and
/// renamed. If it is destroyed first, the temporary is removed and whatever stood at the path stays.
class AtomicFile {
 public:
  /// Throws InputError if the path cannot be written.
  explicit AtomicFile(const std::filesystem::path& path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  const std::filesystem::path& temporary() const { return temporary_; }
  /// These throw SolverError if the disk fails or is full. Bytes go to the end, whoever wrote the rest.
  void write(std::string_view bytes);
  void commit();
  [[noreturn]] void fail(int error) const;

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

/// The path from the root, so that it names the same file after the program changes its folder. Empty stays empty.
std::filesystem::path anchored(const std::filesystem::path& path);

void write_text_file(const std::filesystem::path& path, std::string_view text);

/// Throws InputError, before any work is done, if an output cannot be written or is an input or another output.
/// Empty paths are passed over.
void check_outputs(const std::vector<std::filesystem::path>& outputs, const std::vector<std::filesystem::path>& inputs);

}  // namespace sgdcast
