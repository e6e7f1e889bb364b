#include "control/starts.hpp"

#include <bit>

namespace sgdcast {
namespace {

struct Annealing {
  double peak = 0;
  double hold = 0;
  double halving = 0;  ///< The time from the end of the hold until the control has halved.
  double value = inf;

  Knots knots(const Horizon& window) const {
    Knots knots{{window.begin}, {peak}};
    for (double divisor = 1; knots.times.back() < window.end; divisor *= 1.6) {
      const double exact = hold + halving * (divisor - 1);
      const double time = std::min(window.end, window.is_discrete ? std::ceil(exact) : exact);
      if (time <= knots.times.back()) continue;
      knots.times.push_back(time);
      knots.values.push_back(peak / (1 + (time - hold) / halving));
    }
    return knots;
  }
};

}  // namespace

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
  // The plateau is left last, so a long fall would hide the rates that only just leave it.
  for (const double peak : {0.35, 0.48, 0.6, 0.72, 0.86, 1.03, 1.3}) scan.push_back(tried(peak, 0.04));
  scan.emplace_back();
  for (size_t k = 1; k + 1 < scan.size(); ++k) {
    if (scan[k].value < scan[k - 1].value && scan[k].value <= scan[k + 1].value) best.push_back(scan[k]);
  }
  std::ranges::sort(best, {}, &Tried::value);
  std::vector<Knots> starts;
  for (size_t k = 0; k < std::min<size_t>(2, best.size()); ++k) starts.push_back(best[k].knots);
  return starts;
}

double idle_time(const Knots& knots, View activity) {
  constexpr double idle_share = 0.01;
  size_t first = 0;
  for (double left = idle_share * sum(activity); first + 2 < knots.times.size() && activity[first] < left; ++first)
    left -= activity[first];
  return knots.times[first];
}

Knots stretched(const Knots& knots, double from, double gain) {
  constexpr double least_share = 0.05;  // Of the peak, so that a pause does not take all.
  const Vector& times = knots.times;
  const size_t width = knots.values.size() / times.size();
  const size_t first = std::ranges::lower_bound(times, from) - times.begin();
  double peak = std::numeric_limits<double>::min();
  for (size_t k = first; k < times.size(); ++k) peak = std::max(peak, knots.values[k * width]);
  const auto want = [&](size_t k) { return 1 / std::sqrt(knots.values[k * width] / peak + least_share); };
  Vector wanted(times.size());  // From each knot to the end.
  for (size_t k = times.size() - 1; k-- > first;)
    wanted[k] = wanted[k + 1] + (times[k + 1] - times[k]) * (want(k) + want(k + 1));
  Knots moved;
  for (size_t k = 0; k < times.size(); ++k) {
    if (k < first && times[k] >= from - gain) continue;
    moved.times.push_back(times[k] - gain * wanted[k] / wanted[first]);
    append(moved.values, View(knots.values).subspan(k * width, width));
  }
  return moved;
}

std::vector<Knots> alternating_starts(const Control& control, const Knots& smooth, double end) {
  Vector times;
  while (times.size() < end) times.push_back(times.size() + 1);
  std::vector<Knots> starts;
  const auto add = [&](const std::function<double(size_t step)>& length) {
    Knots& knots = starts.emplace_back(resampled(smooth, times));
    for (size_t k = 0; k < times.size(); ++k)
      knots.values[k * (knots.values.size() / times.size())] =
          std::min(control.highest, control.typical * length(k + 1));
  };
  // The silver steps of Altschuler and Parrilo need no knowledge of the spectrum.
  add([](size_t step) { return 1 + std::pow(1 + std::numbers::sqrt2, std::countr_zero(step) - 1); });
  for (const size_t period : {2, 3, 4, 6}) {
    for (const size_t longest : {2 * period, 6 * period})
      add([=](size_t step) { return (static_cast<size_t>(end) - step) % period == period - 1 ? longest : 1; });
  }
  Random random(0, 0);
  for (size_t k = 0; k < 40; ++k) add([&](size_t) { return random.below(2 + k % 3) == 0 ? 3 + random.below(20) : 1; });
  return starts;
}

Knots shaken(const Control& control, Knots knots, Random& random) {
  const size_t count = knots.times.size();
  const auto length = [&](size_t k) -> double& { return knots.values[k * (knots.values.size() / count)]; };
  size_t from = random.below(count);
  if (random.below(2) == 0) {
    const double shortest = control.typical / 2;
    length(from) = shortest * std::pow(std::min(control.highest / shortest, 2000.0), random.uniform());
    return knots;
  }
  for (const size_t to = random.below(count); from != to;) {
    const size_t next = from < to ? from + 1 : from - 1;
    std::swap(length(from), length(next));
    from = next;
  }
  return knots;
}

std::optional<Knots> early_annealing(const Horizon& window, double highest, double shortest,
                                     const std::function<double(const Knots&)>& value, double rival) {
  Annealing best;
  const auto improves = [&](Annealing tried) {
    tried.value = value(tried.knots(window));
    if (!(tried.value < best.value)) return false;
    best = tried;
    return true;
  };
  for (const double share : {1.0, 0.5}) {
    for (double hold = window.end / 2; hold >= shortest; hold /= 2)
      improves({std::min(share * window.typical, highest), hold, hold / 8});
  }
  if (best.value == inf || best.hold > window.end / 4) return std::nullopt;
  for (int round = 0; round < 20; ++round) {
    const auto moves = [&](double hold, double halving) {
      return best.halving * halving > shortest / 8 && improves({best.peak, best.hold * hold, best.halving * halving});
    };
    if (!moves(1, 0.5) && !moves(1, 2) && !(best.hold < window.end / 4 && moves(1.4, 0.3))) break;
  }
  return best.value < rival ? std::optional(best.knots(window)) : std::nullopt;
}

}  // namespace sgdcast
