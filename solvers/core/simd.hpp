#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "core/numbers.hpp"

// After the parameters of a lambda that a kernel calls.
#define SGDCAST_LAMBDA __attribute__((always_inline))

namespace sgdcast {

/// As many numbers as fill a vector register of this size.
template <class Number, size_t bytes>
struct Register {
  using Type [[gnu::vector_size(bytes)]] = Number;
};
template <class Number, size_t bytes>
using Simd = typename Register<Number, bytes>::Type;

/// For a kernel that keeps its state in registers: calls body with the size of this processor's, as a constant.
template <class Body>
SGDCAST_INLINE void with_register_size(const Body& body) {
#if defined(SGDCAST_CLONES)
  if (__builtin_cpu_supports("avx512vl")) return body(std::integral_constant<size_t, 64>());
#endif
  body(std::integral_constant<size_t, 32>());
}

/// From any address. Each number is converted.
template <class Pack, class Number>
SGDCAST_INLINE Pack load_as(const Number* first) {
  Pack pack;
  if constexpr (sizeof pack[0] == sizeof(Number)) {
    static_assert(std::is_same_v<std::remove_cvref_t<decltype(pack[0])>, Number>);
    std::memcpy(&pack, first, sizeof pack);
  } else {
    for (size_t k = 0; k < sizeof pack / sizeof pack[0]; ++k) pack[k] = first[k];
  }
  return pack;
}

template <class Pack, class Number>
SGDCAST_INLINE void store(Number* first, Pack pack) {
  static_assert(std::is_same_v<std::remove_cvref_t<decltype(pack[0])>, Number>);
  std::memcpy(first, &pack, sizeof pack);
}

template <class Pack>
SGDCAST_INLINE Pack root(Pack x) {
  Pack roots;
  for (size_t k = 0; k < sizeof x / sizeof x[0]; ++k) roots[k] = std::sqrt(x[k]);
  return roots;
}

/// Four doubles in one vector register.
using Quad = Simd<double, 32>;

SGDCAST_INLINE Quad load(const double* first) { return load_as<Quad>(first); }
SGDCAST_INLINE void add_to(double* first, Quad quad) { store(first, load(first) + quad); }
SGDCAST_INLINE double lane_sum(Quad x) { return (x[0] + x[2]) + (x[1] + x[3]); }

}  // namespace sgdcast
