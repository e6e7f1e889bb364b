// A product of rectified fields and their slopes is a moment over the orthant in which all of them are positive. With
// P the orthant's probability, F_pq its derivative by c_pq, and F_pp = -sum of c_pq F_pq / c_pp, the second moments are
//
//     M = c P + c F c
//
// They are found once for each set of up to four fields, and serve every term that has that set.
#include "committee/relu.hpp"

#include "committee/orthant.hpp"
#include "control/sharing.hpp"

namespace sgdcast {
namespace {

constexpr double per_turn = 1 / (2 * pi);
constexpr double tiny = 1e-60;
constexpr size_t least_part = 16;  // Of sets of four, so that a part outweighs its summing.
constexpr size_t most_parts = 32;

using Four = std::array<size_t, 4>;

// Two of four fields, and the other two.
constexpr std::array<Four, 6> splits{
    {{0, 1, 2, 3}, {0, 2, 1, 3}, {0, 3, 1, 2}, {1, 2, 0, 3}, {1, 3, 0, 2}, {2, 3, 0, 1}}};

// The covariance of a and b where p and q are zero, times the determinant of those two.
SGDCAST_INLINE double given(const Square<4>& c, size_t p, size_t q, size_t a, size_t b) {
  return (c[p][p] * c[q][q] - c[p][q] * c[p][q]) * c[a][b] -
         (c[a][p] * (c[q][q] * c[b][p] - c[p][q] * c[b][q]) + c[a][q] * (c[p][p] * c[b][q] - c[p][q] * c[b][p]));
}

template <size_t N>
SGDCAST_INLINE Square<N> product(const Square<N>& a, const Square<N>& b) {
  Square<N> c{};
  for (size_t p = 0; p < N; ++p) {
    for (size_t r = 0; r < N; ++r) {
      for (size_t q = 0; q < N; ++q) c[p][q] += a[p][r] * b[r][q];
    }
  }
  return c;
}

class ReluAveraging final : public Averaging {
 public:
  ReluAveraging(size_t students, size_t sounding, size_t fields, double noise_variance)
      : sounding_(sounding), noise_variance_(noise_variance), area_(sounding, sounding), quadrant_(area_) {
    // A term has two students, or one twice and then at most three fields.
    for (size_t q = 1; q < students; ++q) {
      for (size_t p = 0; p < q; ++p) {
        for (size_t r = q + 1; r < sounding; ++r) {
          for (size_t s = r + 1; s < sounding; ++s) fours_.push_back({p, q, r, s});
        }
      }
    }
    if (fours_.size() >= 2 * least_part)
      parts_.assign(std::min(fours_.size() / least_part, most_parts), {Averages(students, 0), Fields(fields)});
  }

  void evaluate(const Fields& at, Averages& values, const Averages* weights, Fields* gradient) override {
    c_ = at.covariance;
    for (size_t p = 0; p < sounding_; ++p) {
      c_(p, p) = c_(p, p) * (1 + 1e-13) + 1e-20;
      for (size_t q = 0; q < p; ++q) {
        const double lengths = c_(p, p) * c_(q, q);
        // A step may overshoot to overlaps that no vectors have, where the faces would be huge.
        const double most = std::sqrt(std::max(lengths, 0.0)) * (1 - 5e-14);
        c_(p, q) = c_(q, p) = std::clamp(c_(p, q), -most, most);
        area_(p, q) = area_(q, p) = std::sqrt(std::max(lengths - square(c_(p, q)), tiny));
        quadrant_(p, q) = quadrant_(q, p) =
            0.25 + per_turn * std::asin(std::clamp(c_(p, q) / std::sqrt(std::max(lengths, tiny)), -1.0, 1.0));
      }
      quadrant_(p, p) = 0.5;
    }
    const Job job{at.signs, values, weights, gradient};
    const auto own_part = [&](std::span<const Four> fours) {
      pulls(job);
      add_small_sets(job);
      add_fours(job, fours);
    };
    if (parts_.empty()) return own_part(fours_);
    Sharing::run(parts_.size() + 1, [&](size_t k) {
      if (k == parts_.size()) return own_part({});
      Part& part = parts_[k];
      std::ranges::fill(part.values.scatter.values, 0);
      if (weights != nullptr) part.gradient.clear();
      const auto first = [&](size_t index) { return fours_.begin() + index * fours_.size() / parts_.size(); };
      add_fours({at.signs, part.values, weights, &part.gradient}, {first(k), first(k + 1)});
    });
    for (const Part& part : parts_) {
      add_scaled(values.scatter.values, 1, part.values.scatter.values);
      if (weights != nullptr) gradient->add(part.gradient);
    }
  }

 private:
  struct Job {
    const Vector& signs;
    Averages& values;
    const Averages* weights;
    Fields* gradient;
  };

  /// What a share of the sets of four adds.
  struct Part {
    Averages values;
    Fields gradient;
  };

