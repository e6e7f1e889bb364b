#include "committee/committee.hpp"

#include "committee/averages.hpp"

namespace sgdcast {

Vector Committee::pack(const Matrix& r, const Matrix& q, View weights) const {
  Vector state = r.values;
  for (size_t i = 0; i < students; ++i) append(state, q.row(i).subspan(i));
  append(state, weights);
  return state;
}

void Committee::unpack(View state, Matrix& covariance, Span signs) const {
  const size_t m = teachers();
  for (size_t i = 0, at = q_index(0, 0); i < students; ++i) {
    for (size_t n = 0; n < m; ++n) covariance(i, students + n) = covariance(students + n, i) = state[r_index(i, n)];
    for (size_t k = i; k < students; ++k) covariance(i, k) = covariance(k, i) = state[at++];
    signs[i] = -state[weight_index(i)];
  }
  for (size_t n = 0; n < m; ++n) {
    for (size_t p = 0; p < m; ++p) covariance(students + n, students + p) = teacher_overlaps(n, p);
    signs[students + n] = teacher_weights[n];
  }
}

double Committee::signed_error(View state, Span gradient) const {
  Fields at(fields());
  Fields back(gradient.empty() ? 0 : fields());
  unpack(state, at.covariance, at.signs);
  double error = 0;
  for (size_t a = 0; a < fields(); ++a) {
    for (size_t b = 0; b <= a; ++b) {
      const double share = a == b ? 0.5 : 1;
      const double product =
          output_product(activation, at, a, b, gradient.empty() ? nullptr : &back, share * at.signs[a] * at.signs[b]);
      error += share * at.signs[a] * at.signs[b] * product;
      if (gradient.empty()) continue;
      back.signs[a] += share * at.signs[b] * product;
      back.signs[b] += share * at.signs[a] * product;
    }
  }
  if (!gradient.empty()) pack_gradient(*this, back, gradient);
  return std::isfinite(error) ? error : inf;
}

double Committee::precision_floor() const {
  const double size =
      square(sum_abs(teacher_weights)) * (activation == Activation::erf ? 1 : max_abs(teacher_overlaps.values));
  return std::max(size, 4.0) * (activation == Activation::relu ? 2.5e-11 : 2.5e-14);
}

double Committee::typical_rate(View state) const {
  double length = 0;
  for (size_t n = 0; n < teachers(); ++n) length += teacher_overlaps(n, n) / teachers();
  const double slope_square = activation == Activation::erf    ? 2 / pi / std::sqrt(1 + 2 * length)
                              : activation == Activation::relu ? 0.5
                                                               : 1;
  const View weights = state.last(students);
  return 1.22 / (slope_square * std::max(dot(weights, weights), 1e-2));
}

bool Committee::is_symmetric_start(View state, bool shared_rate) const {
  Fields at(fields());
  unpack(state, at.covariance, at.signs);
  const Matrix& c = at.covariance;
  for (size_t a = shared_rate ? 0 : students; a < fields() && students > 1 && activation != Activation::linear; ++a) {
    for (size_t b = a + 1; b < (a < students ? students : fields()); ++b) {
      bool same = at.signs[a] == at.signs[b] && c(a, a) == c(b, b);
      for (size_t other = 0; other < fields(); ++other)
        same = same && (other == a || other == b || c(a, other) == c(b, other));
      if (same) return true;
    }
  }
  return false;
}

Vector Committee::random_start(std::uint64_t seed) const {
  Vector state(dimension(), 1);
  Random(seed, 0).fill_uniform(Span(state).first(weight_index(0)));
  scale(Span(state).first(weight_index(0)), 1e-6);
  for (size_t i = 0; i < students; ++i) state[q_index(i, i)] *= 0.5e6;
  return state;
}

}  // namespace sgdcast
