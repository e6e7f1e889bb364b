#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

namespace sgdcast {

/// Calls Python's C interface where it may take the GIL. During shutdown Python ends a daemon thread there by unwinding
/// its stack, which C++ turns into an abort; such a thread sleeps instead, until the process is gone.
template <class Call>
void outlasting_shutdown(Call call) noexcept {
  try {
    call();
  } catch (...) {
    for (;;) pause();
  }
}

/// Lets other Python threads run while it lives.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ~ReleasedGil() { take(); }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  /// Takes it back for a while, on the same thread.
  class Retaken {
   public:
    explicit Retaken(const ReleasedGil& released) { released.take(); }
    ~Retaken() { PyEval_SaveThread(); }
    Retaken(const Retaken&) = delete;
    Retaken& operator=(const Retaken&) = delete;
  };

 private:
  void take() const {
    outlasting_shutdown([this] { PyEval_RestoreThread(thread_); });
  }

  PyThreadState* thread_ = PyEval_SaveThread();
};

}  // namespace sgdcast