  void add_area_slope(Matrix& back, size_t p, size_t q, double weight) const {
    if (square(area_(p, q)) <= 2 * tiny) return;
    const double half = weight / (2 * area_(p, q));
    back(p, p) += half * c_(q, q);
    back(q, q) += half * c_(p, p);
    back(p, q) -= 2 * half * c_(p, q);
  }

  void add_quadrant_slope(Matrix& back, size_t p, size_t q, double weight) const {
    if (square(area_(p, q)) <= 2 * tiny) return;
    const double slope = weight * per_turn / area_(p, q);
    back(p, q) += slope;
    back(p, p) -= slope * c_(p, q) / (2 * c_(p, p));
    back(q, q) -= slope * c_(p, q) / (2 * c_(q, q));
  }

  // With the noise's part of the scatter.
  void pulls(const Job& job) const {
    for (size_t i = 0; i < job.values.pull.rows; ++i) {
      const Span pull = job.values.pull.row(i);
      std::ranges::fill(pull, 0);
      for (size_t a = 0; a < sounding_; ++a) {
        const double lean = per_turn * area_(i, a) / c_(i, i);
        for (size_t b = 0; b < pull.size(); ++b)
          pull[b] += job.signs[a] * (lean * c_(i, b) + quadrant_(i, a) * c_(a, b));
        const bool is_pair = a >= i && a < job.values.pull.rows;
        if (is_pair) job.values.scatter(i, a) = noise_variance_ * quadrant_(i, a);
        if (job.weights == nullptr) continue;
        Matrix& back = job.gradient->covariance;
        const double sign = job.signs[a];
        double on_lean = 0;
        double on_quadrant = 0;
        for (size_t b = 0; b < pull.size(); ++b) {
          const double weight = job.weights->pull(i, b);
          on_lean += weight * c_(i, b);
          on_quadrant += weight * c_(a, b);
          back(i, b) += sign * lean * weight;
          back(a, b) += sign * quadrant_(i, a) * weight;
        }
        job.gradient->signs[a] += lean * on_lean + quadrant_(i, a) * on_quadrant;
        back(i, i) -= sign * on_lean * lean / c_(i, i);
        add_area_slope(back, i, a, sign * on_lean * per_turn / c_(i, i));
        add_quadrant_slope(back, i, a,
                           sign * on_quadrant + (is_pair ? noise_variance_ * job.weights->scatter(i, a) : 0));
      }
    }
  }

  SGDCAST_KERNEL void add_small_sets(const Job& job) const {
    for (size_t p = 0; p < job.values.pull.rows; ++p) {
      add_set<1>(job, {p});
      for (size_t q = p + 1; q < sounding_; ++q) {
        add_set<2>(job, {p, q});
        for (size_t r = q + 1; r < sounding_; ++r) add_set<3>(job, {p, q, r});
      }
    }
  }

  SGDCAST_KERNEL void add_fours(const Job& job, std::span<const Four> fours) const {
    for (const Four& set : fours) add_set<4>(job, set);
  }

  // The slope of the quadrant of r and s where p and q are zero. Their covariance there is u c v, for the vectors that
  // take out of each what p and q explain.
  SGDCAST_INLINE static void add_face_slope(const Square<4>& c, const Four& split, double weight, Square<4>& back) {
    const auto [p, q, r, s] = split;
    const double determinant = c[p][p] * c[q][q] - c[p][q] * c[p][q];
    const double rr = given(c, p, q, r, r);
    const double ss = given(c, p, q, s, s);
    const double rs = given(c, p, q, r, s);
    if (!(rr * ss - rs * rs > tiny && rr > 0 && determinant > tiny)) return;
    std::array<std::array<double, 4>, 2> rest{};
    for (size_t k = 0; k < 2; ++k) {
      const size_t a = split[2 + k];
      rest[k][a] = determinant;
      rest[k][p] = c[p][q] * c[a][q] - c[q][q] * c[a][p];
      rest[k][q] = c[p][q] * c[a][p] - c[p][p] * c[a][q];
    }
    const auto& [u, v] = rest;
    const double slope = weight * per_turn / (determinant * std::sqrt(rr * ss - rs * rs));
    const double on_rr = rs / (2 * rr);
    const double on_ss = rs / (2 * ss);
    for (size_t a = 0; a < 4; ++a) {
      for (size_t b = 0; b < 4; ++b) back[a][b] += slope * (u[a] * (v[b] - on_rr * u[b]) - on_ss * v[a] * v[b]);
    }
  }

  // Calls visit(i, k, a, b, copies) for each term of the scatter whose distinct fields are just these.
  template <size_t N, class Visit>
  SGDCAST_INLINE static void for_each_term(const std::array<size_t, N>& set, size_t students, const Visit& visit) {
#pragma GCC unroll 16
    for (size_t ik = 0; ik < N * N; ++ik) {
      if (ik / N > ik % N || set[ik % N] >= students) continue;
#pragma GCC unroll 16
      for (size_t ab = 0; ab < N * N; ++ab) {
        const size_t seen = (1U << (ik / N)) | (1U << (ik % N)) | (1U << (ab / N)) | (1U << (ab % N));
        if (ab / N <= ab % N && seen + 1 == 1U << N)
          visit(set[ik / N], set[ik % N], ab / N, ab % N, ab / N == ab % N ? 1 : 2);
      }
    }
  }

