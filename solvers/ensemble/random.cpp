#include "sgdcast/random.hpp"

#include "core/numbers.hpp"

#include <bit>
#include <cstring>

namespace sgdcast {
namespace {

using std::int32_t;
using std::uint32_t;
using std::uint64_t;
constexpr size_t lanes = Random::lanes;
static_assert(std::endian::native == std::endian::little, "the halves of a word would change places");

SGDCAST_INLINE uint64_t rotate(uint64_t x, int bits) { return (x << bits) | (x >> (64 - bits)); }

// As xoshiro256+, whose lowest three bits are weak.
template <class State>
SGDCAST_INLINE uint64_t next_bits(State& s, size_t lane) {
  const uint64_t a = s[0][lane];
  const uint64_t b = s[1][lane];
  const uint64_t c = s[2][lane];
  const uint64_t d = s[3][lane];
  s[0][lane] = a ^ (d ^ b);
  s[1][lane] = (b ^ a) ^ c;
  s[2][lane] = ((b << 17) ^ a) ^ c;
  s[3][lane] = rotate(d ^ b, 45);
  return a + d;
}

using Words = std::array<uint64_t, lanes>;

// Each block takes two steps of half the generators.
SGDCAST_INLINE void draw_words(Random::State& state, std::span<Words> blocks) {
  constexpr size_t group = 8;  // So many stay in registers through all steps.
  for (size_t first = 0; first < lanes / 2; first += group) {
    std::array<std::array<uint64_t, group>, 4> own;
    for (size_t k = 0; k < own.size(); ++k) std::memcpy(&own[k], &state[k][first], sizeof own[k]);
    for (Words& words : blocks) {
#pragma GCC unroll 1
      for (size_t lane = 0; lane < group; ++lane) {
        words[first + lane] = next_bits(own, lane);
        words[lanes / 2 + first + lane] = next_bits(own, lane);
      }
    }
    for (size_t k = 0; k < own.size(); ++k) std::memcpy(&state[k][first], &own[k], sizeof own[k]);
  }
}

// The halves of the first 32 words make radii, and the others angles. The polynomials are minimax fits over the ranges
// that they meet. Each pass is short, so that the processor has several vectors under way while it divides.
template <class Real>
SGDCAST_INLINE void normal_block(const Words& words, Real* __restrict out, Real first, Real second) {
  const auto half_word = [&](size_t k) __attribute__((always_inline)) {
    int32_t half = 0;
    std::memcpy(&half, std::as_bytes(std::span(words)).data() + k * sizeof half, sizeof half);
    return half;
  };
  // r^2 = -2 ln u, where u = m / 2^e, m is near 1, and ln m = 2 atanh(z) with z = (m - 1)/(m + 1).
  alignas(64) std::array<float, lanes> z;
  alignas(64) std::array<float, lanes> radius;
  for (size_t lane = 0; lane < lanes; ++lane) {
    constexpr float one = 0x1p31F;
    constexpr int32_t exponent_bits = -(1 << 23);
    const auto u = std::bit_cast<int32_t>(std::abs(static_cast<float>(half_word(lane)) + 0.5F));
    const int32_t e = (std::bit_cast<int32_t>(one * std::numbers::sqrt2_v<float>) - u) & exponent_bits;
    const auto m = std::bit_cast<float>(u + e);
    z[lane] = (m - one) / (m + one);
    radius[lane] = static_cast<float>(e) * (0x1p-22F * std::numbers::ln2_v<float>);
  }
  // Of half the angle, times root two.
  alignas(64) std::array<float, lanes> sine;
  alignas(64) std::array<float, lanes> cosine;
  for (size_t lane = 0; lane < lanes; ++lane) {
    constexpr auto c = [](double coefficient) { return static_cast<float>(std::numbers::sqrt2 * coefficient); };
    const float x = static_cast<float>(half_word(lanes + lane)) * (std::numbers::pi_v<float> * 0x1p-33F);
    const float x2 = x * x;
    sine[lane] = x * (c(1) + x2 * (c(-0.166666507) + x2 * (c(0.00833197866) + x2 * c(-0.000194956364))));
    cosine[lane] = c(1) + x2 * (c(-0.499998948) + x2 * (c(0.0416562946) + x2 * c(-0.00135978231)));
  }
  for (size_t lane = 0; lane < lanes; ++lane) {  // The sign picks a half of the circle.
    const float z2 = z[lane] * z[lane];
    const float r = std::sqrt(radius[lane] + z[lane] * (-4.00000047F + z2 * (-1.33304447F + z2 * -0.825927507F)));
    radius[lane] = std::bit_cast<float>(std::bit_cast<int32_t>(r) ^ (half_word(lane) & std::bit_cast<int32_t>(-0.0F)));
  }
  for (size_t lane = 0; lane < lanes; ++lane) {
    const float along = radius[lane] * sine[lane];
    out[lane] = first * (radius[lane] - along * sine[lane]);
    out[lanes + lane] = second * (along * cosine[lane]);
  }
}

SGDCAST_FUSED_KERNEL void generate_rows(Random::State& state, double* __restrict out, double first, double second) {
  alignas(64) Words words;
  draw_words(state, {&words, 1});
  normal_block(words, out, first, second);
}

SGDCAST_FUSED_KERNEL void generate_singles(Random::State& state, float* __restrict out, size_t blocks) {
  alignas(64) std::array<Words, 16> room;
  for (size_t done = 0; done < blocks; done += room.size()) {
    const std::span some = std::span(room).first(std::min(room.size(), blocks - done));
    draw_words(state, some);
    for (size_t k = 0; k < some.size(); ++k) normal_block(some[k], out + (done + k) * 2 * lanes, 1.0F, 1.0F);
  }
}

void generate_normals(Random::State& state, double* out) { generate_rows(state, out, 1, 1); }

SGDCAST_WIDE_KERNEL void generate_uniforms(Random::State& state, double* __restrict out) {
  for (size_t half = 0; half < 2; ++half) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      const uint64_t first = state[0][lane];
      const uint64_t bits = rotate(next_bits(state, lane), 23) + first;  // As xoshiro256++.
      out[half * lanes + lane] = std::bit_cast<double>((bits >> 12) | 0x3ff0000000000000U) - (1 - 0x1p-53);
    }
  }
}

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

}  // namespace

