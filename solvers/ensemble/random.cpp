#include "sgdcast/random.hpp"

#include "core/numbers.hpp"

#include <bit>

namespace sgdcast {
namespace {

using std::int32_t;
using std::uint32_t;
using std::uint64_t;
constexpr size_t lanes = Random::lanes;

SGDCAST_INLINE uint64_t rotate(uint64_t x, int bits) { return (x << bits) | (x >> (64 - bits)); }

SGDCAST_INLINE uint64_t next_bits(Random::State& s, size_t lane) {
  const uint64_t a = s[0][lane];
  const uint64_t b = s[1][lane];
  const uint64_t c = s[2][lane] ^ a;
  const uint64_t d = s[3][lane] ^ b;
  const uint64_t result = rotate(a + s[3][lane], 23) + a;
  s[0][lane] = a ^ d;
  s[1][lane] = b ^ c;
  s[2][lane] = c ^ (b << 17);
  s[3][lane] = rotate(d, 45);
  return result;
}

// The polynomials here are minimax fits over the ranges that they meet.
// sqrt(-2 ln u), with u = 2^e m at most 1, m near 1, and ln m = 2 atanh((m - 1)/(m + 1)).
SGDCAST_INLINE float radius(float u) {
  const int32_t exponent = (std::bit_cast<int32_t>(u) - 0x3f3504f3) >> 23;
  const auto m = std::bit_cast<float>(std::bit_cast<int32_t>(u) - exponent * (1 << 23));
  const float z = (m - 1) / (m + 1);
  const float z2 = z * z;
  const float series = -4.00000047F + z2 * (-1.33304447F + z2 * -0.825927507F);
  return std::sqrt(z * series - static_cast<float>(exponent) * (2 * std::numbers::ln2_v<float>));
}

SGDCAST_WIDE_KERNEL void generate_rows(Random::State& state, double* __restrict out, double first, double second) {
  alignas(64) std::array<uint32_t, lanes> high;
  alignas(64) std::array<uint32_t, lanes> low;
  for (size_t lane = 0; lane < lanes; ++lane) {
    const uint64_t bits = next_bits(state, lane);
    high[lane] = static_cast<uint32_t>(bits >> 32);
    low[lane] = static_cast<uint32_t>(bits);
  }
  alignas(64) std::array<float, lanes> length;
  for (size_t lane = 0; lane < lanes; ++lane) {  // 31 + 9 bits make the radius.
    const auto coarse = static_cast<float>(static_cast<int32_t>(high[lane] >> 1));
    const auto fine = static_cast<float>(static_cast<int32_t>(2 * (low[lane] & 511U) + 1));
    length[lane] = radius(coarse * 0x1p-31F + fine * 0x1p-41F);
  }
  for (size_t lane = 0; lane < lanes; ++lane) {  // 23 bits make an angle in a half circle, and one picks the half.
    const auto steps = static_cast<float>(static_cast<int32_t>(low[lane] | 256U) >> 8);
    const float x = steps * (std::numbers::pi_v<float> * 0x1p-25F);  // Half the angle.
    const float x2 = x * x;
    const float sine = x + x * x2 * (-0.166666507F + x2 * (0.00833197866F + x2 * -0.000194956364F));
    const float cosine = 1 + x2 * (-0.499998948F + x2 * (0.0416562946F + x2 * -0.00135978231F));
    const auto r = std::bit_cast<float>(std::bit_cast<uint32_t>(length[lane]) ^ (high[lane] << 31));
    const float twice = r * (sine + sine);
    out[lane] = first * (r - twice * sine);
    out[lanes + lane] = second * (twice * cosine);
  }
}

void generate_normals(Random::State& state, double* out) { generate_rows(state, out, 1, 1); }

SGDCAST_WIDE_KERNEL void generate_uniforms(Random::State& state, double* __restrict out) {
  for (size_t half = 0; half < 2; ++half) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      const auto one_to_two = std::bit_cast<double>((next_bits(state, lane) >> 12) | 0x3ff0000000000000U);
      out[half * lanes + lane] = one_to_two - (1 - 0x1p-53);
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
