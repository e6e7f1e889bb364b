#include "action/action.hpp"

#include "action/factored.hpp"
#include "action/string.hpp"
#include "control/minimise.hpp"
#include "sgdcast/random.hpp"

namespace sgdcast {
namespace {

constexpr size_t first_chords = 10;
constexpr size_t checked_points = 10'240;
constexpr size_t most_chords = 640;

// A little Gaussian noise is added, as a share of the noise that is there. Every path then has a finite cost, so a
// search can leave one that bounded noise cannot follow.
constexpr double first_share = 1e-2;
constexpr double last_share = 1e-7;

Vector between(View a, View b, double share) {
  Vector x(a.begin(), a.end());
  for (size_t i = 0; i < x.size(); ++i) x[i] += share * (b[i] - a[i]);
  return x;
}

struct Polygon {
  Matrix modes;       ///< (mode, component): its departure from the straight line, as a sine series.
  Matrix momenta;     ///< (chord, component), from which the next search starts.
  size_t pieces = 1;  ///< Of each chord, at whose midpoints the model is seen.
  double action = inf;
  double added = 0;  ///< What the added noise has taken off it, to first order.
};

// Paths are measured in coordinates in which the mean noise along the straight line is white, and that line has the
// length one. Nothing then depends on the state's units.
class Search {
 public:
  Search(Hamiltonian& hamiltonian, View from, View to, const Observer& observer)
      : hamiltonian_(hamiltonian), from_(from), to_(to), size_(from.size()), observer_(observer), noise_(size_, size_) {
    Vector drift(size_);
    Matrix local(size_, size_);
    std::vector<Vector> drifts;
    for (size_t k = 0; k < first_chords; ++k) {
      hamiltonian.move_to(between(from, to, (k + 0.5) / first_chords));
      if (!(hamiltonian.expand(Vector(size_), drift, local) < inf) || !all_finite(local.values)) continue;
      add_scaled(noise_.values, 1.0 / first_chords, local.values);
      drifts.push_back(drift);
    }
    if (drifts.empty()) throw SolverError("the model is not finite between the two points");
    basis_ = cholesky(noise_);
    for (size_t i = 0; i < size_; ++i) {
      if (!(square(basis_(i, i)) > 1e-12 * noise_(i, i))) throw SingularNoise();
    }
    Vector line(to.begin(), to.end());
    add_scaled(line, -1, from);
    straight_ = whitened(line);
    const double length = norm(straight_);
    for (const Vector& each : drifts)
      unit_ += length * std::sqrt(dot(each, solve_factored(basis_, each))) / drifts.size();
    scale(straight_, 1 / length);
    scale(basis_.values, length);
  }

  /// The action of a climb against all the drift on the straight line.
  double unit() const { return unit_; }

  Matrix points(const Matrix& modes) const { return placed(white_points(modes)); }

  /// The part of a direction that lies across the straight line.
  Vector across(Vector direction) const {
    add_scaled(direction, -dot(direction, straight_), straight_);
    return direction;
  }

  /// Those of the polygon that has come to rest under the drift.
  Matrix rested(const Matrix& modes) const {
    Matrix white = rested_string(white_points(modes), [&](View point) {
      poll(observer_, 0);
      Vector state = multiply(basis_, point);
      add_scaled(state, 1, from_);
      hamiltonian_.move_to(state);
      Vector drift(size_);
      Matrix unused(size_, size_);
      return hamiltonian_.expand(Vector(size_), drift, unused) < inf ? whitened(drift) : Vector(size_);
    });
    const double chords = white.rows - 1;
    for (size_t k = 0; k < white.rows; ++k) add_scaled(white.row(k), -(k / chords), straight_);
    Matrix found = multiply(transpose(waves_), white);
    for (size_t j = 0; j < found.rows; ++j) scale(found.row(j), 2 * square(2.0 * (j + 1)) / chords);
    return found;
  }

