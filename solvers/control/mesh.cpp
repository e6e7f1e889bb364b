// How a sweep chooses its steps.
#include "control/schemes.hpp"
#include "control/sweep.hpp"

namespace sgdcast {
namespace {

constexpr size_t longest_mesh = 2'000'000;
constexpr size_t largest_implicit_system = 150;
constexpr double shortest_stride = 8;

}  // namespace

void Sweep::choose_steps(const Knots& knots, double end, View stops, Spacing spacing) {
  const double implicit_cost = RadauStep::evaluations(system_, start_.size());
  if (spacing.fineness == inf) {
    mesh_ = {0};
    for (const Piece piece : pieces(0, end, merge_times(times_, stops))) mesh_.push_back(piece.to);
    steps_ = mesh_.size() - 1;
    is_implicit_ = spacing.is_implicit;
    evaluations_ = (is_implicit_ ? implicit_cost / 2.5 : 4) * steps_;
    return;
  }
  const auto fits = [&](double most, bool is_implicit) {
    is_implicit_ = is_implicit;
    return choose_mesh(knots, end, stops, spacing, most);
  };
  if (spacing.accuracy == 0) {
    if (spacing.fineness > 0 && fits(longest_mesh, false)) return;
    if (!is_discrete_) throw SolverError("the window needs over two million steps; shorten it, or lower `highest`");
    mesh_ = loads_ = Vector();
    steps_ = static_cast<size_t>(end);
    evaluations_ = end;
    return;
  }
  const double most = std::clamp<double>(2e9 / system_.cost(), 5000, longest_mesh);
  const double ratio = implicit_cost / 10;  // Of the two kinds of step, with their adjoints.
  if (start_.size() <= largest_implicit_system) {
    if (fits(std::min(most, ratio * (60.0 + times_.size())), false)) return;
    if (fits(std::max(std::min(most, steps_ * end / mesh_.back()) / ratio, 100.0 + times_.size()), true)) return;
  }
  if (fits(most, false)) return;
  throw SolverError(
      "the equations need too many steps, as when they are large and stiff, or caught on a jump; shorten the window, "
      "narrow the controls' bounds, or replace the fastest states by their resting values");
}

// By a power iteration that is carried along the path. It is taken under the largest controls of the knot interval, so
// that the search has room to move. With `averages`, a pair of complex rates is found by the mean of two products.
double Sweep::fastest_rate(const Knots& knots, Piece piece, View x, Vector& probe, double so_far, bool averages) {
  const double now = mesh_.back();
  const double end = std::max(piece.to, times_.back());
  controls_at(knots, piece.from, by_controls_);
  controls_at(knots, piece.to, controls_);
  for (size_t c = 0; c < width_; ++c) controls_[c] = std::max(controls_[c], by_controls_[c]);
  if (is_implicit_) return RadauStep::growth(system_, piece.inside(now), x, controls_);
  double fastest = so_far;
  double before = 0;
  for (int pass = 0; pass < (now == 0 ? 8 : 2); ++pass) {
    scale(probe, 1 / norm(probe));
    system_.pull_back(piece.inside(now), x, controls_, probe, rate_, by_controls_);
    const double size = norm(rate_);
    // A sudden leap means that the state has left its domain, where derivatives are noise.
    if (!(size > 1e-100 && size < (now == 0 ? 1e100 : std::max(1e4 * fastest, longest_mesh / end))))
      return averages && size == 0 ? 0 : fastest;
    fastest = std::max(averages && pass > 0 ? std::sqrt(size * before) : size, is_discrete_ ? 2 / end : 0);
    before = size;
    probe = rate_;
  }
  return fastest;
}

// An explicit step is compared with the third-order one that has the slope at its end in place of the last stage's. An
// implicit one is compared with two halves.
double Sweep::step_error(View values, View before, View after) {
  if (!all_finite(after)) return inf;
  const size_t n = after.size();
  const Piece step{mesh_[steps_], mesh_[steps_ + 1]};
  if (is_implicit_) {
    const double middle = (step.from + step.to) / 2;
    Vector states(RadauStep::stages * n);
    radau_step({step.from, middle}, values).solve(before, states);
    radau_step({middle, step.to}, values).solve(Vector(states.end() - n, states.end()), states);
    for (size_t i = 0; i < n; ++i) sum_[i] = 100 * (View(states).last(n)[i] - after[i]);
  } else {
    system_.rhs(step.inside(step.to), after, controls_, sum_);
    for (size_t i = 0; i < n; ++i) sum_[i] = (sum_[i] - rate_[i]) * (step.to - step.from) / 6;
  }
  const double floor = 1e-6 * max_abs(after) + 1e-300;
  double worst = 0;
  for (size_t i = 0; i < n; ++i) {
    const double size = std::max(std::abs(before[i]), std::abs(after[i])) + 0.1 * peaks_[i] + floor;
    worst = std::max(worst, or_inf(std::abs(sum_[i]) / size));
  }
  return worst;
}

// Steps are shorter at first, while the state itself changes fast.
bool Sweep::choose_mesh(const Knots& knots, double end, View stops, Spacing spacing, double most) {
  const bool checks = spacing.accuracy > 0;
  Vector x = start_;
  Vector probe(x.size());
  for (size_t i = 0; i < probe.size(); ++i) probe[i] = std::cos(1.0 + 2.4 * i);
  Vector record(4 * x.size());
  double fastest = 0;
  double longest = inf;  // That the errors allow.
  mesh_ = {0};
  loads_.assign(times_.size(), 0);
  steps_ = 0;
  evaluations_ = 0;
  for (const Piece piece : pieces(0, end, merge_times(times_, stops))) {
    for (size_t count = 0; mesh_.back() < piece.to; ++count) {
      const double now = mesh_.back();
      if (count % (is_discrete_ && count > 16 ? 64 : 4) == 0 && all_finite(x))
        fastest = fastest_rate(knots, piece, x, probe, fastest, checks);
      const double opening = std::min(1.0, 0.3 + 0.1 * mesh_.size());
      const double classical = spacing.fineness * opening / fastest;
      double stable = classical;
      for (size_t k = 1; k < schemes.size() && spacing.has_real_rates; ++k)
        stable = std::max(stable,
                          std::min({schemes[k].reach * classical, now / schemes[k].age, (piece.to - piece.from) / k}));
      double steps_left = std::ceil((piece.to - now) / stable);
      if (mesh_.size() + (is_discrete_ || (checks && count < 200) ? 0 : steps_left) > most ||
          (is_discrete_ && evaluations_ > end / 2))
        return false;
      if (checks)
        steps_left = std::max(steps_left, std::ceil((piece.to - now) / std::min(longest, spacing.fineness * end / 24)));
      double next = steps_left > 1 ? now + (piece.to - now) / steps_left : piece.to;
      if (is_discrete_) next = next - now < shortest_stride ? now + 1 : std::round(next);
      mesh_.push_back(next);
      unsigned char scheme = 0;
      if (spacing.has_real_rates) {
        while (scheme + 1U < schemes.size() && next - now > 1.000001 * schemes[scheme].reach * classical) ++scheme;
        schemes_.push_back(scheme);
        if (scheme > 0) saved_steps_ += (next - now) / classical - 1;
      }
      const double evaluations = step_forward(steps_, knots.values, x, record.data());
      if (checks) {
        const double error = step_error(knots.values, View(record).first(x.size()), x) / spacing.accuracy;
        longest =
            std::max((next - now) * std::clamp(0.8 * std::pow(error, -0.25), 0.2, 4.0), error < 0.4 ? longest : 0);
        has_diverged_ =
            (steps_left > 1 && next - now < 1e-14 * now + 1e-30 * end) || (error <= 1 && max_abs(x) > 1e150);
        if (has_diverged_) return true;
        if (error > 1) {
          mesh_.pop_back();
          std::copy_n(record.begin(), x.size(), x.begin());
          continue;
        }
        for (size_t i = 0; i < x.size(); ++i) peaks_[i] = std::max(peaks_[i], std::abs(x[i]));
      }
      ++steps_;
      evaluations_ += evaluations;
      double& load = loads_[place((piece.from + piece.to) / 2).knot];
      if (evaluations > 1) load = std::max(load, (next - now) * fastest / opening / schemes[scheme].reach);
    }
  }
  last_ = x;
  return true;
}

}  // namespace sgdcast
