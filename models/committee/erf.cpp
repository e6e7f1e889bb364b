// With J(i, a) = (2/pi) / sqrt((1 + C_ii)(1 + C_aa) - C_ia^2):
//
//     pull(i, b) = sum_a s_a J(i, a) (C_ba - C_ib C_ia / (1 + C_ii))
//
// The scatter takes an arcsine for each pair of students and each pair of fields. Most correlations in a large
// committee are small, so the pairs of fields are sorted by size, and each group takes the shortest series that serves.
#include <utility>

#include "committee/tilt.hpp"
#include "control/sharing.hpp"

namespace sgdcast {
namespace {

constexpr size_t least_part = 7;  // In FourPairs. A part must outweigh the summing of its gradient.
constexpr double leeway = 0.8;    // For what tilting adds to the square of a correlation.
constexpr std::array bounds{Within16th::largest_square, Within8th::largest_square, WithinQuarter::largest_square,
                            WithinHalf::largest_square};

// Two fields.
struct Entry {
  size_t place;  ///< In the lower triangle.
  double signs;  ///< s_a s_b, halved on the diagonal.
};

// Some pairs of students, with all that their scatter writes.
struct Part {
  std::vector<FourPairs> pairs;
  std::vector<TiltedField> fields;
  std::vector<AlignedQuad> correlations, slopes, on_entries, on_signs;  ///< By the entries' places.
  Fields gradient;
};

class ErfAveraging final : public Averaging {
 public:
  ErfAveraging(size_t students, size_t sounding, size_t fields, double noise_variance)
      : sounding_(sounding),
        noise_variance_(noise_variance),
        lengths_(fields),
        slopes_(students, fields),
        terms_(slopes_),
        on_sums_(slopes_),
        on_terms_(slopes_),
        along_(students) {
    const std::vector<FourPairs> all = pairs_of(students);
    const std::vector<AlignedQuad> triangle(sounding * (sounding + 1) / 2);
    entries_.fill(std::vector<Entry>(triangle.size()));
    parts_.assign(std::max<size_t>(all.size() / least_part, 1),
                  {{}, std::vector<TiltedField>(sounding), triangle, triangle, triangle, triangle, Fields(fields)});
    for (size_t k = 0; k < all.size(); ++k) parts_[k * parts_.size() / all.size()].pairs.push_back(all[k]);
  }

  void evaluate(const Fields& at, Averages& values, const Averages* weights, Fields* gradient) override {
    for (size_t a = 0; a < lengths_.size(); ++a) lengths_[a] = 1 + at.covariance(a, a);
    sort_entries(at);
    if (parts_.size() == 1) {
      scatters(parts_[0], at, values, weights, gradient);
      return pulls(at, values, weights, gradient);
    }
    Sharing::run(parts_.size() + 1, [&](size_t k) {
      if (k == parts_.size()) return pulls(at, values, weights, gradient);
      if (weights != nullptr) parts_[k].gradient.clear();
      scatters(parts_[k], at, values, weights, &parts_[k].gradient);
    });
    for (size_t k = 0; weights != nullptr && k < parts_.size(); ++k) gradient->add(parts_[k].gradient);
  }

 private:
  SGDCAST_KERNEL void pulls(const Fields& at, Averages& values, const Averages* weights, Fields* gradient) {
    const size_t n = lengths_.size();
    const size_t students = along_.size();
    const double* c = at.covariance.values.data();
    const double* __restrict s = at.signs.data();
    const double* __restrict lengths = lengths_.data();
    for (size_t i = 0; i < students; ++i) {
      double* __restrict slope = &slopes_(i, 0);
      double* __restrict term = &terms_(i, 0);
      for (size_t a = 0; a < n; ++a) {
        slope[a] = 2 / pi / std::sqrt(lengths[i] * lengths[a] - square(c[i * n + a]));
        term[a] = s[a] * slope[a];
      }
    }
    std::ranges::fill(values.pull.values, 0);
    multiply_add(students, sounding_, n, {terms_.values.data(), n, 1}, c, n, values.pull.values.data(), n);
    for (size_t i = 0; i < students; ++i) {
      double* __restrict pull = &values.pull(i, 0);
      const double along = along_[i] = pull[i] / lengths[i];
      for (size_t b = 0; b < n; ++b) pull[b] -= along * c[i * n + b];
    }
    if (weights == nullptr) return;

    double* back = gradient->covariance.values.data();
    on_sums_.values = weights->pull.values;
    for (size_t i = 0; i < students; ++i) {
      const double on_along = -dot(weights->pull.row(i), at.covariance.row(i)) / lengths[i];
      on_sums_(i, i) += on_along;
      back[i * (n + 1)] -= on_along * along_[i];
    }
    std::ranges::fill(on_terms_.values, 0);
    multiply_add(students, n, n, {on_sums_.values.data(), n, 1}, c, n, on_terms_.values.data(), n);
    multiply_add(sounding_, students, n, {terms_.values.data(), 1, n}, on_sums_.values.data(), n, back, n);
    for (size_t i = 0; i < students; ++i) {
      const double* __restrict weight = weights->pull.row(i).data();
      const double* __restrict slope = &slopes_(i, 0);
      const double* __restrict term = &terms_(i, 0);
      double* __restrict on_determinant = &on_terms_(i, 0);
      double* __restrict on_signs = gradient->signs.data();
      double* __restrict row = back + i * n;
      const double along = along_[i];
      for (size_t a = 0; a < n; ++a) {
        const double on_sign = on_determinant[a] * slope[a];
        on_signs[a] += on_sign;
        on_determinant[a] = -pi * pi / 8 * on_sign * term[a] * slope[a];
        row[a] -= along * weight[a] + 2 * on_determinant[a] * c[i * n + a];
      }
      row[i] += dot(on_terms_.row(i), lengths_);
    }
    for (size_t i = 0; i < students; ++i) {
      for (size_t a = 0; a < sounding_; ++a) back[a * (n + 1)] += on_terms_(i, a) * lengths[i];
    }
  }

