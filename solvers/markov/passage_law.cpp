#include "markov/passage_law.hpp"

namespace sgdcast {
namespace {

double relative_change(double a, double b) {
  return a == b ? 0 : std::min(or_inf(std::abs(a - b) / std::min(std::abs(a), std::abs(b))), 10.0);
}

}  // namespace

PassageLaw extrapolated(const PassageLaw& coarse, PassageLaw fine, double gain) {
  const auto shifted = [&](double from, double to) { return to + gain * (to - from); };
  const auto scaled = [&](double from, double to) {
    return from > 0 && from < inf && to > 0 && to < inf ? to * std::pow(to / from, gain) : to;
  };
  fine.mean_time = scaled(coarse.mean_time, fine.mean_time);
  fine.hit_probability = fine.hit_probability < 0.5
                             ? scaled(coarse.hit_probability, fine.hit_probability)
                             : std::min(1.0, shifted(coarse.hit_probability, fine.hit_probability));
  for (size_t k = 0; k < quantile_levels.size(); ++k)
    fine.quantiles[k] = scaled(coarse.quantiles[k], fine.quantiles[k]);
  for (size_t k = 0; k < fine.splitting.size(); ++k) {
    fine.splitting[k] = scaled(coarse.splitting[k], fine.splitting[k]);
    fine.conditional_time[k] = scaled(coarse.conditional_time[k], fine.conditional_time[k]);
  }
  for (size_t j = 0; j < fine.survival.size(); ++j) {
    fine.survival[j] = std::min(std::max(shifted(coarse.survival[j], fine.survival[j]), 1 - fine.hit_probability),
                                j == 0 ? 1 : fine.survival[j - 1]);
    fine.density[j] = std::max(fine.density[j] / 2, shifted(coarse.density[j], fine.density[j]));
  }
  return fine;
}

double law_change(const PassageLaw& a, const PassageLaw& b, bool discrete) {
  if (!a.sees_target || !b.sees_target) return inf;
  double worst = std::max(relative_change(a.mean_time, b.mean_time), std::abs(a.hit_probability - b.hit_probability));
  for (size_t j = 0; j < a.survival.size(); ++j) {
    worst = std::max(worst, std::abs(a.survival[j] - b.survival[j]));
    if (b.peak > 0) worst = std::max(worst, std::abs(a.density[j] - b.density[j]) / b.peak);
  }
  for (size_t k = 0; k < a.splitting.size(); ++k) {
    worst = std::max({worst, relative_change(a.splitting[k], b.splitting[k]),
                      relative_change(a.conditional_time[k], b.conditional_time[k])});
  }
  constexpr double margin = 0.05;  // Nearer the hit probability a quantile is ill-conditioned.
  for (size_t k = 0; k < quantile_levels.size(); ++k) {
    const bool matters = quantile_levels[k] < std::min(a.hit_probability, b.hit_probability) - margin;
    if (matters && (!discrete || std::abs(a.quantiles[k] - b.quantiles[k]) > 1))
      worst = std::max(worst, relative_change(a.quantiles[k], b.quantiles[k]) / 3);
  }
  return worst;
}

}  // namespace sgdcast
