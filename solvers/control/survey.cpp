#include "control/survey.hpp"

#include "core/schedule.hpp"

namespace sgdcast {
namespace {

// The most that a move within the bounds lowers slope x + curvature x^2/2. Where that is flat, it keeps within reach.
double gain_of(const Control& control, double value, double slope, double curvature, double reach) {
  const double room = slope > 0 ? value - control.lowest : control.highest - value;
  const double move = std::min({room, curvature > 0 ? std::abs(slope) / curvature : inf, 4 * reach});
  return move * (std::abs(slope) - std::max(curvature, 0.0) * move / 2);
}

}  // namespace

Vector reaches(const std::vector<Control>& controls, const Knots& knots, bool keeps_typical) {
  Vector all(controls.size());
  for (size_t c = 0; c < all.size(); ++c) {
    for (size_t i = c; i < knots.values.size(); i += all.size())
      all[c] = std::max(all[c], 2 * std::abs(knots.values[i]));
    if (keeps_typical || all[c] == 0) all[c] = std::max(all[c], controls[c].typical);
    all[c] = std::min(all[c], controls[c].highest - controls[c].lowest);
  }
  return all;
}

Survey survey(Sweep& sweep, ControlledSystem& system, const std::vector<Control>& controls, const Knots& knots,
              View times, const Sweep::Visitor& visit) {
  const size_t width = controls.size();
  const Vector& t = knots.times;
  const Vector& mesh = sweep.mesh();
  const Vector reach = reaches(controls, knots);
  const Vector zeros(knots.values.size());
  Survey found{inf, zeros, zeros, zeros, Vector(std::max<size_t>(t.size() - 1, 1)), Matrix(times.size(), width)};
  Vector u(width);
  Vector slopes(width);
  Vector moved(width);
  Vector by_state;
  size_t wanted = times.size();
  const auto interval_of = [&](double time) {
    return t.size() == 1 ? 0 : std::upper_bound(t.begin() + 1, t.end() - 1, time) - t.begin() - 1;
  };
  found.value = sweep.evaluate(knots.values, found.gradient, [&](size_t node, View state, View costate) {
    if (visit) visit(node, state, costate);
    const double before = mesh[node == 0 ? 0 : node - 1];
    const double after = mesh[std::min(node + 1, mesh.size() - 1)];
    // At a jump it speaks for the step after it, unless that is next to nothing.
    const double now =
        (after - mesh[node] > 1e-3 * (mesh[node] - before) ? Piece{mesh[node], after} : Piece{before, mesh[node]})
            .inside(mesh[node]);
    const size_t k = interval_of(now);
    const double share = t.size() == 1 ? 0 : std::clamp((now - t[k]) / (t[k + 1] - t[k]), 0.0, 1.0);
    by_state.resize(state.size());
    controls_at(knots, now, u);
    system.pull_back(now, state, u, costate, by_state, slopes);
    for (; wanted > 0 && times[wanted - 1] >= mesh[node] * (1 - 1e-12); --wanted)
      std::ranges::copy(slopes, found.switching.row(wanted - 1).begin());
    double gain = 0;
    for (size_t c = 0; c < width; ++c) {
      const double value = u[c];
      const double step = 1e-5 * (std::abs(value) + 1e-2 * reach[c]);
      const double shift = value + step > controls[c].highest ? -step : step;
      if (!(reach[c] > step)) continue;
      u[c] += shift;
      system.pull_back(now, state, u, costate, by_state, moved);
      u[c] = value;
      const double curvature = (moved[c] - slopes[c]) / shift;
      if (!std::isfinite(curvature)) continue;
      double own = gain_of(controls[c], value, slopes[c], curvature, reach[c]);
      // Where H is concave it may be lower at a far bound, and then a brief visit there pays (Pontryagin).
      const double far = slopes[c] > 0 ? controls[c].highest : controls[c].lowest;
      if (std::abs(far) < inf && -curvature * std::abs(far - value) > std::abs(slopes[c])) {
        const auto hamiltonian = [&](double at) {
          u[c] = at;
          system.rhs(now, state, u, by_state);
          return dot(costate, by_state);
        };
        const double there = hamiltonian(far);
        own = std::max(own, hamiltonian(value) - there);
      }
      gain += own;
      for (size_t side = 0; side < (share > 0 ? 2 : 1); ++side) {
        const double weight = (side == 0 ? 1 - share : share) * (after - before) / 2;
        found.slopes[(k + side) * width + c] += weight * std::abs(slopes[c]);
        found.curvatures[(k + side) * width + c] += weight * std::abs(curvature);
      }
    }
    for (const double other : {before, after})
      found.gains[interval_of((other + mesh[node]) / 2)] += gain * std::abs(other - mesh[node]) / 2;
  });
  return found;
}

Vector bisected(View times, View gains, size_t most) {
  const size_t count = gains.size();
  Vector sorted(gains.begin(), gains.end());
  std::ranges::sort(sorted, std::greater());
  const size_t room = most > times.size() ? (most - times.size() + 1) / 2 : 0;
  const double least = std::max(sorted[0] / 30, room < count ? sorted[room] : 0);
  Vector longest(count, inf);  // That each interval's parts may be.
  const auto length = [&](size_t k) { return times[k + 1] - times[k]; };
  for (size_t k = 0; k < count; ++k) {
    if (gains[k] > least && length(k) > 1e-9 * times.back()) longest[k] = length(k) / 2;
  }
  const auto limit_by = [&](size_t k, size_t neighbour) {
    if (length(k) > 2.01 * longest[neighbour]) longest[k] = std::min(longest[k], length(k) / 2);
  };
  for (size_t k = 1; k < count; ++k) limit_by(k, k - 1);
  for (size_t k = count - 1; k-- > 0;) limit_by(k, k + 1);
  Vector finer{times[0]};
  for (size_t k = 0; k < count; ++k) {
    if (longest[k] < inf) finer.push_back(times[k] + longest[k]);
    finer.push_back(times[k + 1]);
  }
  return finer;
}

}  // namespace sgdcast
