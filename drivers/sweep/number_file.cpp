#include "sweep/number_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/names.hpp"

namespace sgdcast {
namespace {

// Repeats pread or pwrite until all is moved. Returns 0 or the error.
template <class Byte, class Call>
int transfer(Call call, int descriptor, std::span<Byte> bytes, size_t offset) {
  while (!bytes.empty()) {
    const ssize_t moved = call(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return moved < 0 ? errno : EIO;
    bytes = bytes.subspan(moved);
    offset += moved;
  }
  return 0;
}

class Part final : public Storage {
 public:
  Part(std::shared_ptr<const Storage> whole, size_t first, size_t count)
      : whole_(std::move(whole)), first_(first), count_(count) {}

  size_t size() const override { return count_; }
  void append(View /*values*/) override { throw std::logic_error("a finished sweep cannot grow"); }
  void read(size_t offset, Span values) const override { whole_->read(first_ + offset, values); }

 private:
  std::shared_ptr<const Storage> whole_;
  size_t first_;
  size_t count_;
};

}  // namespace

NumberFile::NumberFile(std::filesystem::path path, Life life) : path_(std::move(path)) {
  if (life == Life::kept) {
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  } else {
    std::string name = (path_.parent_path() / ".sgdcast-XXXXXX").string();
    descriptor_ = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor_ >= 0) unlink(name.c_str());
  }
  if (descriptor_ < 0) {
    throw InputError(
        fmt::format("cannot write {}: {}; choose another path", printable(path_.string(), 300), std::strerror(errno)));
  }
}

NumberFile::~NumberFile() {
  if (locking_process_ == getpid()) flock(descriptor_, LOCK_UN);  // Forked children would keep it locked.
  close(descriptor_);
}

void NumberFile::fail(int error) const {
  throw SolverError(fmt::format("working on {} failed: {}. The same command will go on from the finished points",
                                printable(path_.string(), 300), std::strerror(error)));
}

size_t NumberFile::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail(errno);
  return status.st_size / sizeof(double);
}

bool NumberFile::is_linked() const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 && status.st_nlink > 0;
}

void NumberFile::read(size_t offset, Span values) const {
  if (const int error = transfer(pread, descriptor_, std::as_writable_bytes(values), offset * sizeof(double)))
    fail(error);
}

void NumberFile::write(size_t offset, View values) {
  if (const int error = transfer(pwrite, descriptor_, std::as_bytes(values), offset * sizeof(double))) fail(error);
}

void NumberFile::truncate(size_t count) {
  if (ftruncate(descriptor_, static_cast<off_t>(count * sizeof(double))) != 0) fail(errno);
}

void NumberFile::sync() {
  if (fsync(descriptor_) != 0) fail(errno);
}

bool NumberFile::try_lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) return errno != EWOULDBLOCK;
  locking_process_ = getpid();
  return true;
}

std::shared_ptr<const Storage> storage_part(std::shared_ptr<const Storage> whole, size_t first, size_t count) {
  return std::make_shared<Part>(std::move(whole), first, count);
}

}  // namespace sgdcast
