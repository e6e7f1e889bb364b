#include "control/knots.hpp"

#include "core/scalar_search.hpp"
#include "core/schedule.hpp"

namespace sgdcast {

void controls_at(const Knots& knots, double time, Span controls) {
  const Vector& t = knots.times;
  const size_t next = t.size() == 1 ? 0 : std::upper_bound(t.begin() + 1, t.end() - 1, time) - t.begin();
  const size_t before = next == 0 ? 0 : next - 1;
  const double share = next == 0 ? 0 : std::clamp((time - t[before]) / (t[next] - t[before]), 0.0, 1.0);
  const size_t width = controls.size();
  for (size_t c = 0; c < width; ++c)
    controls[c] = (1 - share) * knots.values[before * width + c] + share * knots.values[next * width + c];
}

Knots resampled(const Knots& knots, const Vector& times) {
  const size_t width = knots.values.size() / knots.times.size();
  Knots other{times, Vector(times.size() * width)};
  for (size_t k = 0; k < times.size(); ++k) controls_at(knots, times[k], Span(other.values).subspan(k * width, width));
  return other;
}

// Knots share out a measure that is part even, part logarithmic towards both ends, and, once there is a schedule,
// part where it acts and part where it bends.
Vector placed_knots(const Horizon& window, size_t count, const Knots& last, View mesh) {
  const double begin = window.begin;
  const double end = window.end;
  if (window.is_discrete && end <= count) count = static_cast<size_t>(end);
  if (count == 1) return {end};
  const Vector& old = last.times;
  const double layer = window.is_discrete ? 1 : mesh.empty() ? end / 100 : std::min(2 * mesh[1], end / 20);
  Vector acting(old.size());
  Vector bending(old.size());
  for (size_t k = 1; k < old.size(); ++k) {
    const auto value = [&](size_t at) {
      return last.values[at * (last.values.size() / old.size())] + 1e-3 * window.typical * std::min(1.0, 100 / end);
    };
    const auto slope = [&](size_t at) { return (value(at) - value(at - 1)) / (old[at] - old[at - 1]); };
    const double h = old[k] - old[k - 1];
    const double kink = std::abs(slope(k) - slope(std::max<size_t>(k - 1, 1))) +
                        std::abs(slope(std::min(k + 1, old.size() - 1)) - slope(k));
    acting[k] = acting[k - 1] + h * (value(k) + value(k - 1));
    bending[k] = bending[k - 1] + std::pow(h, 0.6) * std::pow(kink / (value(k) + value(k - 1)), 0.4) + 1e-12;
  }
  const SchedulePtr acted = old.size() > 1 ? piecewise_linear(old, acting) : nullptr;
  const SchedulePtr bent = old.size() > 1 ? piecewise_linear(old, bending) : nullptr;
  const auto measure = [&](double t) {
    const double from_start = std::log1p((t - begin) / layer);
    const double plain = (t - begin) / (end - begin) + (0.6 * from_start - 0.4 * std::log1p((end - t) / layer)) /
                                                           std::log1p(end / layer) * (window.is_discrete ? 2 : 0.7);
    return acted ? plain + 0.5 * acted->at(t) / acting.back() + 2 * bent->at(t) / bending.back() : plain;
  };
  Vector times{begin};
  for (size_t k = 1; k + 1 < count; ++k) {
    const double goal = measure(begin) + (measure(end) - measure(begin)) * k / (count - 1);
    double t = find_root([&](double x) { return measure(x) - goal; }, begin, end, 24);
    if (window.is_discrete) t = std::min(std::max(std::round(t), times.back() + 1), end - (count - 1 - k));
    if (t > times.back() && t < end) times.push_back(t);
  }
  times.push_back(end);
  return times;
}

}  // namespace sgdcast
