#include "core/numbers.hpp"

#include <bit>
#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "core/reduce.hpp"

namespace sgdcast {

SGDCAST_KERNEL double dot(View x, View y) { return inline_dot(x.data(), y.data(), x.size()); }

SGDCAST_KERNEL double sum(View x) {
  return interleaved_sum(x.size(), [=](size_t i) { return x[i]; });
}

SGDCAST_KERNEL double sum_abs(View x) {
  return interleaved_sum(x.size(), [=](size_t i) { return std::abs(x[i]); });
}

SGDCAST_KERNEL double distance_l1(View x, View y) {
  return interleaved_sum(x.size(), [=](size_t i) { return std::abs(x[i] - y[i]); });
}

// The bits of a size rise with it, and those of NaN are the highest.
SGDCAST_KERNEL double max_abs(View x) {
  std::int64_t largest = 0;
  for (const double value : x) largest = std::max(largest, std::bit_cast<std::int64_t>(std::abs(value)));
  return or_inf(std::bit_cast<double>(largest));
}

SGDCAST_KERNEL void add_scaled(Span y, double factor, View x) {
  for (size_t i = 0; i < y.size(); ++i) y[i] += factor * x[i];
}

SGDCAST_KERNEL void scale(Span x, double factor) {
  for (double& value : x) value *= factor;
}

#if defined(__x86_64__)
FlushSubnormals::FlushSubnormals(bool flushes) : saved_(_mm_getcsr()) {
  constexpr unsigned flags = 0x8040U;
  _mm_setcsr(flushes ? saved_ | flags : saved_ & ~flags);
}
FlushSubnormals::~FlushSubnormals() { _mm_setcsr(saved_); }
#else
FlushSubnormals::FlushSubnormals(bool /*flushes*/) {}
FlushSubnormals::~FlushSubnormals() = default;
#endif

bool goes_on(const Observer& observer, double fraction) {
  if (!observer) return true;
  const FlushSubnormals keep(false);
  return observer(fraction);
}

}  // namespace sgdcast
