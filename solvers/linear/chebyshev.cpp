#include "linear/chebyshev.hpp"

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
std::vector<Tails> coefficient_tails(double z, size_t count) {
  std::vector<Tails> tails(count + 1);
  const auto each = [&](size_t k, auto value) { tails[k] = {value(0), value(1), value(2)}; };
  const Tails slopes{2 / z, 3 / z, 6 / z};
  for (size_t k = count; k-- > 1;)  // I_k / I_(k-1)
    each(k, [&](size_t part) { return 1 / (k * slopes[part] + tails[k + 1][part]); });
  tails[0].fill(2);
  for (size_t k = 1; k < count; ++k) each(k, [&](size_t part) { return tails[k][part] * tails[k - 1][part]; });
  tails[0].fill(1);
  for (size_t k = count; k-- > 0;) each(k, [&](size_t part) { return tails[k][part] + tails[k + 1][part]; });
  const Tails shares{1 / tails[0][0], 1 / tails[0][1], 1 / tails[0][2]};
  for (size_t k = 0; k < count; ++k) each(k, [&](size_t part) { return tails[k][part] * shares[part]; });
  return tails;
}

// Takes `before` two places on in the recurrence, and adds its difference from `term` to the sum. With the tails as
// weights, each partial sum gives all that it leaves out to its last term. Returns the L1 norm of the new term.
SGDCAST_KERNEL double next_term(View product, double factor, double turns, const double* term, double* before,
                                double tail, double* sum) {
  Quad sizes{};
  size_t i = 0;
  for (; i + 4 <= product.size(); i += 4) {
    const Quad own = load(term + i);
    const Quad next = turns * (own + factor * load(&product[i])) - load(before + i);
    add_to(sum + i, tail * (next - own));
    store(before + i, next);
    sizes += Quad{std::abs(next[0]), std::abs(next[1]), std::abs(next[2]), std::abs(next[3])};
  }
  double size = lane_sum(sizes);
  for (; i < product.size(); ++i) {
    before[i] = turns * (term[i] + factor * product[i]) - before[i];
    sum[i] += tail * (before[i] - term[i]);
    size += std::abs(before[i]);
  }
  return size;
}

SGDCAST_KERNEL void add_difference(Span sum, double tail, const double* later, const double* earlier) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += tail * (later[i] - earlier[i]);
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
                                                              double most_cancellation) {
  const double z = radius_ * step / 2;
  const size_t count = 60 + ceil_size(16 * std::sqrt(z));
  const std::vector<Tails> tails = coefficient_tails(z, count);
  for (size_t part = 0; part < thirds; ++part) sums_[part].assign(x.begin(), x.end());
  term_.assign(x.begin(), x.end());
  before_.assign(x.size(), 0);
  const double first = sum_abs(x);
  double total = (1 - tails[1][0]) * first;
  double size = first;
  const double most_total = first * std::exp(most_cancellation);
  size_t k = 1;
  const PieceUse extend = [&](size_t from, View product) {
    const double* term = &term_[from];
    double* next = &before_[from];
    const double own = next_term(product, 2 / radius_, k == 1 ? 1 : 2, term, next, tails[k][0], &sums_[0][from]);
    for (size_t part = 1; part < thirds; ++part) {
      if (tails[k][part] * size > tolerance * first)
        add_difference(Span(sums_[part]).subspan(from, product.size()), tails[k][part], next, term);
    }
    return own;
  };
  for (; k + 1 < count; ++k) {
    --products_left_;
    const double earlier = size;
    size = or_inf(a_(term_, extend));
    term_.swap(before_);
    total += (tails[k][0] - tails[k + 1][0]) * size;
    // Terms that grow by e^g each reach their peak, about e^(g^2 z / 2), only later.
    if (!(total < most_total))
      return {inf, std::max(2 * most_cancellation, square(std::log(size / first) / k) * z / 2)};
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

ChebyshevExponential::Progress ChebyshevExponential::advance(Vector& x, double time, double tolerance) {
  double error = 0;
  for (double left = time; left * radius_ > 0 && sum_abs(x) > vanished;) {
    if (products_left_ < 30) return {error, left};
    const double longest = std::min(step_, std::min(longest_step, square(products_left_ / 10)) / radius_);
    const double step = left / std::max(1.0, std::ceil(left / longest));
    const double allowed = std::max(tolerance * step / time, 10 * rounding);
    const double most_cancellation = std::log(std::clamp(allowed / (1000 * rounding), 30.0, most_growth));
    const size_t thirds = watch_ && step * radius_ > 3 * settling ? 3 : 1;
    const Series series = sum_series(x, step, thirds, allowed, most_cancellation);
    const double factor =
        std::clamp(caution * most_cancellation / std::max(series.cancellation, 1e-3), least_factor, 3.0);
    if (step < left || factor < 1 || step * factor > step_) step_ = step * factor;
    if (series.error == inf) {
      if (step_ * radius_ < 1e-6) throw SolverError("the time steps blew up on this grid; give more `cells`");
      continue;
    }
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