  template <size_t N>
  SGDCAST_INLINE void add_set(const Job& job, const std::array<size_t, N>& set) const {
    Square<N> c;
    for (size_t pq = 0; pq < N * N; ++pq) c[pq / N][pq % N] = c_(set[pq / N], set[pq % N]);
    double probability = N == 1 ? 0.5 : N == 2 ? 0 : N == 3 ? -0.25 : -0.3125;
    alignas(32) std::array<double, 8> rests{};  // For each pair, the chance of the others where it is zero.
    rests.fill(N == 2 ? 1 : 0.5);
    if constexpr (N == 4) {
      probability += remainder_.of(c);
      for (size_t k = 0; k < splits.size(); ++k) {
        const auto [p, q, r, s] = splits[k];
        rests[k] = given(c, p, q, r, s) / std::sqrt(std::max(given(c, p, q, r, r) * given(c, p, q, s, s), tiny));
      }
      for (const size_t k : {0, 4}) store(&rests[k], 0.25 + per_turn * clamped_arcsine(load(&rests[k])));
    }
    Square<N> f{};
    for (size_t k = 0; k < splits.size(); ++k) {
      const size_t p = splits[k][0];
      const size_t q = splits[k][1];
      if (q >= N) continue;
      probability += (N < 4 ? rests[k] : 0.25) * quadrant_(set[p], set[q]);
      f[p][q] = f[q][p] = per_turn * rests[k] / area_(set[p], set[q]);
      f[p][p] -= c[p][q] * f[p][q];
      f[q][q] -= c[p][q] * f[p][q];
    }
    for (size_t p = 0; p < N; ++p) f[p][p] /= c[p][p];
    const Square<N> cf = product(c, f);
    const Square<N> cfc = product(cf, c);
    Square<N> w{};  // On the moments.
    for_each_term(set, job.values.pull.rows,
                  [&](size_t i, size_t k, size_t a, size_t b, double copies) __attribute__((always_inline)) {
                    const double moment = copies * (cfc[a][b] + c[a][b] * probability);
                    const double first = job.signs[set[a]];
                    const double second = job.signs[set[b]];
                    job.values.scatter(i, k) += first * second * moment;
                    if (job.weights == nullptr) return;
                    const double weight = job.weights->scatter(i, k);
                    job.gradient->signs[set[a]] += weight * second * moment;
                    job.gradient->signs[set[b]] += weight * first * moment;
                    w[a][b] += copies / 2 * weight * first * second;
                    w[b][a] += copies / 2 * weight * first * second;
                  });
    if (job.weights == nullptr) return;

    const Square<N> wc = product(w, c);
    const Square<N> on_f = product(c, wc);
    Square<N> back = product(w, cf);
    double on_probability = 0;
    for (size_t p = 0; p < N; ++p) on_probability += wc[p][p];
    for (size_t pq = 0; pq < N * N; ++pq) {
      const size_t p = pq / N;
      const size_t q = pq % N;
      const double through_diagonal = on_f[p][p] / c[p][p] * f[p][q];
      back[p][q] = 2 * back[p][q] + w[p][q] * probability + on_probability * f[p][q] / 2 - through_diagonal;
    }
    for (const auto& split : splits) {
      const size_t p = split[0];
      const size_t q = split[1];
      if (q >= N) continue;
      const double on_face = 2 * on_f[p][q] - c[p][q] * (on_f[p][p] / c[p][p] + on_f[q][q] / c[q][q]);
      const double area = area_(set[p], set[q]);
      add_area_slope(job.gradient->covariance, set[p], set[q], -on_face * f[p][q] / area);
      if constexpr (N == 4) add_face_slope(c, split, on_face * per_turn / area, back);
    }
    for (size_t pq = 0; pq < N * N; ++pq) job.gradient->covariance(set[pq / N], set[pq % N]) += back[pq / N][pq % N];
  }

  size_t sounding_;  ///< The fields that add to the output.
  double noise_variance_;
  OrthantRemainder remainder_;
  std::vector<Four> fours_;
  std::vector<Part> parts_;  ///< Empty if the sets are too few to share out.
  Matrix c_;                 ///< The covariance, with the fields kept just short of parallel.
  Matrix area_, quadrant_;   ///< Of each pair: the root of its determinant, and the chance that both are positive.
};

}  // namespace

std::unique_ptr<Averaging> relu_averaging(size_t students, size_t sounding, size_t fields, double noise_variance) {
  return std::make_unique<ReluAveraging>(students, sounding, fields, noise_variance);
}

}  // namespace sgdcast
