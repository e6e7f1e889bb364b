#include "markov/sampled_passage.hpp"

namespace sgdcast {
namespace {

Vector estimate_density(const Vector& sorted, View times, bool discrete, Vector& error) {
  const double runs = sorted.size();
  const size_t arrived = std::ranges::lower_bound(sorted, inf) - sorted.begin();
  const double spread = arrived < 4 ? 0 : sorted[3 * arrived / 4] - sorted[arrived / 4];
  Vector density;
  for (const double time : times) {  // A window about each time, narrow where the density rises from zero.
    const double reach = std::min(0.5 * spread / std::cbrt(arrived + 1.0), 0.15 * time);
    const auto count_within = [&](double half) -> double {
      return std::ranges::upper_bound(sorted, time + half) - std::ranges::upper_bound(sorted, time - half);
    };
    double half = discrete ? std::floor(reach) + 0.5 : reach;
    // On a lattice runs may arrive at every other update only, and the neighbours then tell nothing.
    constexpr double chance_deviations = 4;
    const double usual = count_within(half) / (2 * half);
    if (discrete && square(count_within(0.5) - usual) > square(chance_deviations) * usual) half = 0.5;
    const double share = count_within(half) / runs;
    density.push_back(half > 0 ? share / (2 * half) : 0);
    error.push_back(half > 0 ? std::sqrt(share * (1 - share) / runs) / (2 * half) : 0);
  }
  return density;
}

}  // namespace

std::pair<PassageLaw, PassageLaw> sampled_law(Vector times, View at, bool is_discrete) {
  std::ranges::sort(times);
  const double runs = times.size();
  const auto binomial_error = [&](double p) { return std::sqrt(p * (1 - p) / runs); };
  const auto ranked = [&](double level) {
    return times[std::clamp<size_t>(ceil_size(std::max(0.0, level * runs - 1e-9)), 1, times.size()) - 1];
  };

  std::pair<PassageLaw, PassageLaw> both;
  auto& [law, error] = both;
  for (const double time : at) {
    law.survival.push_back((times.end() - std::ranges::upper_bound(times, time * (1 + 1e-12))) / runs);
    error.survival.push_back(binomial_error(law.survival.back()));
  }
  law.density = estimate_density(times, at, is_discrete, error.density);
  law.hit_probability = (std::ranges::lower_bound(times, inf) - times.begin()) / runs;
  error.hit_probability = binomial_error(law.hit_probability);
  for (size_t k = 0; k < quantile_levels.size(); ++k) {
    const double level = quantile_levels[k];
    law.quantiles[k] = ranked(level);
    error.quantiles[k] =
        or_inf((ranked(level + 2 * binomial_error(level)) - ranked(level - 2 * binomial_error(level))) / 4);
  }
  law.mean_time = sum(times) / runs;
  for (double& time : times) time -= law.mean_time;
  error.mean_time = or_inf(norm(times) / std::sqrt(runs * (runs - 1)));
  return both;
}

void add_sampled_splitting(std::pair<PassageLaw, PassageLaw>& both, View times, View labels, size_t targets,
                           bool is_cut_short) {
  std::vector<Vector> parts(targets);
  for (size_t run = 0; targets > 0 && run < times.size(); ++run) {
    if (labels[run] != 0) parts[target_index(labels[run], targets)].push_back(times[run]);
  }
  for (Vector& own : parts) {
    const double count = own.size();
    const double share = count / times.size();
    const double mean = count == 0 || is_cut_short ? inf : sum(own) / count;
    for (double& time : own) time -= mean;
    both.first.splitting.push_back(share);
    both.second.splitting.push_back(std::sqrt(share * (1 - share) / times.size()));
    both.first.conditional_time.push_back(mean);
    both.second.conditional_time.push_back(count < 2 ? inf : or_inf(norm(own) / std::sqrt(count * (count - 1))));
  }
}

}  // namespace sgdcast
