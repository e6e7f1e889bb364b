// With J(i, a) = (2/pi) / sqrt((1 + C_ii)(1 + C_aa) - C_ia^2), and C' the covariance tilted by g'(z_i) g'(z_k):
//
//     pull(i, b) = sum_a s_a J(i, a) (C_ba - C_ib C_ia / (1 + C_ii))
//     scatter(i, k) = J(i, k) (noise + (2/pi) sum_ab s_a s_b asin(C'_ab / sqrt((1 + C'_aa)(1 + C'_bb))))
//     C' = C - A (C_i, C_k)',   A = (C_i, C_k) W,   W = (1 + the covariance of z_i and z_k)^-1
//
// Four pairs (i, k) share each vector instruction. Small networks get loops of fixed length.
#include "committee/arcsine.hpp"
#include "committee/averages.hpp"

namespace sgdcast {
namespace {

// Most correlations in a large committee are below 1/8, where the Taylor series itself is short enough.
SGDCAST_INLINE Quad mostly_small_arcsine(Quad x) {
  const Quad z = x * x;
  const Quad z2 = z * z;
  if (!(lane_sum(z2) < 0x1p-12)) return arcsine(x);
  const Quad series = ((1.0 / 6 + 3.0 / 40 * z) + z2 * (5.0 / 112 + 35.0 / 1152 * z)) +
                      z2 * z2 * ((63.0 / 2816 + 231.0 / 13312 * z) + 143.0 / 10240 * z2);
  return x + x * z * series;
}

// The slope of the arcsine.
SGDCAST_INLINE Quad mostly_small_slope(Quad x) {
  const Quad z = x * x;
  const Quad z2 = z * z;
  if (!(lane_sum(z2) < 0x1p-12)) return 1 / root(1 - z);
  return ((1 + 0.5 * z) + z2 * (3.0 / 8 + 5.0 / 16 * z)) +
         z2 * z2 * ((35.0 / 128 + 63.0 / 256 * z) + 231.0 / 1024 * z2);
}

// Outside a kernel, Quad itself has the alignment of the baseline instruction set.
struct alignas(32) AlignedQuad {
  std::array<double, 4> lanes;
};

struct Workspace {
  size_t students;
  size_t fields;
  double noise_variance;
  std::vector<std::array<size_t, 2>> pairs;  ///< Padded to whole quads with copies of the last.
  size_t pair_count = 0;
  Vector rows;                     ///< Three of length `fields`.
  std::vector<AlignedQuad> quads;  ///< Nine rows and one square.
};

template <bool Backward>
SGDCAST_INLINE void pulls(Workspace& work, const Fields& at, Averages& values, const Averages* weights,
                          Fields* gradient) {
  const size_t n = work.fields;
  const double* __restrict c = at.covariance.values.data();
  const double* __restrict s = at.signs.data();
  double* __restrict diagonal = work.rows.data();
  double* __restrict slope = diagonal + n;
  double* __restrict on_sum = slope + n;
  for (size_t a = 0; a < n; ++a) diagonal[a] = 1 + c[a * (n + 1)];
  for (size_t i = 0; i < work.students; ++i) {
    const double* __restrict own = c + i * n;
    double* __restrict pull = values.pull.row(i).data();
    for (size_t a = 0; a < n; ++a) slope[a] = 2 / pi / std::sqrt(diagonal[i] * diagonal[a] - own[a] * own[a]);
    for (size_t b = 0; b < n; ++b) pull[b] = 0;
    for (size_t a = 0; a < n; ++a) {
      for (size_t b = 0; b < n; ++b) pull[b] += s[a] * slope[a] * c[a * n + b];
    }
    const double inverse = 1 / diagonal[i];
    const double along = pull[i] * inverse;
    for (size_t b = 0; b < n; ++b) pull[b] -= along * own[b];
    if constexpr (Backward) {
      const double* __restrict weight = weights->pull.row(i).data();
      double* __restrict back = gradient->covariance.values.data();
      double on_along = 0;
      for (size_t b = 0; b < n; ++b) on_along -= weight[b] * own[b];
      for (size_t b = 0; b < n; ++b) {
        on_sum[b] = weight[b] + (b == i ? on_along * inverse : 0);
        back[i * n + b] -= weight[b] * along;
      }
      double on_own_length = -on_along * along * inverse;
      for (size_t a = 0; a < n; ++a) {
        double on_term = 0;
        for (size_t b = 0; b < n; ++b) on_term += on_sum[b] * c[a * n + b];
        for (size_t b = 0; b < n; ++b) back[a * n + b] += s[a] * slope[a] * on_sum[b];
        gradient->signs[a] += on_term * slope[a];
        const double on_determinant = -pi * pi / 8 * on_term * s[a] * slope[a] * slope[a] * slope[a];
        on_own_length += on_determinant * diagonal[a];
        back[a * (n + 1)] += on_determinant * diagonal[i];
        back[i * n + a] -= 2 * on_determinant * own[a];
      }
      back[i * (n + 1)] += on_own_length;
    }
  }
}

// The same for four fields, where a row is one vector.
template <bool Backward>
SGDCAST_INLINE void pulls_of_four(size_t students, const Fields& at, Averages& values, const Averages* weights,
                                  Fields* gradient) {
  const double* c = at.covariance.values.data();
  const Quad r0{c[0], c[1], c[2], c[3]};
  const Quad r1{c[4], c[5], c[6], c[7]};
  const Quad r2{c[8], c[9], c[10], c[11]};
  const Quad r3{c[12], c[13], c[14], c[15]};
  const auto times = [&](Quad v)
                         __attribute__((always_inline)) { return (v[0] * r0 + v[1] * r1) + (v[2] * r2 + v[3] * r3); };
  const Quad s{at.signs[0], at.signs[1], at.signs[2], at.signs[3]};
  const Quad diagonal = 1 + Quad{c[0], c[5], c[10], c[15]};
  Quad on_diagonal{};
  for (size_t i = 0; i < students; ++i) {
    const Quad own = i == 0 ? r0 : i == 1 ? r1 : r2;
    const double length = 1 + c[5 * i];
    const double inverse = 1 / length;
    const Quad slope = 2 / pi / root(length * diagonal - own * own);
    const Quad terms = s * slope;
    const double along = lane_sum(terms * own) * inverse;
    store(values.pull.row(i).data(), times(terms) - along * own);
    if constexpr (Backward) {
      const double* given = weights->pull.row(i).data();
      const Quad weight{given[0], given[1], given[2], given[3]};
      const Quad unit = Quad{0, 1, 2, 3} == static_cast<double>(i) ? Quad{1, 1, 1, 1} : Quad{};
      const double on_along = -lane_sum(weight * own) * inverse;
      const Quad on_sum = weight + on_along * unit;
      const Quad on_signs = times(on_sum) * slope;
      const Quad on_determinant = -pi * pi / 8 * on_signs * terms * slope;
      double* back = gradient->covariance.values.data();
      for (size_t a = 0; a < 4; ++a) add_to(back + 4 * a, terms[a] * on_sum);
      add_to(back + 4 * i, -(along * weight + 2 * on_determinant * own));
      add_to(gradient->signs.data(), on_signs);
      on_diagonal += on_determinant * length + (lane_sum(on_determinant * diagonal) - on_along * along) * unit;
    }
  }
  for (size_t a = 0; Backward && a < 4; ++a) gradient->covariance(a, a) += on_diagonal[a];
}

// Backward, with G the derivative by C':  dC' = P dC P' for P = 1 - A (e_i, e_k)', so the derivative by C is P' G P.
template <size_t Fixed, bool Backward>
SGDCAST_INLINE void scatters(Workspace& work, const Fields& at, Averages& values, const Averages* weights,
                             Fields* gradient) {
  const size_t n = Fixed > 0 ? Fixed : work.fields;
  const double* __restrict c = at.covariance.values.data();
  const double* __restrict s = at.signs.data();
  // On the stack, where the compiler can keep it in registers.
  alignas(32) std::array<double, 4 * Fixed * (9 + Fixed)> local;
  auto* __restrict ci = static_cast<Quad*>(Fixed > 0 ? static_cast<void*>(local.data()) : work.quads.data());
  Quad* ck = ci + n;
  Quad* ai = ck + n;
  Quad* ak = ai + n;
  Quad* scales = ak + n;
  Quad* yi = scales + n;
  Quad* yk = yi + n;
  Quad* on_length = yk + n;
  Quad* on_sign = on_length + n;
  Quad* on_entry = on_sign + n;
#pragma GCC unroll 4
  for (size_t a = 0; a < (Backward ? n : 0); ++a) {
    on_sign[a] = Quad{};
#pragma GCC unroll 4
    for (size_t b = 0; b <= a; ++b) on_entry[a * n + b] = Quad{};
  }
  for (size_t first = 0; first < work.pair_count; first += 4) {
    const std::array<size_t, 2>* pair = &work.pairs[first];
    const auto gather = [&](auto entry) __attribute__((always_inline)) {
      return Quad{entry(pair[0]), entry(pair[1]), entry(pair[2]), entry(pair[3])};
    };
    const Quad ii = 1 + gather([&](const auto& p) { return c[p[0] * (n + 1)]; });
    const Quad kk = 1 + gather([&](const auto& p) { return c[p[1] * (n + 1)]; });
    const Quad ik = gather([&](const auto& p) { return c[p[0] * n + p[1]]; });
    const Quad inverse = 1 / (ii * kk - ik * ik);
    const Quad both_slopes = 2 / pi * root(inverse);
    const size_t used = std::min<size_t>(4, work.pair_count - first);
    Quad weight{};
    if constexpr (Backward) {
      weight = gather([&](const auto& p) { return weights->scatter(p[0], p[1]); });
      weight = Quad{0, 1, 2, 3} < static_cast<double>(used) ? weight : Quad{};
    }
    const Quad on_angles = 2 / pi * weight * both_slopes;
#pragma GCC unroll 4
    for (size_t a = 0; a < n; ++a) {
      ci[a] = gather([&](const auto& p) { return c[p[0] * n + a]; });
      ck[a] = gather([&](const auto& p) { return c[p[1] * n + a]; });
      ai[a] = (kk * ci[a] - ik * ck[a]) * inverse;
      ak[a] = (ii * ck[a] - ik * ci[a]) * inverse;
      scales[a] = 1 / root(1 + c[a * (n + 1)] - (ai[a] * ci[a] + ak[a] * ck[a]));
      if constexpr (Backward) yi[a] = yk[a] = on_length[a] = Quad{};
    }
    // No correlation exceeds the largest of a field with itself, which is one less its scale's square.
    Quad least = scales[0];
    for (size_t a = 1; a < n; ++a) least = scales[a] < least ? scales[a] : least;
    const bool are_small = std::min({least[0], least[1], least[2], least[3]}) > 0.7071;
    Quad angles{};
#pragma GCC unroll 4
    for (size_t a = 0; a < n; ++a) {
      const Quad own_i = ai[a];
      const Quad own_k = ak[a];
      const Quad own_scale = scales[a];
      const Quad on_row = s[a] * on_angles;
      Quad row{};
      Quad row_length{};
      Quad row_i{};
      Quad row_k{};
      // An entry below the diagonal counts twice, so the sums over a row are of halves.
      const auto add_entry = [&](size_t b, double sign) __attribute__((always_inline)) {
        const Quad both_scales = own_scale * scales[b];
        const Quad correlation = (c[a * n + b] - (own_i * ci[b] + own_k * ck[b])) * both_scales;
        const Quad angle = Fixed == 0  ? mostly_small_arcsine(correlation)
                           : are_small ? small_arcsine(correlation, correlation * correlation)
                                       : arcsine(correlation);
        row += sign * angle;
        if constexpr (Backward) {
          on_sign[b] += (b == a ? 0.5 : 1) * on_row * angle;
          const Quad half = Fixed > 0 ? sign * on_row / root(1 - correlation * correlation)
                                      : sign * on_row * mostly_small_slope(correlation);
          const Quad g = half * both_scales;
          on_entry[a * n + b] += g + g;
          row_length += half * correlation;
          on_length[b] -= half * correlation;
          row_i += g * ai[b];
          yi[b] += g * own_i;
          row_k += g * ak[b];
          yk[b] += g * own_k;
        }
      };
      for (size_t b = 0; b < a; ++b) add_entry(b, s[b]);
      add_entry(a, s[a] / 2);
      angles += 2 * s[a] * row;
      if constexpr (Backward) {
        on_sign[a] += on_angles * row;
        on_length[a] -= row_length;
        yi[a] += row_i;
        yk[a] += row_k;
      }
    }
    const Quad scatter = both_slopes * (work.noise_variance + 2 / pi * angles);
    for (size_t lane = 0; lane < used; ++lane) values.scatter(pair[lane][0], pair[lane][1]) = scatter[lane];
    if constexpr (Backward) {
      double* __restrict back = gradient->covariance.values.data();
      const Quad on_determinant = -0.5 * weight * scatter * inverse;
      Quad on_ii = on_determinant * kk;
      Quad on_kk = on_determinant * ii;
      Quad on_ik = -2 * on_determinant * ik;
      for (size_t a = 0; a < n; ++a) {
        const Quad g = on_length[a] * scales[a] * scales[a];
        on_entry[a * (n + 1)] += g;
        yi[a] += g * ai[a];
        yk[a] += g * ak[a];
        on_ii += ai[a] * yi[a];
        on_kk += ak[a] * yk[a];
        on_ik += 2 * ai[a] * yk[a];
      }
      for (size_t lane = 0; lane < used; ++lane) {
        const auto [i, k] = pair[lane];
        for (size_t a = 0; a < n; ++a) back[i * n + a] -= 2 * yi[a][lane];
        for (size_t a = 0; a < n; ++a) back[k * n + a] -= 2 * yk[a][lane];
        back[i * (n + 1)] += on_ii[lane];
        back[k * (n + 1)] += on_kk[lane];
        back[i * n + k] += on_ik[lane];
      }
    }
  }
  for (size_t a = 0; Backward && a < n; ++a) {
    gradient->signs[a] += 2 * lane_sum(on_sign[a]);
    for (size_t b = 0; b <= a; ++b) gradient->covariance(a, b) += lane_sum(on_entry[a * n + b]);
  }
}

template <bool Backward>
SGDCAST_INLINE void both(Workspace& work, const Fields& at, Averages& values, const Averages* weights,
                         Fields* gradient) {
  if (work.fields == 4) {
    pulls_of_four<Backward>(work.students, at, values, weights, gradient);
    scatters<4, Backward>(work, at, values, weights, gradient);
  } else {
    pulls<Backward>(work, at, values, weights, gradient);
    scatters<0, Backward>(work, at, values, weights, gradient);
  }
}

SGDCAST_KERNEL void average(Workspace& work, const Fields& at, Averages& values, const Averages* weights,
                            Fields* gradient) {
  weights == nullptr ? both<false>(work, at, values, weights, gradient)
                     : both<true>(work, at, values, weights, gradient);
}

class ErfAveraging final : public Averaging {
 public:
  ErfAveraging(size_t students, size_t fields, double noise_variance)
      : work_{.students = students,
              .fields = fields,
              .noise_variance = noise_variance,
              .rows = Vector(3 * fields),
              .quads = std::vector<AlignedQuad>(fields * (9 + fields))} {
    for (size_t i = 0; i < students; ++i) {
      for (size_t k = i; k < students; ++k) work_.pairs.push_back({i, k});
    }
    work_.pair_count = work_.pairs.size();
    work_.pairs.resize(work_.pair_count + 3, {students - 1, students - 1});
  }

  void evaluate(const Fields& at, Averages& values, const Averages* weights, Fields* gradient) override {
    average(work_, at, values, weights, gradient);
  }

 private:
  Workspace work_;
};

}  // namespace

std::unique_ptr<Averaging> erf_averaging(size_t students, size_t fields, double noise_variance) {
  return std::make_unique<ErfAveraging>(students, fields, noise_variance);
}

}  // namespace sgdcast