  // By their own correlations, which tilting changes little. Only the speed depends on that.
  SGDCAST_KERNEL void sort_entries(const Fields& at) {
    std::array<size_t, bounds.size() + 1> counts{};
    for (size_t a = 0, place = 0; a < sounding_; ++a) {
      for (size_t b = 0; b <= a; ++b, ++place) {
        const double squared = square(at.covariance(a, b));
        const double room = leeway * lengths_[a] * lengths_[b];
        size_t size = 0;
        while (size < bounds.size() && squared > bounds[size] * room) ++size;
        entries_[size][counts[size]++] = {place, (a == b ? 0.5 : 1) * at.signs[a] * at.signs[b]};
      }
    }
    counts_ = counts;
  }

  // The sum of the signed arcsines over the lower triangle.
  template <bool Backward>
  SGDCAST_INLINE Quad angles(Part& part, Quad on_angles) const {
    const AlignedQuad* __restrict correlations = part.correlations.data();
    AlignedQuad* __restrict slopes = part.slopes.data();
    AlignedQuad* __restrict on_signs = part.on_signs.data();
    Quad total{};
    for (size_t size = 0; size < counts_.size(); ++size) {
      const std::span entries(entries_[size].data(), counts_[size]);
      if (entries.empty()) continue;
      Quad most{};
#pragma GCC unroll 2
      for (const Entry& entry : entries) {
        const Quad x = correlations[entry.place].lanes;
        most = larger(most, x * x);
      }
      const auto add = [&]<class Series>(Series) __attribute__((always_inline)) {
        Quad sum{};
#pragma GCC unroll 2
        for (const auto [place, signs] : entries) {
          const Quad x = correlations[place].lanes;
          const Quad angle = Series::angle(x, x * x);
          sum += signs * angle;
          if constexpr (Backward) {
            on_signs[place].lanes += on_angles * angle;
            slopes[place].lanes = signs * Series::slope(x * x);
          }
        }
        return sum;
      };
      const double largest = lane_max(most);
      total += largest <= bounds[0]   ? add(Within16th())
               : largest <= bounds[1] ? add(Within8th())
               : largest <= bounds[2] ? add(WithinQuarter())
               : largest <= bounds[3] ? add(WithinHalf())
                                      : add(Arcsine());
    }
    return total;
  }

  SGDCAST_KERNEL void scatters(Part& part, const Fields& at, Averages& values, const Averages* weights,
                               Fields* gradient) const {
    for (const FourPairs& pairs : part.pairs) {
      Tilt tilt(at.covariance.values.data(), at.covariance.columns, sounding_, pairs, part.fields.data());
      tilt.correlate(part.correlations.data());
      if (weights == nullptr) {
        tilt.store_scatter(angles<false>(part, Quad{}), noise_variance_, values.scatter);
      } else {
        tilt.store_scatter(angles<true>(part, tilt.weigh(weights->scatter)), noise_variance_, values.scatter);
        tilt.pull_back(part.slopes.data(), part.on_entries.data(), gradient->covariance.values.data());
      }
    }
    for (size_t a = 0, place = 0; weights != nullptr && a < sounding_; ++a) {
      double on_own_sign = 0;
      for (size_t b = 0; b <= a; ++b, ++place) {
        const double copies = a == b ? 1 : 2;
        const double on_signs = copies * lane_sum(std::exchange(part.on_signs[place].lanes, Quad{}));
        gradient->covariance(a, b) += copies * lane_sum(std::exchange(part.on_entries[place].lanes, Quad{}));
        gradient->signs[b] += on_signs * at.signs[a];
        on_own_sign += on_signs * at.signs[b];
      }
      gradient->signs[a] += on_own_sign;
    }
  }

  size_t sounding_;  ///< The fields that add to the output.
  double noise_variance_;
  Vector lengths_;                              ///< 1 + C_aa
  Matrix slopes_, terms_, on_sums_, on_terms_;  ///< (student, field): J, s J, and the derivatives by s J C and by s J.
  Vector along_;                                ///< How much of its own covariances each student's pull loses.
  std::array<std::vector<Entry>, bounds.size() + 1> entries_;  ///< For each bound, and past the last.
  std::array<size_t, bounds.size() + 1> counts_{};
  std::vector<Part> parts_;
};

}  // namespace

std::vector<FourPairs> pairs_of(size_t students) {
  std::vector<FourPairs> all;
  for (size_t i = 0; i < students; ++i) {
    for (size_t k = i; k < students; ++k) {
      if (all.empty() || all.back().used == 4) all.push_back({});
      FourPairs& last = all.back();
      std::fill(last.first.begin() + last.used, last.first.end(), i);
      std::fill(last.second.begin() + last.used++, last.second.end(), k);
    }
  }
  return all;
}

std::unique_ptr<Averaging> erf_averaging(size_t students, size_t sounding, size_t fields, double noise_variance) {
  if (fields == 4 && sounding == 4) return four_field_averaging(students, noise_variance);
  return std::make_unique<ErfAveraging>(students, sounding, fields, noise_variance);
}

}  // namespace sgdcast