  void improve(Polygon& polygon, double share, double tolerance) {
    const Vector far(polygon.modes.values.size(), 1e3);
    Vector near = far;
    scale(near, -1);
    const auto objective = [&](View x, Span gradient) {
      std::ranges::copy(x, polygon.modes.values.begin());
      return cost(polygon, share, gradient);
    };
    const Minimum least = minimise_smooth(objective, polygon.modes.values, near, far, tolerance, 600);
    Vector unused(far.size());
    objective(least.at, unused);
  }

  double action_in_pieces(Polygon polygon, size_t pieces) const {
    polygon.pieces = pieces;
    cost(polygon, last_share, {});
    return polygon.action;
  }

 private:
  // (point, mode). A mode of unit size changes the chords by about their own length.
  static Matrix sines(size_t chords) {
    Matrix waves(chords + 1, chords - 1);
    for (size_t k = 1; k < chords; ++k) {
      for (size_t j = 1; j < chords; ++j) waves(k, j - 1) = std::sin(pi * (k * j % (2 * chords)) / chords) / (2 * j);
    }
    return waves;
  }

  Vector whitened(View change) const { return multiply_transposed(basis_, solve_factored(basis_, change)); }

  Matrix white_points(const Matrix& modes) const {
    if (waves_.columns != modes.rows) waves_ = sines(modes.rows + 1);
    Matrix white = multiply(waves_, modes);
    for (size_t k = 0; k < white.rows; ++k) add_scaled(white.row(k), k / (white.rows - 1.0), straight_);
    return white;
  }

  Matrix placed(const Matrix& white) const {
    Matrix states = multiply(white, transpose(basis_));
    for (size_t k = 0; k < states.rows; ++k) add_scaled(states.row(k), 1, from_);
    std::ranges::copy(to_, states.row(states.rows - 1).begin());
    return states;
  }

  double expand(View p, double share, Span gradient, Matrix& hessian) const {
    const double value = hamiltonian_.expand(p, gradient, hessian);
    const Vector pull = multiply(noise_, p);
    add_scaled(gradient, share, pull);
    add_scaled(hessian.values, share, noise_.values);
    return or_inf(value + share * dot(p, pull) / 2);
  }

  // Maximises p . chord where H <= 0, and returns the multiplier, which is one over the time that the chord takes.
  // Each step solves the quadratic model, and is cut back until it lowers H - multiplier p . chord. NaN if it fails.
  double solve_chord(View chord, double share, Span p) const {
    Vector gradient(size_);
    Matrix hessian(size_, size_);
    double value = expand(p, share, gradient, hessian);
    if (value == inf) {
      std::ranges::fill(p, 0);
      value = expand(p, share, gradient, hessian);
    }
    constexpr int most_steps = 200;
    for (int step = 0; value < inf; ++step) {
      const Matrix lower = cholesky(hessian);
      const Vector along = solve_factored(lower, chord);
      Vector move = solve_factored(lower, gradient);
      const double room = dot(gradient, move);
      const double speed = std::sqrt(std::max(0.0, room - 2 * value) / dot(chord, along));
      scale(move, -1);
      add_scaled(move, speed, along);
      const double gain = speed * dot(move, chord) - dot(move, gradient);
      if (!(gain > 1e-13 * (room + speed * std::abs(dot(p, chord))))) {
        add_scaled(p, 1, move);
        return speed;
      }
      // Near a fixed point the rounding of H can hide the last gains, or feign them for ever.
      const bool is_slight = gain < 1e-6 * room || std::abs(dot(move, chord)) < 1e-4 * unit_;
      const double stalled = is_slight ? speed : std::nan("");
      if (step == most_steps) return stalled;
      const double before = value - speed * dot(p, chord);
      add_scaled(p, 1, move);
      for (double part = 1;; add_scaled(p, -(part /= 2), move)) {
        value = expand(p, share, gradient, hessian);
        if (value - speed * dot(p, chord) < before - part * gain / 10) break;
        if (part < 1e-12) return stalled;
      }
    }
    return std::nan("");
  }

