#pragma once

#include <array>
#include <cstdint>

#include "core/numbers.hpp"

namespace sgdcast {

/// One random stream: 64 xoshiro256++ generators side by side, seeded by Philox from (seed, stream).
/// It gives the same bits on every instruction set.
class Random {
 public:
  static constexpr size_t lanes = 64;
  using State = std::array<std::array<std::uint64_t, lanes>, 4>;

  Random(std::uint64_t seed, std::uint64_t stream);

  /// Standard normals by Box-Muller in single precision, reaching 7.5 standard deviations. A pair of radius r is within
  /// 2e-6 + 1e-7/r of the exact transform of its 64 random bits.
  void fill_normal(Span values);
  /// (row, lane) normals, with one standard deviation for each row.
  void fill_normal_rows(Span rows, View deviations);
  /// Uniform on the open interval (0, 1), with 52 random bits.
  void fill_uniform(Span values);

  double uniform() {
    double value = 0;
    fill_uniform({&value, 1});
    return value;
  }
  double normal() {
    double value = 0;
    fill_normal({&value, 1});
    return value;
  }
  size_t below(size_t count) { return std::min(count - 1, static_cast<size_t>(uniform() * count)); }

 private:
  static constexpr size_t block = 2 * lanes;
  struct Leftovers {
    std::array<double, block> values{};
    size_t count = 0;
  };

  void fill(Span values, Leftovers& leftovers, void (*generate)(State&, double*));

  alignas(64) State state_{};
  Leftovers normals_;
  Leftovers uniforms_;
};

}  // namespace sgdcast
