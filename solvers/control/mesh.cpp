// How a sweep chooses its steps.
#include "control/sweep.hpp"

namespace sgdcast {
namespace {

constexpr size_t longest_mesh = 2'000'000;
constexpr size_t largest_implicit_system = 150;
constexpr double shortest_stride = 8;

// Stabilised schemes trade accuracy for stability. What still moves at the time t has changed by a bounded factor, so
// its rate is a bounded multiple of 1/t, and they follow it once t is this many steps.
constexpr double third_order_age = 25;
constexpr double second_order_age = 80;
// No scheme follows the fast modes at its limit; it only damps them. What it gets wrong there lasts to the end, unless
// this many steps of fineness one follow, or the step is this share of a classical one.
constexpr double closing_steps = 8.5;
constexpr double closing_share = 0.4;

// How long the steps may be where the fast rates are real.
class RealRateSteps {
 public:
  RealRateSteps(const Knots& knots, double end, Spacing spacing)
      : knots_(knots),
        share_(spacing.stabilised),
        fineness_(spacing.fineness),
        controls_(knots.values.size() / knots.times.size()) {
    for (const Piece piece : pieces(0, end, knots.times)) left_ += covered(piece);
  }

  /// The pieces must come in order.
  void enter(Piece piece) {
    piece_ = piece;
    left_ -= covered(piece);
  }

  double longest(double now, double classical) {
    const double length = piece_.to - piece_.from;
    const double third_order = std::min(schemes[1].reach * classical, std::min(share_ * now / third_order_age, length));
    const double second_order = std::min(chebyshev_scheme(ChebyshevScheme::most_stages).reach * classical,
                                         std::min(share_ * now / second_order_age, length / 2));
    const double highest = std::max(pace(piece_.from), pace(piece_.to));
    const double time_left = highest > 0 ? (left_ + covered({now, piece_.to})) / highest : inf;
    return std::min(std::max({classical, third_order, second_order}),
                    std::max(closing_share * classical, fineness_ * time_left / closing_steps));
  }

 private:
  double pace(double time) {
    controls_at(knots_, time, controls_);
    return controls_[0];
  }
  double covered(Piece piece) { return (piece.to - piece.from) * pace((piece.from + piece.to) / 2); }

  const Knots& knots_;
  double share_, fineness_;
  Vector controls_;
  Piece piece_{};
  double left_ = 0;  ///< The integral of the pace after this piece.
};

// The cheapest of the highest order that is stable for so many classical steps at once; see `Sweep::schemes_`.
std::pair<size_t, double> scheme_and_reach(double classical_steps) {
  for (size_t k = 0; k < schemes.size(); ++k) {
    if (classical_steps <= 1.000001 * schemes[k].reach) return {k, schemes[k].reach};
  }
  size_t stages = ChebyshevScheme::least_stages;
  while (stages < ChebyshevScheme::most_stages && classical_steps > chebyshev_scheme(stages).reach) ++stages;
  return {stages, chebyshev_scheme(stages).reach};
}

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
  Vector record((spacing.has_real_rates ? ChebyshevScheme::most_stages : 4) * x.size());
  double fastest = 0;
  const bool counts_steps = is_discrete_ || checks;  // Otherwise one that a knot cuts short counts for less.
  double opened = counts_steps ? 0.4 : 0.15;         // The share of its length that the next step may have.
  double longest = inf;                              // That the errors allow.
  std::optional<RealRateSteps> real;
  if (spacing.has_real_rates) real.emplace(knots, end, spacing);
  mesh_ = {0};
  loads_.assign(times_.size(), 0);
  records_.clear();
  bool keeps_records = true;  // They save the first gradient its forward pass.
  steps_ = 0;
  evaluations_ = 0;
  for (const Piece piece : pieces(0, end, merge_times(times_, stops))) {
    if (real) real->enter(piece);
    for (size_t count = 0; mesh_.back() < piece.to; ++count) {
      const double now = mesh_.back();
      if (count % (is_discrete_ && count > 16 ? 64 : 4) == 0 && all_finite(x))
        fastest = fastest_rate(knots, piece, x, probe, fastest, checks);
      const double opening = std::min(1.0, opened);
      const double classical = spacing.fineness * opening / fastest;
      const double stable = real ? real->longest(now, classical) : classical;
      double steps_left = std::ceil((piece.to - now) / stable);
      if (mesh_.size() + (is_discrete_ || (checks && count < 200) ? 0 : steps_left) > most ||
          (is_discrete_ && evaluations_ > end / 2))
        return false;
      if (checks)
        steps_left = std::max(steps_left, std::ceil((piece.to - now) / std::min(longest, spacing.fineness * end / 24)));
      double next = steps_left > 1 ? now + (piece.to - now) / steps_left : piece.to;
      if (is_discrete_) next = next - now < shortest_stride ? now + 1 : std::round(next);
      mesh_.push_back(next);
      const auto [scheme, reach] = scheme_and_reach(real ? (next - now) / classical : 1);
      if (real) {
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
      keeps_records = keeps_records && records_.size() + record.size() < largest_record / 8;
      if (keeps_records) append(records_, View(record).first(stages(steps_) * x.size()));
      ++steps_;
      opened += 0.1 * (counts_steps ? 1 : (next - now) / classical);
      evaluations_ += evaluations;
      double& load = loads_[place((piece.from + piece.to) / 2).knot];
      if (evaluations > 1) load = std::max(load, (next - now) * fastest / opening / reach);
    }
  }
  last_ = x;
  if (keeps_records) recorded_ = knots.values;
  return true;
}

}  // namespace sgdcast
