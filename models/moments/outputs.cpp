#include "moments/outputs.hpp"

#include "core/law.hpp"
#include "core/vector_math.hpp"

namespace sgdcast {
namespace {

// The points that stand for one row's outputs.
class Nodes {
 public:
  explicit Nodes(size_t outputs)
      : k_(outputs),
        rule_(k_ == 1 ? Law::normal(0, 1).gauss_rule(12) : Quadrature{{}, Vector(2 * k_, 0.5 / k_)}),
        points_(rule_.weights.size(), k_),
        square_(k_, k_) {}

  View weights() const { return rule_.weights; }
  const Matrix& factor() const { return factor_; }

  /// (point, output)
  Matrix& of(const OutputLaw& law, size_t row) {
    const View mean = law.mean.row(row);
    if (k_ == 1) {
      const double deviation = std::sqrt(std::max(0.0, law.covariance(row, 0)));
      for (size_t p = 0; p < points_.rows; ++p) points_(p, 0) = mean[0] + deviation * rule_.nodes[p];
      return points_;
    }
    std::ranges::copy(law.covariance.row(row), square_.values.begin());
    factor_ = cholesky(square_);
    for (size_t p = 0; p < points_.rows; ++p) {
      for (size_t c = 0; c < k_; ++c) points_(p, c) = mean[c] + (p < k_ ? 1 : -1) * std::sqrt(k_) * factor_(c, p % k_);
    }
    return points_;
  }

 private:
  size_t k_;
  Quadrature rule_;
  Matrix points_, square_, factor_;
};

SGDCAST_KERNEL void to_chances(Matrix& points) {
  if (points.columns == 1) {
    for (double& z : points.values) z = vector_sigmoid(z);
    return;
  }
  for (size_t p = 0; p < points.rows; ++p) {
    const double highest = std::ranges::max(points.row(p));
    for (double& z : points.row(p)) z -= highest;
  }
  for (double& z : points.values) z = vector_exp(z);
  for (size_t p = 0; p < points.rows; ++p) scale(points.row(p), 1 / sum(points.row(p)));
}

double cross_entropy(View z, View target) {
  const double highest = std::max(std::ranges::max(z), z.size() == 1 ? 0 : -inf);
  double total = z.size() == 1 ? std::exp(-highest) : 0;
  for (const double each : z) total += std::exp(each - highest);
  return highest + std::log(total) - dot(z, target);
}

}  // namespace

OutputLaw output_law(const Matrix& inputs, size_t outputs, View mean, const Matrix& covariance) {
  const size_t n = inputs.columns;
  OutputLaw law{Matrix(inputs.rows, outputs), Matrix(inputs.rows, outputs * outputs)};
  Matrix half(inputs.rows, n);
  for (size_t c = 0; c < outputs; ++c) {
    for (size_t r = 0; r < inputs.rows; ++r) law.mean(r, c) = dot(inputs.row(r), mean.subspan(c * n, n));
    for (size_t d = c; d < outputs; ++d) {
      std::ranges::fill(half.values, 0);
      multiply_add(inputs.rows, n, n, {inputs.values.data(), n, 1}, &covariance.row(c * n)[d * n], covariance.columns,
                   half.values.data(), n);
      for (size_t r = 0; r < inputs.rows; ++r)
        law.covariance(r, c * outputs + d) = law.covariance(r, d * outputs + c) = dot(half.row(r), inputs.row(r));
    }
  }
  return law;
}

Matrix lifted(const Matrix& inputs, const Matrix& each) {
  const size_t n = inputs.columns;
  const auto outputs = static_cast<size_t>(std::lround(std::sqrt(each.columns)));
  Matrix all(outputs * n, outputs * n);
  Matrix weighted(inputs.rows, n);
  for (size_t c = 0; c < outputs; ++c) {
    for (size_t d = c; d < outputs; ++d) {
      for (size_t r = 0; r < inputs.rows; ++r) {
        const double share = each(r, c * outputs + d) / inputs.rows;
        for (size_t j = 0; j < n; ++j) weighted(r, j) = share * inputs(r, j);
      }
      multiply_add(n, inputs.rows, n, {inputs.values.data(), 1, n}, weighted.values.data(), n, &all(c * n, d * n),
                   all.columns);
    }
  }
  for (size_t i = 0; i < all.rows; ++i) {
    for (size_t j = 0; j < i; ++j) all(i, j) = all(j, i);
  }
  return all;
}

Residuals mean_residuals(const OutputLaw& law, const Matrix& targets, bool is_logistic) {
  const size_t k = targets.columns;
  Residuals all{law.mean, Matrix(targets.rows, k * k, 1), law.covariance};
  Nodes nodes(k);
  for (size_t r = 0; r < targets.rows; ++r) {
    const Span mean = all.mean.row(r);
    const Span second = all.second.row(r);
    if (is_logistic) {
      Matrix& chances = nodes.of(law, r);
      to_chances(chances);
      std::ranges::fill(mean, 0);
      std::ranges::fill(second, 0);
      for (size_t p = 0; p < chances.rows; ++p) {
        for (size_t c = 0; c < k; ++c) mean[c] += nodes.weights()[p] * chances(p, c);
      }
      for (size_t p = 0; p < chances.rows; ++p) {
        for (size_t c = 0; c < k; ++c) {
          const double gap = nodes.weights()[p] * (chances(p, c) - mean[c]);
          for (size_t d = 0; d < k; ++d) second[c * k + d] += gap * (chances(p, d) - mean[d]);
        }
      }
      for (size_t e = 0; e < k * k; ++e)
        all.slope(r, e) = mean[e / k] * ((e / k == e % k ? 1 : 0) - mean[e % k]) - second[e];
    }
    for (size_t c = 0; c < k; ++c) mean[c] -= targets(r, c);
    for (size_t e = 0; e < k * k; ++e) second[e] += mean[e / k] * mean[e % k];
  }
  return all;
}

std::array<double, 2> mean_scores(const OutputLaw& law, const Matrix& targets) {
  constexpr size_t pairs = 32;
  const size_t k = targets.columns;
  Nodes nodes(k);
  Random random(0, 0);
  Matrix normals(pairs, k);
  Vector z(k);
  double loss = 0;
  double accuracy = 0;
  for (size_t r = 0; r < targets.rows; ++r) {
    const View target = targets.row(r);
    const Matrix& points = nodes.of(law, r);
    for (size_t p = 0; p < points.rows; ++p) loss += nodes.weights()[p] * cross_entropy(points.row(p), target);
    if (k == 1) {
      const double variance = law.covariance(r, 0);
      const double later = variance > 0         ? std::erfc(-law.mean(r, 0) / std::sqrt(2 * variance)) / 2
                           : law.mean(r, 0) > 0 ? 1
                                                : 0;
      accuracy += target[0] == 1 ? later : 1 - later;
      continue;
    }
    random.fill_normal(normals.values);
    const Matrix offsets = multiply(normals, transpose(nodes.factor()));
    for (size_t p = 0; p < 2 * pairs; ++p) {
      for (size_t c = 0; c < k; ++c) z[c] = law.mean(r, c) + (p < pairs ? 1 : -1) * offsets(p % pairs, c);
      accuracy += target[std::ranges::max_element(z) - z.begin()] / (2 * pairs);
    }
  }
  return {loss / targets.rows, accuracy / targets.rows};
}

}  // namespace sgdcast
