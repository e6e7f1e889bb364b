#pragma once

#include <filesystem>

#include "core/numbers.hpp"
#include "sgdcast/result.hpp"

namespace sgdcast {

/// A file of doubles, read and written in place. Failures of the disk throw SolverError.
class NumberFile final : public Storage {
 public:
  enum class Life { kept, temporary };

  /// A kept file is opened or created at the path. A temporary one is made beside it, and has no name.
  NumberFile(std::filesystem::path path, Life life);
  ~NumberFile() override;
  NumberFile(const NumberFile&) = delete;
  NumberFile& operator=(const NumberFile&) = delete;

  size_t size() const override;
  void append(View values) override { write(size(), values); }
  void read(size_t offset, Span values) const override;
  void write(size_t offset, View values);
  void truncate(size_t count);
  void sync();
  /// False if another process holds the file. On a file system without locks it is always true.
  bool try_lock();
  /// Whether the file still has a name.
  bool is_linked() const;

 private:
  [[noreturn]] void fail(int error) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  int locking_process_ = 0;
};

/// The numbers of `whole` from `first` on, as a storage of their own.
std::shared_ptr<const Storage> storage_part(std::shared_ptr<const Storage> whole, size_t first, size_t count);

}  // namespace sgdcast
