#include "control/starts.hpp"

namespace sgdcast {

Knots held_then_lowered(const std::vector<Control>& controls, const Vector& times, double peak, double share) {
  Knots knots{times};
  for (const double t : times) {
    const double left = share > 0 ? std::min(1.0, (1 - t / times.back()) / share) : 1;
    const double factor = 0.05 + 0.95 * (share < 1 ? left * left : left);
    for (const Control& control : controls)
      knots.values.push_back(std::min(control.typical * peak * factor, control.highest));
  }
  return knots;
}

std::vector<Knots> screened_starts(const std::vector<Control>& controls, const Vector& times,
                                   const std::function<double(const Knots&)>& value, double decisive) {
  struct Tried {
    Knots knots;
    double value = inf;
  };
  const auto tried = [&](double peak, double share) {
    const Knots knots = held_then_lowered(controls, times, peak, share);
    return Tried{knots, value(knots)};
  };
  std::vector<Tried> best{std::ranges::min({tried(1, 0.35), tried(1, 0.7)}, {}, &Tried::value)};
  if (best[0].value < decisive) return {best[0].knots};
  std::vector<Tried> scan(1);
  for (const double peak : {0.35, 0.48, 0.6, 0.72, 0.86, 1.03, 1.3}) scan.push_back(tried(peak, 0.15));
  scan.emplace_back();
  for (size_t k = 1; k + 1 < scan.size(); ++k) {
    if (scan[k].value < scan[k - 1].value && scan[k].value <= scan[k + 1].value) best.push_back(scan[k]);
  }
  std::ranges::sort(best, {}, &Tried::value);
  std::vector<Knots> starts;
  for (size_t k = 0; k < std::min<size_t>(2, best.size()); ++k) starts.push_back(best[k].knots);
  return starts;
}

}  // namespace sgdcast
