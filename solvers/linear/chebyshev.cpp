#include "linear/chebyshev.hpp"

#include <utility>

#include "core/simd.hpp"

namespace sgdcast {
namespace {

constexpr double rounding = 1e-16;
constexpr double vanished = 1e-200;    // A state of this size is left alone.
constexpr double most_growth = 1e6;    // Of the terms over their sum.
constexpr double caution = 0.7;        // A step is this share of the longest that would pass,
constexpr double least_factor = 0.02;  // and no less than this share of the one before.

constexpr double longest_step = 2e6;  // Times the radius. The recurrence's rounding grows with it.
constexpr double settling = 30;       // Times the radius: by then a rough start has lost its ripples.

// Entry k is the sum from k on of the coefficients of exp(z (x - 1)), which are Bessel's 2 exp(-z) I_k(z), halved for
// k = 0. They add up to one. Its lanes are for z, and for two thirds and a third of that.
using Tails = std::array<double, 3>;
SGDCAST_KERNEL std::vector<Tails> coefficient_tails(double z) {
  // Miller's recurrence grows from the last term to the first, by less than the range of a double if they are so few.
  const size_t count = (z < 1e-5 ? 20 : 60) + ceil_size(16 * std::sqrt(z));
  std::vector<Tails> tails(count + 1);
  const Quad slopes{2 / z, 3 / z, 6 / z};
  Quad later{};
  Quad own = later + 1e-290;
  Quad total{};
  for (size_t k = count - 1; k > 0; --k) {
    total += own;
    tails[k] = {total[0], total[1], total[2]};
    later = std::exchange(own, static_cast<double>(k) * slopes * own + later);
  }
  total += own / 2;
  const Quad shares = 1 / total;
  for (Tails& each : tails) each = {each[0] * shares[0], each[1] * shares[1], each[2] * shares[2]};
  tails[0].fill(1);
  return tails;
}

// Takes `before` two places on in the recurrence, and adds its difference from `term` to the first sums. With the tails
// as weights, each partial sum gives all that it leaves out to its last term. Returns the L1 norm of the new term.
SGDCAST_KERNEL double next_term(View product, double factor, double turns, const double* term, double* before,
                                Tails tails, size_t parts, std::array<double*, 3> sums) {
  Quad sizes{};
  size_t i = 0;
  for (; i + 4 <= product.size(); i += 4) {
    const Quad own = load(term + i);
    const Quad next = turns * (own + factor * load(&product[i])) - load(before + i);
    store(before + i, next);
    add_to(sums[0] + i, tails[0] * (next - own));
    if (parts > 1) add_to(sums[1] + i, tails[1] * (next - own));
    if (parts > 2) add_to(sums[2] + i, tails[2] * (next - own));
    sizes += Quad{std::abs(next[0]), std::abs(next[1]), std::abs(next[2]), std::abs(next[3])};
  }
  double size = lane_sum(sizes);
  for (const size_t end = i + product.size() % 4; i < end; ++i) {
    const double next = turns * (term[i] + factor * product[i]) - before[i];
    const double change = next - term[i];
    before[i] = next;
    sums[0][i] += tails[0] * change;
    if (parts > 1) sums[1][i] += tails[1] * change;
    if (parts > 2) sums[2][i] += tails[2] * change;
    size += std::abs(next);
  }
  return size;
}

}  // namespace

PiecewiseMap in_one_piece(LinearMap a) {
  return [a = std::move(a), product = Vector()](View x, const PieceUse& use) mutable {
    product.resize(x.size());
    a(x, product);
    return use(0, product);
  };
}

ChebyshevExponential::Series ChebyshevExponential::sum_series(View x, double step, size_t thirds, double tolerance,
                                                              double most_cancellation, const TermUse& use) {
  const double z = radius_ * step / 2;
  const std::vector<Tails> tails = coefficient_tails(z);
  for (size_t part = 0; part < thirds; ++part) sums_[part].assign(x.begin(), x.end());
  term_.assign(x.begin(), x.end());
  before_.assign(x.size(), 0);
  const double first = sum_abs(x);
  double total = (1 - tails[1][0]) * first;
  double size = first;
  const double most_total = first * std::exp(most_cancellation);
  size_t k = 1;
  size_t parts = thirds;
  const double factor = 2 / radius_;
  const PieceUse extend = [&](size_t from, View product) {
    const auto sum = [&](size_t part) { return part < parts ? &sums_[part][from] : nullptr; };
    return next_term(product, factor, k == 1 ? 1 : 2, &term_[from], &before_[from], tails[k], parts,
                     {sum(0), sum(1), sum(2)});
  };
  for (; k + 2 < tails.size(); ++k) {
    for (parts = thirds; parts > 1 && tails[k][parts - 1] * size <= tolerance * first;) --parts;
    --products_left_;
    const double earlier = size;
    size = or_inf(a_(term_, extend));
    term_.swap(before_);
    if (use) use(term_);
    total += (tails[k][0] - tails[k + 1][0]) * size;
    // Terms that grow by e^g each reach their peak, about e^(g^2 z / 2), only later.
    if (!(total < most_total))
      return {inf, std::max(2 * most_cancellation, square(std::log(size / first) / k) * z / 2)};
    if (tails[k + 1][0] * (size + earlier) > tolerance * first) continue;
    const double growth = std::max(1.0, size / earlier);
    const double fall = growth * tails[k + 1][0] / tails[k][0];
    const double error = tails[k + 1][0] * growth * (size + earlier) / (1 - fall);
    if (!(fall < 1) || error > tolerance * first) continue;
    const double reached = sum_abs(sums_[0]);
    const double cancellation = std::log(total / reached);
    if (cancellation > most_cancellation) return {inf, cancellation};
    if (error <= tolerance * reached) return {error + rounding * k * total, cancellation};
  }
  return {inf, 2 * most_cancellation};
}

double ChebyshevExponential::step_within(double left) const {
  const double longest = std::min(step_, std::min(longest_step, square(products_left_ / 10)) / radius_);
  return left / std::max(1.0, std::ceil(left / longest));
}

ChebyshevExponential::Series ChebyshevExponential::try_step(View x, double step, double left, size_t thirds,
                                                            double tolerance, const TermUse& use) {
  const double allowed = std::max(tolerance, 10 * rounding);
  const double most_cancellation = std::log(std::clamp(allowed / (1000 * rounding), 30.0, most_growth));
  const Series series = sum_series(x, step, thirds, allowed, most_cancellation, use);
  const double factor =
      std::clamp(caution * most_cancellation / std::max(series.cancellation, 1e-3), least_factor, 3.0);
  if (step < left || factor < 1 || step * factor > step_) step_ = step * factor;
  if (series.error == inf && step_ * radius_ < 1e-6)
    throw SolverError("the time steps blew up on this grid; give more `cells`");
  return series;
}

ChebyshevExponential::Trace ChebyshevExponential::trace(Vector& x, double time, double tolerance,
                                                        const Matrix& probes) {
  for (;;) {
    Trace trace{step_within(time), radius_, Matrix(0, probes.rows)};
    const TermUse read = [&](View term) {
      append(trace.terms.values, multiply(probes, term));
      ++trace.terms.rows;
    };
    read(x);
    if (!(trace.length * radius_ > rounding && sum_abs(x) > vanished)) return trace;
    if (try_step(x, trace.length, time, 1, tolerance, read).error == inf) continue;
    x.swap(sums_[0]);
    return trace;
  }
}

Vector ChebyshevExponential::Trace::at(double time) const {
  Vector sums(terms.row(0).begin(), terms.row(0).end());
  if (!(time * radius > rounding)) return sums;
  const std::vector<Tails> tails = coefficient_tails(radius * time / 2);
  for (size_t k = 1; k < std::min(terms.rows, tails.size()); ++k) {
    for (size_t j = 0; j < sums.size(); ++j) sums[j] += tails[k][0] * (terms(k, j) - terms(k - 1, j));
  }
  return sums;
}

ChebyshevExponential::Progress ChebyshevExponential::advance(Vector& x, double time, double tolerance) {
  double error = 0;
  for (double left = time; left * radius_ > rounding && sum_abs(x) > vanished;) {
    if (products_left_ < 30) return {error, left};
    const double step = step_within(left);
    const size_t thirds = watch_ && step * radius_ > 3 * settling ? 3 : 1;
    const Series series = try_step(x, step, left, thirds, tolerance * step / time, {});
    if (series.error == inf) continue;
    error += series.error;
    left = step < left ? left - step : 0;
    for (size_t part = thirds; watch_ && part-- > 0 && (time - left) * radius_ > settling;) watch_(sums_[part]);
    // If A only contracts, no later step changes more than this one.
    const double to_come = left / step * std::max(distance_l1(x, sums_[0]), distance_l1(x, sums_[thirds - 1]) * thirds);
    x.swap(sums_[0]);
    if (to_come < 10 * tolerance * sum_abs(x)) return {error + to_come};
  }
  return {error};
}

}  // namespace sgdcast
