#pragma once

#include "committee/arcsine.hpp"
#include "committee/averages.hpp"

// The scatter of erf units. With C' the covariance tilted by g'(z_i) g'(z_k):
//
//     scatter(i, k) = (2/pi) sqrt(det W) (noise + (2/pi) sum_ab s_a s_b asin(C'_ab / sqrt((1 + C'_aa)(1 + C'_bb))))
//     C' = C - A (C_i, C_k)',   A = (C_i, C_k) W,   W = (1 + the covariance of z_i and z_k)^-1
//
// Backward, with G the derivative by C':  dC' = P dC P' for P = 1 - A (e_i, e_k)', so the derivative by C is P' G P.
namespace sgdcast {

/// Four pairs (i, k) of students, which share each vector instruction. Lanes past `used` repeat the last.
struct FourPairs {
  std::array<size_t, 4> first, second;
  size_t used;
};

/// All pairs i <= k.
std::vector<FourPairs> pairs_of(size_t students);

/// Outside a kernel, Quad itself has the alignment of the baseline instruction set.
struct alignas(32) AlignedQuad {
  Quad lanes;
};

SGDCAST_INLINE Quad larger(Quad a, Quad b) { return a > b ? a : b; }
SGDCAST_INLINE double lane_max(Quad x) {
  x = larger(x, Quad{x[2], x[3], x[0], x[1]});
  return larger(x, Quad{x[1], x[0], x[3], x[2]})[0];
}

/// A field a under four tilts.
struct alignas(32) TiltedField {
  Quad ci, ck, ai, ak;  ///< Its rows of (C_i, C_k) and of A.
  Quad scale;           ///< 1 / sqrt(1 + C'_aa)
  Quad yi, yk;          ///< Its row of G A.
  Quad length;          ///< The sum over b of G_ab C_ab.
};

/// The steps that come before and after the arcsines, for the first n fields. G leaves out the part through the scales
/// until `pull_back`.
class Tilt {
 public:
  SGDCAST_INLINE Tilt(const double* covariance, size_t stride, size_t n, const FourPairs& pairs, TiltedField* fields)
      : c_(covariance), stride_(stride), n_(n), pairs_(pairs), fields_(fields) {
    const auto& [i, k, used] = pairs;
    ii_ = 1 + gather(c_, stride_, i, i);
    kk_ = 1 + gather(c_, stride_, k, k);
    ik_ = gather(c_, stride_, i, k);
    inverse_ = 1 / (ii_ * kk_ - ik_ * ik_);
    both_slopes_ = 2 / pi * root(inverse_);
#pragma GCC unroll 4
    for (size_t a = 0; a < n; ++a) {
      TiltedField& field = fields[a];
      field.ci = gather(c_ + a, stride_, i, {});
      field.ck = gather(c_ + a, stride_, k, {});
      field.ai = (kk_ * field.ci - ik_ * field.ck) * inverse_;
      field.ak = (ii_ * field.ck - ik_ * field.ci) * inverse_;
      field.scale = 1 / root(1 + c_[a * (stride_ + 1)] - (field.ai * field.ci + field.ak * field.ck));
    }
  }

  /// The arguments of the arcsines, for the lower triangle row by row.
  SGDCAST_INLINE void correlate(AlignedQuad* __restrict correlations) const {
#pragma GCC unroll 4
    for (size_t a = 0; a < n_; ++a) {
      const Quad ai = fields_[a].ai;
      const Quad ak = fields_[a].ak;
      const Quad scale = fields_[a].scale;
#pragma GCC unroll 4
      for (size_t b = 0; b <= a; ++b) {
        const TiltedField& other = fields_[b];
        (correlations++)->lanes = (c_[a * stride_ + b] - (ai * other.ci + ak * other.ck)) * (scale * other.scale);
      }
    }
  }

  /// From the sum of the signed arcsines over that triangle, with its diagonal halved.
  SGDCAST_INLINE void store_scatter(Quad angles, double noise_variance, Matrix& scatter) {
    scatter_ = both_slopes_ * (noise_variance + 4 / pi * angles);
    for (size_t lane = 0; lane < 4; ++lane) scatter(pairs_.first[lane], pairs_.second[lane]) = scatter_[lane];
  }

