#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <span>
#include <vector>

#include "sgdcast/errors.hpp"
#include "sgdcast/observer.hpp"

// A kernel is compiled once for each instruction set and chosen when the program loads. A wide one is long,
// regular arithmetic that also gains from AVX-512. A fused one also rounds a product and a sum once where the processor
// can, which changes last bits; it is for the tiles of sampled runs. Call a kernel from its own file: across files,
// GCC's link-time optimiser takes it for a clash of definitions.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define SGDCAST_CLONES
#define SGDCAST_KERNEL __attribute__((target_clones("avx2", "default")))
#define SGDCAST_WIDE_KERNEL __attribute__((target_clones("avx512f", "avx2", "default")))
#define SGDCAST_FUSED_KERNEL \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), optimize("fp-contract=fast")))
#else
#define SGDCAST_KERNEL
#define SGDCAST_WIDE_KERNEL
#define SGDCAST_FUSED_KERNEL
#endif
// What a kernel calls must be inlined, or it stays in the baseline instruction set.
#define SGDCAST_INLINE __attribute__((always_inline)) inline

namespace sgdcast {

using std::size_t;
using Vector = std::vector<double>;
using Span = std::span<double>;
using View = std::span<const double>;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double pi = std::numbers::pi;

SGDCAST_INLINE double square(double x) { return x * x; }

inline bool all_finite(View values) {
  return std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
}

/// Overflow turns into NaN as soon as two infinities meet; both mean "beyond every number".
inline double or_inf(double x) { return std::isnan(x) ? inf : x; }

inline size_t ceil_size(double x) { return static_cast<size_t>(std::ceil(x)); }

inline void append(Vector& to, View values) { to.insert(to.end(), values.begin(), values.end()); }

// Sums run in a fixed order, so they give the same bits on every instruction set.
double dot(View x, View y);
double sum(View x);
double sum_abs(View x);
double max_abs(View x);
double distance_l1(View x, View y);
inline double norm(View x) { return std::sqrt(dot(x, x)); }
void add_scaled(Span y, double factor, View x);  ///< y += factor x
void scale(Span x, double factor);

/// Asks the observer, if there is one. It may be the user's code, so subnormals are not flushed meanwhile.
bool goes_on(const Observer& observer, double fraction);

inline void poll(const Observer& observer, double fraction) {
  if (!goes_on(observer, fraction)) throw Interrupted();
}

/// While it lives, this thread treats numbers below 1e-308 as zero. Decaying modes would otherwise run at a
/// hundredth of the speed.
class FlushSubnormals {
 public:
  explicit FlushSubnormals(bool flushes = true);
  ~FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  [[maybe_unused]] unsigned saved_ = 0;
};

}  // namespace sgdcast