  // The logarithm of the action, and a penalty that keeps the chords equal. Without a gradient, the action itself.
  double cost(Polygon& polygon, double share, Span gradient) const {
    const Matrix white = white_points(polygon.modes);
    const Matrix states = placed(white);
    const Matrix axes = transpose(basis_);
    const size_t chords = white.rows - 1;
    Matrix slopes(white.rows, size_);
    polygon.action = polygon.added = 0;
    const size_t pieces = polygon.pieces;
    for (size_t n = 0; n < chords * pieces; ++n) {
      const size_t k = n / pieces;
      const double along = (n % pieces + 0.5) / pieces;
      const Vector middle = between(states.row(k), states.row(k + 1), along);
      Vector piece(states.row(k + 1).begin(), states.row(k + 1).end());
      add_scaled(piece, -1, states.row(k));
      scale(piece, 1.0 / pieces);
      const Span p = polygon.momenta.row(k);
      poll(observer_, 0);
      hamiltonian_.move_to(middle);
      const double speed = solve_chord(piece, share, p);
      if (!std::isfinite(speed)) {
        std::ranges::fill(p, 0);
        return polygon.action = inf;
      }
      polygon.action += dot(p, piece);
      if (speed > 0) polygon.added += share * dot(p, multiply(noise_, p)) / (2 * speed);
      for (size_t i = 0; i < size_ && !gradient.empty(); ++i) {
        const double by_chord = dot(axes.row(i), p) / pieces;
        const double by_middle = speed > 0 ? -change_along(middle, axes.row(i), p) / speed : 0;
        slopes(k, i) += (1 - along) * by_middle - by_chord;
        slopes(k + 1, i) += along * by_middle + by_chord;
      }
    }
    if (gradient.empty()) return polygon.action;
    const double total = polygon.action + unit_ / 100 + 1e-300;
    scale(slopes.values, 1 / total);
    const double penalty = unevenness(white, slopes);
    std::ranges::copy(multiply(transpose(waves_), slopes).values, gradient.begin());
    return all_finite(gradient) ? std::log(total) + penalty : inf;
  }

  double change_along(Vector state, View axis, View p) const {
    constexpr double step = 1e-6;
    add_scaled(state, step, axis);
    hamiltonian_.move_to(state);
    const double ahead = hamiltonian_.moving_part(p);
    add_scaled(state, -2 * step, axis);
    hamiltonian_.move_to(state);
    return (ahead - hamiltonian_.moving_part(p)) / (2 * step);
  }

  static double unevenness(const Matrix& white, Matrix& slopes) {
    const size_t count = white.rows - 1;
    Matrix chords(count, white.columns);
    Vector lengths;
    for (size_t k = 0; k < count; ++k) {
      for (size_t i = 0; i < white.columns; ++i) chords(k, i) = white(k + 1, i) - white(k, i);
      lengths.push_back(norm(chords.row(k)));
    }
    const double mean = sum(lengths) / count;
    double penalty = 0;
    for (size_t k = 0; k < count; ++k) {
      penalty += count * square(lengths[k] - mean) / 2;
      add_scaled(slopes.row(k + 1), count * (1 - mean / lengths[k]), chords.row(k));
      add_scaled(slopes.row(k), -(count * (1 - mean / lengths[k])), chords.row(k));
    }
    return penalty;
  }

