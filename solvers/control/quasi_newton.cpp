#include "control/quasi_newton.hpp"

#include "linear/matrix.hpp"

namespace sgdcast {
namespace {

Vector difference(Vector a, View b) {
  add_scaled(a, -1, b);
  return a;
}

class Walk {
 public:
  Walk(const std::function<double(View x, Span gradient)>& f, View low, View high, size_t max_evaluations)
      : f_(f), low_(low), high_(high), max_evaluations_(max_evaluations) {}

  /// Whether it is the best point so far.
  bool visit(Vector x) {
    for (size_t i = 0; i < x.size(); ++i) x[i] = std::clamp(x[i], low_[i], high_[i]);
    last_ = {x, inf, Vector(x.size()), best.evaluations + 1};
    last_.value = or_inf(f_(x, last_.gradient));
    const bool improves = last_.value < best.value || best.at.empty();
    if (improves) best = last_;
    best.evaluations = last_.evaluations;
    history_.push_back(best.value);
    return improves;
  }

  /// Towards the target, and beyond it while the slope stays steep. False if nothing above `least` is to be gained.
  bool search_line(const Vector& target, double least) {
    const Minimum from = best;
    const Vector step = difference(target, from.at);
    const double slope = dot(from.gradient, step);
    const auto along = [&](double share) {
      Vector x = from.at;
      add_scaled(x, share, step);
      return x;
    };
    if (!(slope < 0)) return false;
    double share = 1;
    while (!visit(share == 1 ? target : along(share))) {
      const double fall = -slope * share;
      share *= last_.value == inf ? 0.25 : std::max(0.03, fall / (last_.value - from.value + fall) / 2);
      if (!(-slope * share > least) || is_spent()) return false;
    }
    while (share >= 1 && !is_spent() && dot(projected_gradient(best, low_, high_), step) < 0.8 * slope &&
           visit(along(4 * share)))
      share *= 4;
    return true;
  }

  bool is_spent() const { return best.evaluations >= max_evaluations_; }
  double recent_gain(size_t window) const {
    return history_.size() > window ? history_[history_.size() - 1 - window] - best.value : inf;
  }

  Minimum best;

