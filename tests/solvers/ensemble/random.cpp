#include "sgdcast/random.hpp"

// The generator's reference implementation is packaged by Debian, but not everywhere.
#if __has_include(<Random123/philox.h>)
#include <Random123/philox.h>
#endif

#include <bit>
#include <set>

#include "ensemble/box_muller.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

double radius_of(std::int32_t bits) { return std::sqrt(-2 * std::log(std::abs(bits + 0.5) * 0x1p-31)); }
double allowance(double radius) { return 2e-6 + 1e-7 / radius; }

#if __has_include(<Random123/philox.h>)
// One lane of a stream, written as the generator's authors define it.
class Lane {
 public:
  Lane(std::uint64_t seed, std::uint64_t stream, std::uint64_t lane, std::uint64_t purpose)
      : s_(r123::Philox4x64()({{stream, lane, purpose, 0}}, {{seed, 0}})) {}

  std::uint64_t next(bool is_plus_plus = true) {
    const std::uint64_t result = is_plus_plus ? std::rotl(s_[0] + s_[3], 23) + s_[0] : s_[0] + s_[3];
    const std::uint64_t shifted = s_[1] << 17U;
    s_[2] ^= s_[0];
    s_[3] ^= s_[1];
    s_[1] ^= s_[2];
    s_[0] ^= s_[3];
    s_[2] ^= shifted;
    s_[3] = std::rotl(s_[3], 45);
    return result;
  }

 private:
  r123::Philox4x64::ctr_type s_;
};

std::vector<Lane> lanes_of(std::uint64_t seed, std::uint64_t stream, size_t count, std::uint64_t purpose) {
  std::vector<Lane> lanes;
  lanes.reserve(count);
  for (size_t lane = 0; lane < count; ++lane) lanes.emplace_back(seed, stream, lane, purpose);
  return lanes;
}

TEST_CASE("uniforms are the top 52 bits of xoshiro256++, centred in their interval") {
  std::vector<Lane> lanes = lanes_of(7, 3, Random::lanes, 0);
  Vector got(1000);
  Random(7, 3).fill_uniform(got);
  Vector expected;
  for (size_t i = 0; i < got.size(); ++i) expected.push_back(((lanes[i % lanes.size()].next() >> 12U) + 0.5) * 0x1p-52);
  CHECK(got == expected);
}

TEST_CASE("normals are the Box-Muller transform of their bits") {
  std::vector<Lane> lanes = lanes_of(1, 2, 8, 1);
  Random random(1, 2);
  Vector got(1024);
  double worst = 0;
  for (int block = 0; block < 4000; ++block) {
    random.fill_normal(got);
    std::vector<std::int32_t> halves;
    for (size_t k = 0; k < got.size() / 2; ++k) {
      const std::uint64_t bits = lanes[k % lanes.size()].next(false);
      halves.insert(halves.end(), {static_cast<std::int32_t>(bits), static_cast<std::int32_t>(bits >> 32U)});
    }
    for (size_t pair = 0; pair < got.size() / 2; ++pair) {
      const std::int32_t turn = halves[got.size() / 2 + pair];
      const double radius = radius_of(halves[pair]);
      const double angle = pi * (((turn & 0x7fffff) | 1) * 0x1p-23 - 0.5 + (turn < 0 ? 1 : 0));
      const size_t at = pair / 16 * 32 + pair % 16;
      const double error =
          std::max(std::abs(got[at] - radius * std::cos(angle)), std::abs(got[at + 16] - radius * std::sin(angle)));
      worst = std::max(worst, error / allowance(radius));
    }
  }
  CHECK(worst < 1);
}
#endif

float plain_square(std::int32_t bits) { return BoxMuller<16>::squared_radius(BoxMuller<16>::Bits{bits})[0]; }
SGDCAST_FUSED_KERNEL float fused_square(std::int32_t bits) {
  return BoxMuller<16>::squared_radius(BoxMuller<16>::Bits{bits})[0];
}

