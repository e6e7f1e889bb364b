#include "control/schemes.hpp"

namespace sgdcast {
namespace {

constexpr double classical_reach = 2.785;
constexpr double damping = 0.6;  // Each step then takes about a sixth or more off a fast mode.

// Stage j multiplies a mode of rate r by 1 + b_j (T_j(w0 + w1 h r) - T_j(w0)), and b_j gives that the second order.
ChebyshevScheme make_scheme(size_t count) {
  const double w0 = 1 + damping / square(count);
  Vector value{1, w0};
  Vector slope{0, 1};
  Vector bend{0, 0};
  for (size_t j = 1; j < count; ++j) {
    value.push_back(2 * w0 * value[j] - value[j - 1]);
    slope.push_back(2 * value[j] + 2 * w0 * slope[j] - slope[j - 1]);
    bend.push_back(4 * slope[j] + 2 * w0 * bend[j] - bend[j - 1]);
  }
  const double w1 = slope[count] / bend[count];
  const auto b = [&](size_t j) { return bend[std::max<size_t>(j, 2)] / square(slope[std::max<size_t>(j, 2)]); };
  ChebyshevScheme scheme{{{0, 0, 0, b(1) * w1, 0}}, (1 + w0) / w1 / classical_reach};
  for (size_t j = 1; j < count; ++j) {
    const double ratio = 2 * b(j + 1) / b(j);
    scheme.stages.push_back(
        {w1 * b(j) * slope[j], ratio * w0, -b(j + 1) / b(j - 1), ratio * w1, ratio * w1 * (b(j) * value[j] - 1)});
  }
  return scheme;
}

}  // namespace

const ChebyshevScheme& chebyshev_scheme(size_t stages) {
  static const std::vector<ChebyshevScheme> all = [] {
    std::vector<ChebyshevScheme> made;
    for (size_t count = ChebyshevScheme::least_stages; count <= ChebyshevScheme::most_stages; ++count)
      made.push_back(make_scheme(count));
    return made;
  }();
  return all[stages - ChebyshevScheme::least_stages];
}

}  // namespace sgdcast