 private:
  const std::function<double(View x, Span gradient)>& f_;
  View low_, high_;
  size_t max_evaluations_;
  Minimum last_;
  Vector history_;
};

}  // namespace

void Secants::add(Vector step, Vector change) {
  const double length = norm(step);
  scale(step, 1 / length);
  scale(change, 1 / length);
  double size = 0;  // Of the change, among the variables that moved.
  for (size_t i = 0; i < step.size(); ++i) size += step[i] == 0 ? 0 : square(change[i]);
  const double along = dot(step, change);
  if (!(along > 1e-8 * std::sqrt(size))) return;
  const size_t most = std::min<size_t>({2 * step.size(), 16, 6 + 8000 / step.size()});
  pairs_.push_back({std::move(step), std::move(change), std::sqrt(size)});
  if (pairs_.size() > most) pairs_.pop_front();
  // One step along a penalty or a growing mode must not shorten the steps in every other direction.
  const auto recent = pairs_.end() - std::min<std::ptrdiff_t>(3, std::ssize(pairs_));
  curvature_ = std::ranges::min_element(recent, pairs_.end(), {}, &Pair::curvature)->curvature;
}

Secants Secants::mapped(const Map& step, const Map& change) const {
  Secants other;
  for (const Pair& pair : pairs_) other.add(step(pair.step), change(pair.change));
  return other;
}

// The model is c - W K^-1 W', where W holds the changes and the steps (Byrd, Nocedal and Schnabel). With v = K^-1 W' d,
// its least point has d = (W v - gradient)/c, cut off at the bounds. Each round solves for v with one set of them.
Vector Secants::target(const Minimum& point, View low, View high) const {
  constexpr int releasing_rounds = 3;
  constexpr int rounds = 8;
  const size_t n = point.at.size();
  const size_t k = pairs_.size();
  const double c = curvature_;
  Matrix w(n, 2 * k);
  for (size_t j = 0; j < k; ++j) {
    for (size_t i = 0; i < n; ++i) {
      w(i, j) = pairs_[j].change[i];
      w(i, k + j) = pairs_[j].step[i];
    }
  }
  Matrix middle(2 * k, 2 * k);
  for (size_t a = 0; a < k; ++a) {
    middle(a, a) = -dot(pairs_[a].step, pairs_[a].change);
    for (size_t b = 0; b <= a; ++b) {
      middle(k + a, k + b) = middle(k + b, k + a) = dot(pairs_[a].step, pairs_[b].step) / c;
      if (b < a) middle(k + a, b) = middle(b, k + a) = dot(pairs_[a].step, pairs_[b].change) / c;
    }
  }
  Vector x = point.at;
  std::vector<bool> is_held(n);
  for (size_t i = 0; i < n; ++i) is_held[i] = x[i] == (point.gradient[i] > 0 ? low[i] : high[i]);
  for (int round = 0; round < rounds; ++round) {
    Matrix free(0, 2 * k);
    Vector moves(n);
    for (size_t i = 0; i < n; ++i) {
      moves[i] = is_held[i] ? x[i] - point.at[i] : -point.gradient[i] / c;
      if (is_held[i]) continue;
      append(free.values, w.row(i));
      ++free.rows;
    }
    Vector pull(n);
    if (k > 0) {
      Matrix system = middle;
      if (free.rows > 0) add_scaled(system.values, -1 / c, gram(free).values);
      const std::optional<Vector> v = solve(system, multiply_transposed(w, moves));
      if (!v) return point.at;
      pull = multiply(w, *v);
    }
    bool has_changed = false;
    for (size_t i = 0; i < n; ++i) {
      if (is_held[i] && round >= releasing_rounds) continue;
      const double next = std::clamp(point.at[i] + (pull[i] - point.gradient[i]) / c, low[i], high[i]);
      const bool holds = next == low[i] || next == high[i];
      has_changed = has_changed || holds != is_held[i] || (holds && next != x[i]);
      is_held[i] = holds;
      x[i] = next;
    }
    if (!has_changed) break;
  }
  return x;
}

Vector projected_gradient(const Minimum& minimum, View low, View high) {
  Vector step(minimum.at.size());
  for (size_t i = 0; i < step.size(); ++i)
    step[i] = std::clamp(minimum.gradient[i], minimum.at[i] - high[i], minimum.at[i] - low[i]);
  return step;
}

double promised_gain(const Minimum& minimum, View low, View high) {
  const Vector step = projected_gradient(minimum, low, high);
  return dot(step, minimum.gradient) - dot(step, step) / 2;
}

Minimum minimise_smooth(const std::function<double(View x, Span gradient)>& f, Vector start, View low, View high,
                        double tolerance, size_t max_evaluations, Secants* memory) {
  if (!std::ranges::equal(low, high, std::less_equal())) throw SolverError("the bounds of a search are out of order");
  Secants own;
  Secants& secants = memory != nullptr ? *memory : own;
  Walk walk(f, low, high, max_evaluations);
  walk.visit(std::move(start));
  for (int failures = 0; failures < 2 && walk.best.value < inf && !walk.is_spent();) {
    const Minimum from = walk.best;
    if (promised_gain(from, low, high) <= tolerance / 10) break;
    if (!walk.search_line(secants.target(from, low, high), tolerance / 100)) {
      secants.forget();
      ++failures;
      continue;
    }
    // Steep walls take many short steps to learn.
    if (walk.recent_gain(promised_gain(walk.best, low, high) > 100 * tolerance ? 24 : 8) < tolerance) break;
    failures = 0;
    secants.add(difference(walk.best.at, from.at), difference(walk.best.gradient, from.gradient));
  }
  return walk.best;
}

}  // namespace sgdcast
