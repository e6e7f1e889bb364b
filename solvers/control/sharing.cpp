#include "control/sharing.hpp"

#include <utility>

namespace sgdcast {
namespace {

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
  if (own == nullptr) {
    for (size_t index = 0; index < count; ++index) part(index);
    return;
  }
  Crew& crew =
      own->crew_ ? *own->crew_ : own->crew_.emplace(std::min(thread_count(own->threads_), static_cast<int>(count)));
  crew.run([&](size_t first) {
    for (size_t index = first; index < count; index += crew.size()) part(index);
  });
}

}  // namespace sgdcast
