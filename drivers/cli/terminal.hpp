#pragma once

#include <fmt/format.h>

#include <chrono>
#include <cstdio>

#include "sgdcast/sgdcast.hpp"

namespace sgdcast::cli {

/// Writes to standard error. If that fails, as when the terminal is gone, the work goes on.
template <class... Values>
void tell(fmt::format_string<Values...> format, Values&&... values) {
  std::fputs(fmt::format(format, std::forward<Values>(values)...).c_str(), stderr);
}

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
