#include "output/spill.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "sgdcast/errors.hpp"

namespace sgdcast {
namespace {

class SpillFile final : public Storage {
 public:
  SpillFile() {
    const char* folder = std::getenv("TMPDIR");
    std::string name = std::string(folder != nullptr && *folder != '\0' ? folder : "/tmp") + "/sgdcast-XXXXXX";
    descriptor_ = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor_ < 0) fail();
    unlink(name.c_str());
  }
  ~SpillFile() override { close(descriptor_); }
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;

  std::size_t size() const override { return size_; }

  void append(std::span<const double> values) override {
    transfer(pwrite, std::as_bytes(values), size_);
    size_ += values.size();
  }

  void read(std::size_t offset, std::span<double> values) const override {
    transfer(pread, std::as_writable_bytes(values), offset);
  }

 private:
  // Not a SolverError, which a refinement would answer with a coarser grid.
  [[noreturn]] static void fail() {
    throw std::runtime_error(
        fmt::format("the saved frames cannot be kept in the temporary folder: {}; set TMPDIR, or ask for fewer times",
                    std::strerror(errno)));
  }

  template <class Call, class Byte>
  void transfer(Call call, std::span<Byte> bytes, std::size_t offset) const {
    for (std::size_t done = 0; done < bytes.size();) {
      const ssize_t moved = call(descriptor_, bytes.data() + done, bytes.size() - done,
                                 static_cast<off_t>(offset * sizeof(double) + done));
      if (moved <= 0 && (moved == 0 || errno != EINTR)) fail();
      if (moved > 0) done += moved;
    }
  }

  int descriptor_ = -1;
  std::size_t size_ = 0;
};

}  // namespace

std::shared_ptr<Storage> spill_storage(std::size_t numbers) {
  return numbers > (1U << 22U) ? std::make_shared<SpillFile>() : nullptr;
}

}  // namespace sgdcast