Random::Random(uint64_t seed, uint64_t stream) {
  for (size_t lane = 0; lane < lanes; ++lane) {
    const auto words = philox({stream, lane, 0, 0}, {seed, 0});
    for (size_t k = 0; k < 4; ++k) state_[k][lane] = words[k];
  }
}

void Random::fill_normal(Span values) { fill(values, normals_, generate_normals); }

void Random::fill_normal_rows(Span rows, View deviations) {
  for (size_t i = 0; i + 1 < deviations.size(); i += 2)
    generate_rows(state_, &rows[i * lanes], deviations[i], deviations[i + 1]);
  if (deviations.size() % 2 == 0) return;
  fill_normal(rows.last(lanes));
  scale(rows.last(lanes), deviations.back());
}

void Random::fill_normal_pairs(std::span<float> rows) { generate_singles(state_, rows.data(), rows.size() / block); }

void Random::fill_uniform(Span values) { fill(values, uniforms_, generate_uniforms); }

void Random::fill(Span values, Leftovers& leftovers, void (*generate)(State&, double*)) {
  while (!values.empty()) {
    if (leftovers.count == 0 && values.size() >= block) {
      generate(state_, values.data());
      values = values.subspan(block);
      continue;
    }
    if (leftovers.count == 0) {
      generate(state_, leftovers.values.data());
      leftovers.count = block;
    }
    const size_t taken = std::min(leftovers.count, values.size());
    std::copy_n(leftovers.values.end() - leftovers.count, taken, values.begin());
    leftovers.count -= taken;
    values = values.subspan(taken);
  }
}

}  // namespace sgdcast
