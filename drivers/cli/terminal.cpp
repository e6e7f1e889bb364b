#include "cli/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

namespace sgdcast::cli {
namespace {

using namespace std::chrono_literals;

using Moment = std::chrono::steady_clock::time_point;

std::atomic<Moment> stop_requested;
static_assert(std::atomic<Moment>::is_always_lock_free);

// `timeout` and batch systems signal a process and then its group, and that is one request.
void request_stop(int signal) {
  const auto now = std::chrono::steady_clock::now();
  Moment first{};
  if (stop_requested.compare_exchange_strong(first, now) || now < first + 500ms) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

Progress::Progress(bool quiet)
    : shows_(!quiet && isatty(STDERR_FILENO) != 0), next_draw_(std::chrono::steady_clock::now() + 500ms) {
  std::signal(SIGINT, request_stop);
  std::signal(SIGTERM, request_stop);
}

Progress::~Progress() {
  if (has_drawn_) std::fputs("\r\033[K", stderr);
}

RunOptions Progress::options(int threads) {
  return {threads, [this](std::string_view stage, double fraction) { return update(stage, fraction); }};
}

bool Progress::update(std::string_view stage, double fraction) {
  if (shows_ && std::chrono::steady_clock::now() >= next_draw_) {
    constexpr int width = 30;
    const double share = fraction > 0 ? std::min(fraction, 1.0) : 0;
    tell("\r{} [{:<{}}] {:3.0f}%\033[K", stage, std::string(static_cast<int>(share * width), '#'), width, 100 * share);
    has_drawn_ = true;
    next_draw_ = std::chrono::steady_clock::now() + 100ms;
  }
  return stop_requested.load() == Moment();
}

}  // namespace sgdcast::cli
