#include "ensemble/mixing.hpp"

#include "ensemble/histogram.hpp"

namespace sgdcast {
namespace {

// Two samples of 64 from one law are this far apart (Kolmogorov-Smirnov) once in 150 times.
constexpr double chance_distance = 0.3;
// The difference is then below about 0.45, and its eighth power below 0.002.
constexpr double spans = 8;

double distance(const Vector& first, const Vector& second) {
  const auto share_below = [](const Vector& sorted, double x) {
    return static_cast<double>(std::ranges::upper_bound(sorted, x) - sorted.begin()) / sorted.size();
  };
  double largest = 0;
  for (const Vector* sample : {&first, &second}) {
    for (const double x : *sample)
      largest = std::max(largest, std::abs(share_below(first, x) - share_below(second, x)));
  }
  return largest;
}

}  // namespace

double mixing_time(std::span<const std::shared_ptr<const StochasticProcess>> groups, double first, double longest,
                   std::uint64_t seed, const Observer& observer) {
  std::vector<Scouts> scouts;
  for (const auto& group : groups) scouts.emplace_back(*group, ~seed - scouts.size());
  for (double time = first; spans * time <= longest; time *= 2) {
    double largest = 0;
    std::vector<Vector> reference;
    for (Scouts& each : scouts) {
      const std::vector<Vector> states = each.sorted_at(time, observer);
      if (std::ranges::any_of(states, [](const Vector& x) { return x.size() < Random::lanes; })) continue;
      if (reference.empty()) reference = states;
      for (size_t i = 0; i < states.size(); ++i) largest = std::max(largest, distance(reference[i], states[i]));
    }
    if (largest <= chance_distance) return spans * time;
  }
  return inf;
}

}  // namespace sgdcast