TEST_CASE("the shortest and the longest radii, which no sample meets, are right") {
  size_t wrong = 0;
  for (std::int32_t k = 0; k < 100'000; ++k) {
    for (const std::int32_t bits : {k, -k, INT32_MAX - 32 * k, INT32_MIN + 32 * k}) {
      for (const double squared : {plain_square(bits), fused_square(bits)})
        wrong += std::abs(std::sqrt(squared) - radius_of(bits)) < allowance(radius_of(bits)) ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
}

// The Kolmogorov-Smirnov statistic, times sqrt(n). It exceeds 1.95 once in a thousand samples.
double kolmogorov(Vector sample, double (*distribution)(double)) {
  std::ranges::sort(sample);
  double worst = 0;
  for (size_t i = 0; i < sample.size(); ++i) {
    worst = std::max(worst, std::abs(distribution(sample[i]) - (i + 0.5) / sample.size()));
  }
  return worst * std::sqrt(sample.size());
}

TEST_CASE("samples have their distribution") {
  Random random(0, 0);
  Vector sample(200'000);
  random.fill_uniform(sample);
  CHECK(kolmogorov(sample, [](double x) { return x; }) < 1.95);
  random.fill_normal(sample);
  CHECK(kolmogorov(sample, [](double x) { return std::erfc(-x / std::sqrt(2)) / 2; }) < 1.95);

  sample.resize(4'000'000);
  random.fill_normal(sample);
  const double count = sample.size();
  CHECK(std::abs(sum(sample)) < 4 * std::sqrt(count));
  CHECK(std::abs(dot(sample, sample) - count) < 4 * std::sqrt(2 * count));
  const double tail = count * std::erfc(4 / std::sqrt(2));
  CHECK(std::abs(std::ranges::count_if(sample, [](double x) { return std::abs(x) > 4; }) - tail) < 4 * std::sqrt(tail));
}

TEST_CASE("lanes, blocks, streams and seeds are uncorrelated") {
  const auto draw = [](std::uint64_t seed, std::uint64_t stream) {
    Vector sample(250'000);
    Random(seed, stream).fill_normal(sample);
    return sample;
  };
  const Vector first = draw(0, 0);
  const double limit = 4 * std::sqrt(first.size());
  CHECK(std::abs(dot(first, draw(0, 1))) < limit);
  CHECK(std::abs(dot(first, draw(1, 0))) < limit);
  CHECK(std::abs(dot(draw(0, 1), draw(1, 0))) < limit);
  for (const size_t lag : {1, 16, 32, 64, 1024}) {
    CHECK(std::abs(dot(View(first).first(first.size() - lag), View(first).subspan(lag))) < limit);
  }
}

TEST_CASE("a stream does not depend on the sizes in which it is drawn") {
  Vector whole(2700);
  Random(5, 0).fill_normal(whole);
  Random random(5, 0);
  Vector parts(2700);
  size_t done = 0;
  for (const size_t size : {1, 127, 128, 5, 2300, 139}) {
    random.fill_normal(Span(parts).subspan(done, size));
    done += size;
  }
  CHECK(parts == whole);
}

TEST_CASE("rows of normals are the same stream, each times its deviation") {
  for (const Vector& deviations : {Vector{3}, Vector{2, 0}, Vector{1e-200, 0.5, 1e200, 7, 4}}) {
    Vector plain(deviations.size() * Random::lanes);
    Vector rows(plain.size());
    Random(5, 0).fill_normal(plain);
    Random(5, 0).fill_normal_rows(rows, deviations);
    for (size_t i = 0; i < plain.size(); ++i) plain[i] *= deviations[i / Random::lanes];
    CHECK(rows == plain);
  }
}

TEST_CASE("rows of normals come in pairs and never twice, whatever was drawn before") {
  Random random(5, 0);
  std::set<std::vector<float>> seen;
  for (size_t k = 0; k < 200; ++k) {
    if (k % 7 == 0) random.normal();
    const size_t most = 1 + k * k % 23;
    const auto rows = random.normal_rows(most);
    REQUIRE(!rows.empty());
    REQUIRE(rows.size() <= most * Random::lanes);
    CHECK((rows.size() == most * Random::lanes || rows.size() % (2 * Random::lanes) == 0));
    for (auto row = rows.begin(); row != rows.end(); row += Random::lanes)
      CHECK(seen.emplace(row, row + Random::lanes).second);
  }
}

}  // namespace
}  // namespace sgdcast::testing
