#include "output/stored_array.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <optional>
#include <set>

#include "core/names.hpp"
#include "sgdcast/errors.hpp"

namespace sgdcast::hdf5 {
namespace {

using std::size_t;

// Notices writes to a file, but not that another has taken its name.
class Watch {
 public:
  explicit Watch(const std::filesystem::path& file) : descriptor_(check(open(file.c_str(), O_RDONLY | O_CLOEXEC))) {}
  ~Watch() { close(descriptor_); }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  bool has_changed() const { return stamp() != first_; }

 private:
  using Stamp = std::array<long, 3>;

  Stamp stamp() const {
    struct stat status{};
    fstat(descriptor_, &status);
    return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  }

  int descriptor_;
  Stamp first_ = stamp();
};

class StoredArray final : public Storage {
 public:
  // Never destroyed, since a host's results may outlive it.
  static std::set<StoredArray*>& all() {
    static auto* const arrays = new std::set<StoredArray*>;
    return *arrays;
  }

  StoredArray(Handle dataset, size_t size, const std::filesystem::path& file)
      : dataset_(std::move(dataset)), size_(size), name_(printable(file.string(), 300)), watch_(file) {
    all().insert(this);
  }
  ~StoredArray() override {
    const Session session;
    all().erase(this);
    dataset_.reset();
  }

  size_t size() const override { return size_; }
  void append(std::span<const double> /*values*/) override { throw std::logic_error("a stored result cannot grow"); }

  void read(size_t offset, std::span<double> values) const override {
    const Session session;
    if (!dataset_ || watch_.has_changed()) throw InputError(name_ + " has changed since it was opened; open it again");
    try {
      read_range(*dataset_, offset, values);
    } catch (const Failure&) {
      throw InputError("a result file is damaged: one of its arrays cannot be read");
    }
  }

  void close_if_overwritten() {
    if (watch_.has_changed()) dataset_.reset();
  }

 private:
  std::optional<Handle> dataset_;
  size_t size_;
  std::string name_;
  Watch watch_;
};

}  // namespace

void read_range(hid_t dataset, size_t offset, std::span<double> values) {
  for_each_box(dataset, offset, values.size(), [&](hid_t memory, hid_t file, hsize_t done) {
    check(H5Dread(dataset, H5T_NATIVE_DOUBLE, memory, file, H5P_DEFAULT, &values[done]));
  });
}

std::shared_ptr<const Storage> stored_array(Handle dataset, size_t size, const std::filesystem::path& file) {
  return std::make_shared<StoredArray>(std::move(dataset), size, file);
}

void close_overwritten_arrays() {
  for (StoredArray* array : StoredArray::all()) array->close_if_overwritten();
}

}  // namespace sgdcast::hdf5
