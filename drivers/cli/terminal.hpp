#pragma once

#include <chrono>

#include "sgdcast/sgdcast.hpp"

namespace sgdcast::cli {

/// While it lives, Ctrl-C and SIGTERM ask the work to stop (a later one ends the program at once), and work that
/// lasts over half a second shows a bar on a terminal.
class Progress {
 public:
  explicit Progress(bool quiet);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  RunOptions options(int threads);

 private:
  bool update(std::string_view stage, double fraction);

  bool shows_;
  bool has_drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace sgdcast::cli
