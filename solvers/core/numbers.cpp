#include "core/numbers.hpp"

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

double max_abs(View x) {
  double largest = 0;
  for (const double value : x) largest = std::max(largest, or_inf(std::abs(value)));
  return largest;
}

SGDCAST_KERNEL void add_scaled(Span y, double factor, View x) {
  for (size_t i = 0; i < y.size(); ++i) y[i] += factor * x[i];
}

SGDCAST_KERNEL void scale(Span x, double factor) {
  for (double& value : x) value *= factor;
}

#if defined(__x86_64__)
FlushSubnormals::FlushSubnormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | 0x8040U); }
FlushSubnormals::~FlushSubnormals() { _mm_setcsr(saved_); }
#else
FlushSubnormals::FlushSubnormals() = default;
FlushSubnormals::~FlushSubnormals() = default;
#endif

}  // namespace sgdcast