  /// From the weights on the scatter, that on the sum of the arcsines.
  SGDCAST_INLINE Quad weigh(const Matrix& weights) {
    const Quad all = gather(weights.values.data(), weights.columns, pairs_.first, pairs_.second);
    weight_ = Quad{0, 1, 2, 3} < static_cast<double>(pairs_.used) ? all : Quad{};
    return on_angles_ = 2 / pi * weight_ * both_slopes_;
  }

  /// `slopes` has s_a s_b times the arcsine's slope, for the lower triangle row by row. Adds G to `on_entries`, which
  /// is laid out alike, and the rest of the derivative to `back`, which is laid out as the covariance.
  SGDCAST_INLINE void pull_back(const AlignedQuad* __restrict slopes, AlignedQuad* __restrict on_entries,
                                double* __restrict back) const {
    TiltedField* __restrict fields = fields_;
#pragma GCC unroll 4
    for (size_t a = 0; a < n_; ++a) {
      const size_t row = a * (a + 1) / 2;
      const Quad ai = fields[a].ai;
      const Quad ak = fields[a].ak;
      const Quad on_row = on_angles_ * fields[a].scale;
      const Quad own = 2 * slopes[row + a].lanes * (on_row * fields[a].scale);
      on_entries[row + a].lanes += own;
      Quad yi = own * ai;
      Quad yk = own * ak;
      Quad length = own * c_[a * (stride_ + 1)];
#pragma GCC unroll 4
      for (size_t b = 0; b < a; ++b) {
        TiltedField& other = fields[b];
        const Quad g = slopes[row + b].lanes * (on_row * other.scale);
        const Quad along = g * c_[a * stride_ + b];
        on_entries[row + b].lanes += g;
        yi += g * other.ai;
        yk += g * other.ak;
        length += along;
        other.yi += g * ai;
        other.yk += g * ak;
        other.length += along;
      }
      fields[a].yi = yi;
      fields[a].yk = yk;
      fields[a].length = length;
    }
    const Quad on_determinant = -0.5 * weight_ * scatter_ * inverse_;
    Quad on_ii = on_determinant * kk_;
    Quad on_kk = on_determinant * ii_;
    Quad on_ik = -2 * on_determinant * ik_;
#pragma GCC unroll 4
    for (size_t a = 0; a < n_; ++a) {
      TiltedField& field = fields[a];
      const Quad g = (field.ci * field.yi + field.ck * field.yk - field.length) * (field.scale * field.scale);
      on_entries[a * (a + 3) / 2].lanes += g;
      field.yi += g * field.ai;
      field.yk += g * field.ak;
      on_ii += field.ai * field.yi;
      on_kk += field.ak * field.yk;
      on_ik += 2 * field.ai * field.yk;
    }
#pragma GCC unroll 4
    for (size_t lane = 0; lane < 4; ++lane) {
      if (lane == pairs_.used) break;
      const size_t i = pairs_.first[lane];
      const size_t k = pairs_.second[lane];
      for (size_t a = 0; a < n_; ++a) back[i * stride_ + a] -= 2 * fields[a].yi[lane];
      for (size_t a = 0; a < n_; ++a) back[k * stride_ + a] -= 2 * fields[a].yk[lane];
      back[i * (stride_ + 1)] += on_ii[lane];
      back[k * (stride_ + 1)] += on_kk[lane];
      back[i * stride_ + k] += on_ik[lane];
    }
  }

 private:
  SGDCAST_INLINE static Quad gather(const double* first, size_t stride, const std::array<size_t, 4>& rows,
                                    const std::array<size_t, 4>& columns) {
    return Quad{first[rows[0] * stride + columns[0]], first[rows[1] * stride + columns[1]],
                first[rows[2] * stride + columns[2]], first[rows[3] * stride + columns[3]]};
  }

  const double* c_;
  size_t stride_, n_;
  const FourPairs& pairs_;
  TiltedField* fields_;
  Quad ii_, kk_, ik_, inverse_, both_slopes_;
  Quad scatter_{}, weight_{}, on_angles_{};
};

}  // namespace sgdcast
