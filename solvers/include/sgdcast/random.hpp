#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace sgdcast {

/// One random stream: xoshiro256 generators side by side, 64 for uniforms and 8 for normals, seeded by Philox from
/// (seed, stream). Only the rounding of its normals depends on the processor: on whether that fuses products and sums.
class Random {
 public:
  static constexpr std::size_t lanes = 64;

  Random(std::uint64_t seed, std::uint64_t stream) : seed_(seed), stream_(stream) {}

  /// Standard normals by Box-Muller in single precision, reaching 6.6 standard deviations. A pair of radius r is within
  /// 2e-6 + 1e-7/r of the exact transform of its 64 random bits.
  void fill_normal(std::span<double> values);
  /// (row, lane) normals, with one standard deviation for each row.
  void fill_normal_rows(std::span<double> rows, std::span<const double> deviations);
  /// Those rows unscaled, in the precision in which they are made, until the next draw: `most` of them, or fewer but an
  /// even number.
  std::span<const float> normal_rows(std::size_t most);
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
  template <class Number, std::size_t abreast, std::size_t size>
  struct Supply {
    alignas(64) std::array<std::array<std::uint64_t, abreast>, 4> generators{};
    std::array<Number, size> values{};
    std::size_t left = 0;
    bool is_sown = false;
  };

  template <class Number, std::size_t abreast, std::size_t size>
  std::span<const Number> take(Supply<Number, abreast, size>& supply, std::size_t most);

  Supply<float, 8, 16 * lanes> normals_;
  Supply<double, lanes, 2 * lanes> uniforms_;
  std::uint64_t seed_;
  std::uint64_t stream_;
};

}  // namespace sgdcast
