#include "control/crew.hpp"

#include <utility>

#include "core/parallel.hpp"

namespace sgdcast {
namespace {

constexpr int patience = 2000;  // Turns that an idle helper yields before it sleeps.

Crew*& own_crew() {
  thread_local Crew* crew = nullptr;
  return crew;
}

}  // namespace

Crew::Crew(int threads) : threads_(threads), outer_(std::exchange(own_crew(), this)) {}

Crew::~Crew() {
  own_crew() = outer_;
  unclaimed_ = dismissed;
  unclaimed_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void Crew::share_out(size_t count, const Part& part) {
  const FlushSubnormals flush;
  Crew* crew = own_crew();
  if (crew != nullptr) crew->hire(count);
  if (crew == nullptr || crew->helpers_.empty()) {
    for (size_t index = 0; index < count; ++index) part(index);
    return;
  }
  crew->part_ = &part;
  crew->unfinished_ = static_cast<int>(count);
  crew->unclaimed_ = static_cast<int>(count);
  crew->unclaimed_.notify_all();
  while (crew->unfinished_ > 0) {
    if (!crew->run_a_part()) std::this_thread::yield();
  }
}

void Crew::hire(size_t parts) {
  if (helpers_.empty() && threads_ != 1) threads_ = thread_count(threads_);
  try {
    while (helpers_.size() + 1 < std::min<size_t>(threads_, parts)) helpers_.emplace_back([this] { help(); });
  } catch (const std::exception&) {  // The system grants no more threads; those that it did will do.
    threads_ = static_cast<int>(helpers_.size()) + 1;
  }
}

bool Crew::run_a_part() {
  for (int left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    (*part_)(left - 1);
    --unfinished_;
    return true;
  }
  return false;
}

void Crew::help() {
  const FlushSubnormals flush;
  for (int idle = 0; unclaimed_ != dismissed;) {
    if (run_a_part()) {
      idle = 0;
    } else if (idle++ < patience) {
      std::this_thread::yield();
    } else {
      unclaimed_.wait(0);
      idle = 0;
    }
  }
}

}  // namespace sgdcast
