#include "sgdcast/random.hpp"

#include <bit>

#include "ensemble/box_muller.hpp"

namespace sgdcast {
namespace {

using std::uint64_t;
constexpr size_t lanes = Random::lanes;
static_assert(std::endian::native == std::endian::little, "the halves of a word would change places");

template <size_t count>
using Generators = std::array<std::array<uint64_t, count>, 4>;

// Philox4x64-10 of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
std::array<uint64_t, 4> philox(std::array<uint64_t, 4> x, std::array<uint64_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const auto first = __uint128_t{x[0]} * 0xD2E7470EE14C6C93U;
    const auto second = __uint128_t{x[2]} * 0xCA5A826395121157U;
    x = {static_cast<uint64_t>(second >> 64U) ^ x[1] ^ key[0], static_cast<uint64_t>(second),
         static_cast<uint64_t>(first >> 64U) ^ x[3] ^ key[1], static_cast<uint64_t>(first)};
    key = {key[0] + 0x9E3779B97F4A7C15U, key[1] + 0xBB67AE8584CAA73BU};
  }
  return x;
}

template <size_t count>
void sow(Generators<count>& state, uint64_t seed, uint64_t stream, uint64_t purpose) {
  for (size_t lane = 0; lane < count; ++lane) {
    const auto words = philox({stream, lane, purpose, 0}, {seed, 0});
    for (size_t k = 0; k < 4; ++k) state[k][lane] = words[k];
  }
}

template <class Word>
SGDCAST_INLINE Word rotate(Word x, int bits) {
  return (x << bits) | (x >> (64 - bits));
}

// As xoshiro256+, whose lowest three bits are weak.
template <class Word>
SGDCAST_INLINE Word next_bits(Word& s0, Word& s1, Word& s2, Word& s3) {
  const Word a = s0;
  const Word b = s1;
  const Word c = s2;
  const Word d = s3;
  s0 = a ^ (d ^ b);
  s1 = (b ^ a) ^ c;
  s2 = ((b << 17) ^ a) ^ c;
  s3 = rotate(d ^ b, 45);
  return a + d;
}

// Each step of the generators gives sixteen radii, and after all of those sixteen angles: two short passes let the
// processor have several vectors under way while it divides.
template <size_t count, size_t abreast>
SGDCAST_FUSED_KERNEL void generate(Generators<abreast>& state, std::array<float, count>& values) {
  float* __restrict out = values.data();
  with_register_size([&](auto bytes) SGDCAST_LAMBDA {
    using Words = Simd<uint64_t, bytes>;
    using Reals = typename BoxMuller<bytes>::Reals;
    using Bits = typename BoxMuller<bytes>::Bits;
    constexpr size_t row = 2 * abreast;
    for (size_t first = 0; first < abreast; first += bytes / sizeof(uint64_t)) {
      std::array<Words, 4> s;
      for (size_t k = 0; k < s.size(); ++k) s[k] = load_as<Words>(&state[k][first]);
      const auto next = [&]() SGDCAST_LAMBDA { return reinterpret_cast<Bits>(next_bits(s[0], s[1], s[2], s[3])); };
      std::array<Reals, count / (2 * row)> squares;
      for (Reals& squared : squares) squared = BoxMuller<bytes>::squared_radius(next());
      for (size_t k = 0; k < squares.size(); ++k) {
        const auto [x, y] = BoxMuller<bytes>::point(squares[k], next());
        store(out + 2 * (first + k * row), x);
        store(out + 2 * (first + k * row) + row, y);
      }
      for (size_t k = 0; k < s.size(); ++k) store(&state[k][first], s[k]);
    }
  });
}

SGDCAST_WIDE_KERNEL void generate(Generators<lanes>& state, std::array<double, 2 * lanes>& values) {
  auto& [s0, s1, s2, s3] = state;
  for (size_t at = 0; at < values.size(); at += lanes) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      const uint64_t first = s0[lane];
      const uint64_t bits = rotate(next_bits(s0[lane], s1[lane], s2[lane], s3[lane]), 23) + first;  // As xoshiro256++.
      values[at + lane] = std::bit_cast<double>((bits >> 12) | 0x3ff0000000000000U) - (1 - 0x1p-53);
    }
  }
}

SGDCAST_WIDE_KERNEL void widen(std::span<const float> values, double* __restrict out) {
  for (size_t k = 0; k < values.size(); ++k) out[k] = values[k];
}

SGDCAST_WIDE_KERNEL void widen_rows(const float* values, View factors, double* __restrict out) {
  for (size_t i = 0; i < factors.size(); ++i) {
    for (size_t k = 0; k < lanes; ++k) out[i * lanes + k] = factors[i] * values[i * lanes + k];
  }
}

}  // namespace

template <class Number, size_t abreast, size_t size>
std::span<const Number> Random::take(Supply<Number, abreast, size>& supply, size_t most) {
  if (supply.left == 0) {
    if (!std::exchange(supply.is_sown, true))
      sow(supply.generators, seed_, stream_, std::is_same_v<Number, float> ? 1 : 0);
    generate(supply.generators, supply.values);
    supply.left = size;
  }
  const auto taken = std::span(supply.values).last(supply.left).first(std::min(most, supply.left));
  supply.left -= taken.size();
  return taken;
}

void Random::fill_normal(Span values) {
  while (!values.empty()) {
    const auto taken = take(normals_, values.size());
    widen(taken, values.data());
    values = values.subspan(taken.size());
  }
}

std::span<const float> Random::normal_rows(size_t most) {
  size_t rows = normals_.left / lanes;
  if (rows == 1 && most > 1) rows = 0;
  normals_.left = rows * lanes;
  return take(normals_, (rows == 0 || rows >= most ? most : rows / 2 * 2) * lanes);
}

void Random::fill_normal_rows(Span rows, View deviations) {
  for (size_t done = 0; done < deviations.size();) {
    const auto taken = normal_rows(deviations.size() - done);
    widen_rows(taken.data(), deviations.subspan(done, taken.size() / lanes), &rows[done * lanes]);
    done += taken.size() / lanes;
  }
}

void Random::fill_uniform(Span values) {
  while (!values.empty()) {
    const auto taken = take(uniforms_, values.size());
    std::ranges::copy(taken, values.begin());
    values = values.subspan(taken.size());
  }
}

}  // namespace sgdcast
