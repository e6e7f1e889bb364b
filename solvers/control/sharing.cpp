#include "control/sharing.hpp"

#include <utility>

namespace sgdcast {
namespace {

constexpr std::chrono::milliseconds trial_time(20);
constexpr std::chrono::milliseconds rest_time(300);
constexpr double least_speedup = 1.2;

Sharing*& innermost() {
  thread_local Sharing* sharing = nullptr;
  return sharing;
}

}  // namespace

Sharing::Sharing(int threads) : threads_(threads), outer_(std::exchange(innermost(), this)) {}
Sharing::~Sharing() { innermost() = outer_; }

void Sharing::run(size_t count, const std::function<void(size_t index)>& part) {
  const FlushSubnormals flush;
  Sharing* own = innermost();
  if (own != nullptr && own->share(count, part)) return;
  for (size_t index = 0; index < count; ++index) part(index);
}

// On a busy machine the helpers come late, or stop in the middle of a part. A crew that does not pay rests for a while.
bool Sharing::share(size_t count, const std::function<void(size_t index)>& part) {
  Crew& crew = crew_ ? *crew_ : crew_.emplace(std::min(thread_count(threads_), static_cast<int>(count)));
  if (crew.size() == 1) return false;
  const Clock::time_point start = Clock::now();
  if (start < rests_until_) return false;
  crew.run([&](size_t first) {
    const Clock::time_point from = Clock::now();
    for (size_t index = first; index < count; index += crew.size()) part(index);
    if (innermost() != this) return;
    trial_.own += Clock::now() - from;
    ++trial_.own_parts;
  });
  trial_.whole += Clock::now() - start;
  trial_.parts += crew.size();
  if (trial_.whole < trial_time) return true;
  const Trial done = std::exchange(trial_, {});
  if (done.own * done.parts < least_speedup * done.whole * done.own_parts) rests_until_ = start + rest_time;
  return true;
}

}  // namespace sgdcast
