#include "output/hdf5.hpp"

#include <pthread.h>

#include <memory>

namespace sgdcast::hdf5 {

// A fork waits until no thread is inside HDF5. The child gets a new mutex, since the old one's owner is not in it.
std::recursive_mutex& Session::mutex() {
  static std::recursive_mutex shared;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { shared.lock(); }, [] { shared.unlock(); }, [] { std::construct_at(&shared); });
  return shared;
}

}  // namespace sgdcast::hdf5
