#include "output/hdf5.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <memory>

namespace sgdcast::hdf5 {

namespace {

std::atomic<bool> write_failed = false;

}  // namespace

void Session::note_failed_write() { write_failed = true; }

// A host program may count on that clean-up to close its own files. If it used HDF5 first, the clean-up stays HDF5's.
void Session::take_over_clean_up() {
  [[maybe_unused]] static const bool is_ours = H5dont_atexit() >= 0 && std::atexit([] {
                                                                         const std::scoped_lock lock(mutex());
                                                                         if (!write_failed) H5close();
                                                                       }) == 0;
}

// A fork waits until no thread is inside HDF5. The child gets a new mutex, since the old one's owner is not in it.
std::recursive_mutex& Session::mutex() {
  static std::recursive_mutex shared;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { shared.lock(); }, [] { shared.unlock(); }, [] { std::construct_at(&shared); });
  return shared;
}

}  // namespace sgdcast::hdf5
