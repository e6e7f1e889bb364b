#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace sgdcast {

/// One random stream: 64 xoshiro256 generators side by side, seeded by Philox from (seed, stream).
/// Only the rounding of its normals depends on the processor: on whether that fuses products and sums.
class Random {
 public:
  static constexpr std::size_t lanes = 64;
  using State = std::array<std::array<std::uint64_t, lanes>, 4>;

  Random(std::uint64_t seed, std::uint64_t stream);

  /// Standard normals by Box-Muller in single precision, reaching 6.6 standard deviations. A pair of radius r is within
  /// 2e-6 + 1e-7/r of the exact transform of its 64 random bits.
  void fill_normal(std::span<double> values);
  /// (row, lane) normals, with one standard deviation for each row.
  void fill_normal_rows(std::span<double> rows, std::span<const double> deviations);
  /// The same, for an even number of rows of standard normals, in the precision in which they are made.
  void fill_normal_pairs(std::span<float> rows);
  /// Uniform on the open interval (0, 1), with 52 random bits.
  void fill_uniform(std::span<double> values);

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
  std::size_t below(std::size_t count) { return std::min(count - 1, static_cast<std::size_t>(uniform() * count)); }

 private:
  static constexpr std::size_t block = 2 * lanes;
  struct Leftovers {
    std::array<double, block> values{};
    std::size_t count = 0;
  };

  void fill(std::span<double> values, Leftovers& leftovers, void (*generate)(State&, double*));

  alignas(64) State state_{};
  Leftovers normals_;
  Leftovers uniforms_;
};

}  // namespace sgdcast