  Hamiltonian& hamiltonian_;
  View from_, to_;
  size_t size_;
  const Observer& observer_;
  Matrix noise_, basis_;
  Vector straight_;
  double unit_ = 0;
  mutable Matrix waves_;
};

Polygon doubled(const Polygon& polygon) {
  const size_t size = polygon.modes.columns;
  Polygon finer{Matrix(2 * polygon.modes.rows + 1, size), Matrix(2 * polygon.momenta.rows, size),
                (polygon.pieces + 1) / 2};
  std::ranges::copy(polygon.modes.values, finer.modes.values.begin());
  for (size_t k = 0; k < finer.momenta.rows; ++k)
    std::ranges::copy(polygon.momenta.row(k / 2), finer.momenta.row(k).begin());
  return finer;
}

// A straight guess stays on any axis of symmetry, so bent ones are tried beside it. A way over a summit is a local
// minimum of the action too, so each is also left to slide onto a saddle.
std::vector<Matrix> first_guesses(const Search& search, size_t size) {
  constexpr double alike = 0.1;
  std::vector<Matrix> all{Matrix(first_chords - 1, size)};
  if (size == 1) return all;
  Random random(0, 0);
  Vector bend(size);
  for (const double depth : {0.5, -0.5, 1.5, -1.5, 1.0, -1.0}) {
    if (depth > 0) random.fill_normal(bend);
    bend = search.across(bend);
    add_scaled(all.emplace_back(first_chords - 1, size).row(0), depth / norm(bend), bend);
  }
  for (size_t k = 0, plain = all.size(); k < plain; ++k) {
    Matrix rested = search.rested(all[k]);
    const auto is_alike = [&](const Matrix& other) { return distance_l1(other.values, rested.values) < alike; };
    if (std::ranges::none_of(all, is_alike)) all.push_back(std::move(rested));
  }
  return all;
}

// They are compared on finer chords.
Polygon best_guess(Search& search, size_t size, double tolerance) {
  std::vector<Polygon> guesses;
  for (Matrix& modes : first_guesses(search, size)) {
    Polygon guess{std::move(modes), Matrix(first_chords, size)};
    search.improve(guess, first_share, tolerance);
    const auto is_same = [&](const Polygon& other) {
      return distance_l1(other.modes.values, guess.modes.values) < 0.05;
    };
    if (guess.action < inf && std::ranges::none_of(guesses, is_same)) guesses.push_back(std::move(guess));
  }
  if (guesses.empty()) throw SolverError("no path has a finite action; the noise may have too heavy a tail");
  for (Polygon& guess : guesses) search.improve(guess = doubled(guess), first_share, tolerance);
  return std::ranges::min(guesses, {}, &Polygon::action);
}

}  // namespace

LeastAction least_action(Hamiltonian& hamiltonian, View from, View to, double tolerance, const Observer& observer) {
  if (std::ranges::equal(from, to)) {
    Matrix path(2, from.size());
    for (const size_t k : {0, 1}) std::ranges::copy(from, path.row(k).begin());
    return {0, 0, path};
  }
  const double goal = std::min(tolerance, 1e-3) / 1000;
  Search search(hamiltonian, from, to, observer);
  Polygon polygon = best_guess(search, from.size(), 1e-5);
  for (const double share : {std::sqrt(first_share * last_share), last_share}) search.improve(polygon, share, goal);
  const double floor = search.unit() / 100 + 1e-300;
  for (double change = inf; polygon.action < inf;) {
    const double before = polygon.action;
    const double earlier_change = change;
    search.improve(polygon = doubled(polygon), last_share, goal);
    if (polygon.action == inf) break;
    if (polygon.added > (polygon.action + floor) / 10) return {inf, 0, search.points(polygon.modes)};
    change = std::abs(polygon.action - before) / (polygon.action + floor);
    // The order is two, but a corner of the path can make one change small by chance.
    double error = std::max(change / 2, earlier_change / 8);
    const size_t chords = polygon.momenta.rows;
    if (error > tolerance && chords < most_chords) continue;
    // A search can slide the midpoints off a thin barrier. Then it goes on with the pieces that showed it.
    const size_t pieces = checked_points / chords;
    const double missed =
        std::abs(search.action_in_pieces(polygon, pieces) - polygon.action) / (polygon.action + floor);
    error = std::max(error, missed / 2) + polygon.added / (polygon.action + floor);
    if (missed > 10 * tolerance && chords < most_chords)
      search.improve(polygon = {polygon.modes, polygon.momenta, pieces / 2}, last_share, goal);
    if (error > tolerance && chords < most_chords) continue;
    LeastAction least{std::max(0.0, polygon.action), error, search.points(polygon.modes)};
    for (size_t k = 0; k < chords; ++k) {
      const View p = polygon.momenta.row(k);
      least.costs.push_back(dot(p, least.path.row(k + 1)) - dot(p, least.path.row(k)));
    }
    return least;
  }
  throw SolverError("the path runs into states where the model is not finite, or its noise has too heavy a tail");
}

}  // namespace sgdcast
