// Plackett's integral, along the path on which the covariances of one field p are t times their own:
//
//     remainder = sum over q of the integral of c_pq asin(correlation of r and s where p and q are zero)
//                 / (4 pi^2 sqrt(c_pp c_qq - t^2 c_pq^2))
//
// It is even in t, and smooth until t^2 is one over the share of p's variance that the others explain. So p is the
// field of which they explain least, and most sets take few nodes.
#include "committee/orthant.hpp"

namespace sgdcast {
namespace {

constexpr double tiny = 1e-60;
constexpr double quadrature_error = 1e-13;

SGDCAST_INLINE Quad positive(Quad x) { return x > tiny ? x : Quad{} + tiny; }

// For each field, by taking out the others one after another.
SGDCAST_INLINE Quad explained_shares(const Square<4>& c) {
  const auto entry = [&](size_t a, size_t b) __attribute__((always_inline)) {
    return Quad{c[a][b], c[(a + 1) % 4][(b + 1) % 4], c[(a + 2) % 4][(b + 2) % 4], c[(a + 3) % 4][(b + 3) % 4]};
  };
  const Quad by_q = 1 / positive(entry(1, 1));
  const auto given_q = [&](size_t a, size_t b)
                           __attribute__((always_inline)) { return entry(a, b) - entry(a, 1) * entry(b, 1) * by_q; };
  const Quad pr = given_q(0, 2);
  const Quad rs = given_q(2, 3);
  const Quad by_r = 1 / positive(given_q(2, 2));
  const Quad ps = given_q(0, 3) - pr * rs * by_r;
  return (entry(0, 1) * entry(0, 1) * by_q + pr * pr * by_r + ps * ps / positive(given_q(3, 3) - rs * rs * by_r)) /
         positive(entry(0, 0));
}

SGDCAST_INLINE double integral(const Square<4>& c, size_t p, View squares, View weights) {
  Quad total{};
  for (size_t turn = 0; turn < 3; ++turn) {
    const size_t q = (p + 1 + turn) % 4;
    const size_t r = (p + 1 + (turn + 1) % 3) % 4;
    const size_t s = (p + 1 + (turn + 2) % 3) % 4;
    // Where q is zero, times its variance.
    const auto given_q = [&](size_t a, size_t b) { return c[q][q] * c[a][b] - c[a][q] * c[b][q]; };
    const double rr = given_q(r, r);
    const double ss = given_q(s, s);
    const double rs = given_q(r, s);
    const double pr = given_q(p, r);
    const double ps = given_q(p, s);
    Quad sum{};
    for (size_t k = 0; k < squares.size(); k += 4) {
      const Quad t2 = load(&squares[k]);
      const Quad pp = positive(c[q][q] * c[p][p] - t2 * square(c[p][q]));
      const Quad lengths = (pp * rr - t2 * (pr * pr)) * (pp * ss - t2 * (ps * ps));
      sum += load(&weights[k]) / root(pp) * clamped_arcsine((pp * rs - t2 * (pr * ps)) / root(positive(lengths)));
    }
    total += c[p][q] * sum;
  }
  return lane_sum(total) / square(2 * pi);
}

}  // namespace

OrthantRemainder::OrthantRemainder() {
  // The positive half of a Gauss rule on [-1, 1], whose error falls with the ellipse through the singularities.
  for (const int count : {4, 8, 12, 16, 20}) {
    const Quadrature whole = Law::uniform(-1, 1).gauss_rule(2 * count);
    Rule& rule = rules_.emplace_back(Rule{1 / square(std::cosh(-std::log(quadrature_error) / (4 * count)))});
    for (size_t k = 0; k < whole.nodes.size(); ++k) {
      if (whole.nodes[k] < 0) continue;
      rule.squares.push_back(square(whole.nodes[k]));
      rule.weights.push_back(2 * whole.weights[k]);
    }
  }
  // In t = 1 - u^2, crowded where the fields become parallel.
  constexpr std::array<double, 5> cuts{0, 0.003, 0.03, 0.25, 1};
  const Quadrature panel = Law::uniform(0, 1).gauss_rule(7);
  Rule& graded = rules_.emplace_back(Rule{inf});
  for (size_t cut = 0; cut + 1 < cuts.size(); ++cut) {
    const double width = cuts[cut + 1] - cuts[cut];
    for (size_t k = 0; k < panel.nodes.size(); ++k) {
      const double u = cuts[cut] + width * panel.nodes[k];
      graded.squares.push_back(square(1 - u * u));
      graded.weights.push_back(2 * u * width * panel.weights[k]);
    }
  }
}

SGDCAST_KERNEL double OrthantRemainder::of(const Square<4>& covariance) const {
  const Quad shares = explained_shares(covariance);
  size_t p = 0;
  for (size_t k = 1; k < 4; ++k) p = shares[k] < shares[p] ? k : p;
  const Rule* rule = rules_.data();
  while (shares[p] > rule->most_explained) ++rule;
  return integral(covariance, p, rule->squares, rule->weights);
}

}  // namespace sgdcast
