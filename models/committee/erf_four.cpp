// The averages of erf.cpp for four fields in all, where a row is one vector and every loop is unrolled.
#include "committee/tilt.hpp"

namespace sgdcast {
namespace {

constexpr size_t count = 4;
constexpr size_t entries = count * (count + 1) / 2;

template <bool Backward>
SGDCAST_INLINE void pulls(size_t students, const Fields& at, Averages& values, const Averages* weights,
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

template <bool Backward>
SGDCAST_INLINE void scatters(const FourPairs& pairs, double noise_variance, const Fields& at, Averages& values,
                             const Averages* weights, Fields* gradient) {
  std::array<TiltedField, count> fields;
  std::array<AlignedQuad, entries> correlations;
  std::array<AlignedQuad, entries> slopes;
  std::array<Quad, count> on_signs{};
  Tilt tilt(at.covariance.values.data(), count, count, pairs, fields.data());
  tilt.correlate(correlations.data());
  const auto angles = [&]<class Series>(Series) __attribute__((always_inline)) {
    Quad total{};
#pragma GCC unroll 4
    for (size_t a = 0; a < count; ++a) {
      Quad row{};
#pragma GCC unroll 4
      for (size_t b = 0; b <= a; ++b) {
        const size_t place = a * (a + 1) / 2 + b;
        const double sign = (a == b ? 0.5 : 1) * at.signs[b];
        const Quad x = correlations[place].lanes;
        const Quad angle = Series::angle(x, x * x);
        row = b == 0 ? sign * angle : row + sign * angle;
        if constexpr (Backward) {
          on_signs[b] += (a == b ? 0.5 : 1) * at.signs[a] * angle;
          slopes[place].lanes = at.signs[a] * sign * Series::slope(x * x);
        }
      }
      total += at.signs[a] * row;
      on_signs[a] += row;
    }
    return total;
  };
  // No correlation exceeds the largest of a field with itself.
  const Quad own = larger(larger(correlations[0].lanes, correlations[2].lanes),
                          larger(correlations[5].lanes, correlations[9].lanes));
  const bool are_small = square(lane_max(own)) <= WithinHalf::largest_square;
  tilt.store_scatter(are_small ? angles(WithinHalf()) : angles(Arcsine()), noise_variance, values.scatter);
  if constexpr (Backward) {
    const Quad on_angles = 2 * tilt.weigh(weights->scatter);
    std::array<AlignedQuad, entries> on_entries{};
    double* __restrict back = gradient->covariance.values.data();
    tilt.pull_back(slopes.data(), on_entries.data(), back);
#pragma GCC unroll 4
    for (size_t a = 0; a < count; ++a) {
      gradient->signs[a] += lane_sum(on_angles * on_signs[a]);
#pragma GCC unroll 4
      for (size_t b = 0; b <= a; ++b)
        back[a * count + b] += (a == b ? 1 : 2) * lane_sum(on_entries[a * (a + 1) / 2 + b].lanes);
    }
  }
}

class FourFields final : public Averaging {
 public:
  FourFields(size_t students, double noise_variance) : pairs_(pairs_of(students)), noise_variance_(noise_variance) {}

  void evaluate(const Fields& at, Averages& values, const Averages* weights, Fields* gradient) override {
    weights == nullptr ? forward(at, values) : backward(at, values, *weights, *gradient);
  }

 private:
  SGDCAST_KERNEL void forward(const Fields& at, Averages& values) const {
    for (const FourPairs& pairs : pairs_) scatters<false>(pairs, noise_variance_, at, values, nullptr, nullptr);
    pulls<false>(values.pull.rows, at, values, nullptr, nullptr);
  }

  SGDCAST_KERNEL void backward(const Fields& at, Averages& values, const Averages& weights, Fields& gradient) const {
    pulls<true>(values.pull.rows, at, values, &weights, &gradient);
    for (const FourPairs& pairs : pairs_) scatters<true>(pairs, noise_variance_, at, values, &weights, &gradient);
  }

  std::vector<FourPairs> pairs_;
  double noise_variance_;
};

}  // namespace

std::unique_ptr<Averaging> four_field_averaging(size_t students, double noise_variance) {
  return std::make_unique<FourFields>(students, noise_variance);
}

}  // namespace sgdcast
