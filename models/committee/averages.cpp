#include "committee/averages.hpp"

#include "committee/relu.hpp"

namespace sgdcast {
namespace {

class LinearAveraging final : public Averaging {
 public:
  explicit LinearAveraging(double noise_variance) : noise_variance_(noise_variance) {}

  void evaluate(const Fields& at, Averages& values, const Averages* weights, Fields* gradient) override {
    const Vector residual = multiply(at.covariance, at.signs);  // <z_b e>
    for (size_t i = 0; i < values.pull.rows; ++i) std::ranges::copy(residual, values.pull.row(i).begin());
    std::ranges::fill(values.scatter.values, dot(residual, at.signs) + noise_variance_);
    if (weights == nullptr) return;
    const double on_scatter = sum(weights->scatter.values);
    Vector on_residual = multiply_transposed(weights->pull, Vector(values.pull.rows, 1));
    add_scaled(on_residual, on_scatter, at.signs);
    for (size_t b = 0; b < residual.size(); ++b) add_scaled(gradient->covariance.row(b), on_residual[b], at.signs);
    add_scaled(gradient->signs, 1, multiply(at.covariance, on_residual));
    add_scaled(gradient->signs, on_scatter, residual);
  }

 private:
  double noise_variance_;
};

}  // namespace

std::unique_ptr<Averaging> make_averaging(const Committee& model, size_t silent) {
  if (model.activation == Activation::erf)
    return erf_averaging(model.students, model.fields(), model.fields() + silent, model.noise_variance);
  if (model.activation == Activation::relu)
    return relu_averaging(model.students, model.fields(), model.fields() + silent, model.noise_variance);
  return std::make_unique<LinearAveraging>(model.noise_variance);
}

double output_product(Activation activation, const Fields& at, size_t a, size_t b, Fields* gradient, double weight) {
  const Matrix& c = at.covariance;
  double value = c(a, b);
  std::array<double, 3> slopes{1, 0, 0};  // By c(a, b), c(a, a) and c(b, b).
  if (activation == Activation::erf) {
    const double norms = (1 + c(a, a)) * (1 + c(b, b));
    value = 2 / pi * std::asin(c(a, b) / std::sqrt(norms));
    const double slope = 2 / pi / std::sqrt(norms - square(c(a, b)));
    slopes = {slope, -slope * c(a, b) / (2 + 2 * c(a, a)), -slope * c(a, b) / (2 + 2 * c(b, b))};
  } else if (activation == Activation::relu) {
    const double area = std::sqrt(std::max(0.0, c(a, a) * c(b, b) - square(c(a, b))));
    const double angle = std::atan2(area, -c(a, b));
    value = (area + c(a, b) * angle) / (2 * pi);
    slopes = {angle / (2 * pi), area / (4 * pi * c(a, a) + 1e-300), area / (4 * pi * c(b, b) + 1e-300)};
  }
  if (gradient != nullptr) {
    gradient->covariance(a, b) += weight * slopes[0];
    gradient->covariance(a, a) += weight * slopes[1];
    gradient->covariance(b, b) += weight * slopes[2];
  }
  return value;
}

void pack_gradient(const Committee& model, const Fields& gradient, Span by_state) {
  const Matrix& c = gradient.covariance;
  const size_t students = model.students;
  for (size_t i = 0, at = model.q_index(0, 0); i < students; ++i) {
    for (size_t n = 0; n < model.teachers(); ++n)
      by_state[model.r_index(i, n)] = c(i, students + n) + c(students + n, i);
    for (size_t k = i; k < students; ++k) by_state[at++] = i == k ? c(i, i) : c(i, k) + c(k, i);
    by_state[model.weight_index(i)] = -gradient.signs[i];
  }
}

}  // namespace sgdcast
