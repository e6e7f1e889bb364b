#include "output/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <random>

#include "core/names.hpp"
#include "sgdcast/errors.hpp"

namespace sgdcast {
namespace fs = std::filesystem;

namespace {

// Through any link, so that the link stays and what it points to is replaced.
fs::path destination(const fs::path& path) {
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  for (int links = 0; links < 40 && !error; ++links) {  // That stops at a link to a file that does not exist yet.
    std::error_code no_link;
    const fs::path target = fs::read_symlink(resolved, no_link);
    if (no_link) break;
    resolved = fs::weakly_canonical(resolved.parent_path() / target, error);
  }
  return error ? path : resolved;
}

// Whether this is where standard output or error is being logged, as /dev/stdout is in a batch job.
bool is_log(const fs::path& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return false;
  return std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int stream) {
    struct stat log{};
    return fstat(stream, &log) == 0 && log.st_dev == file.st_dev && log.st_ino == file.st_ino &&
           (log.st_size > 0 || (fcntl(stream, F_GETFL) & O_APPEND) != 0);
  });
}

[[noreturn]] void refuse(const fs::path& path, std::string_view reason) {
  throw InputError(fmt::format("cannot write {}: {}; choose another path", printable(path.string(), 300), reason));
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path) : path_(destination(path)) {
  std::error_code ignored;
  if (const fs::file_status status = fs::status(path_, ignored); fs::exists(status)) {
    if (!fs::is_regular_file(status))
      refuse(path, fs::is_directory(status) ? "it is a folder" : "it is not a regular file");
    if (is_log(path_)) refuse(path, "this program's messages are being added to that file");
    if (access(path_.c_str(), W_OK) != 0) refuse(path, std::strerror(errno));
  } else if (!path_.has_filename() || path_.filename().string().size() > 255) {
    refuse(path, "it is not a usable file name");
  }
  std::random_device device;
  temporary_ = path_.parent_path() / fmt::format(".sgdcast-{:08x}{:08x}.partial", device(), device());
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) refuse(path, errno == ENOENT ? "its folder does not exist" : std::strerror(errno));
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::fail(int error) const {
  throw SolverError(fmt::format("writing {} failed: {}. Any earlier file there is unchanged",
                                printable(path_.string(), 300), std::strerror(error != 0 ? error : EIO)));
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail(errno);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::commit() {
  std::error_code absent;
  const fs::perms earlier = fs::status(path_, absent).permissions();
  if (!absent) fs::permissions(temporary_, earlier, absent);
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) fail(errno);
  temporary_.clear();
  if (const int folder = open(path_.parent_path().c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
    fsync(folder);  // Not every file system can, and the rename has succeeded either way.
    close(folder);
  }
}

fs::path anchored(const fs::path& path) {
  std::error_code error;
  const fs::path whole = fs::absolute(path, error);
  return error || path.empty() ? path : whole;
}

void write_text_file(const fs::path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

void check_outputs(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs) {
  std::vector<fs::path> taken = inputs;
  for (const fs::path& output : outputs) {
    if (output.empty()) continue;
    for (const fs::path& other : taken) {
      std::error_code ignored;
      if (destination(output) == destination(other) || fs::equivalent(output, other, ignored)) {
        refuse(output, "this command also reads or writes that file");
      }
    }
    const AtomicFile probe(output);
    taken.push_back(output);
  }
}

}  // namespace sgdcast
