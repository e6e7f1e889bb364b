#include "least_squares/least_squares.hpp"

#include <fmt/format.h>

#include "least_squares/data_noise.hpp"
#include "linear/linear_gradients.hpp"
#include "linear/linear_views.hpp"
#include "linear/spectrum_noise.hpp"

namespace sgdcast {
namespace {

void erase_row(Matrix& a, size_t row) {
  a.values.erase(a.values.begin() + row * a.columns, a.values.begin() + (row + 1) * a.columns);
  --a.rows;
}

Vector residuals(const Dataset& data, View weights) {
  Vector residual = multiply(data.inputs, weights);
  add_scaled(residual, -1, data.targets.values);
  return residual;
}

class RowGradients final : public LinearGradients {
 public:
  explicit RowGradients(const LeastSquares& model) : LinearGradients(model), data_(model.data()) {}

 private:
  void mean_gradient(View weights, Span out) override {
    std::ranges::copy(multiply_transposed(data_.inputs, residuals(data_, weights)), out.begin());
    scale(out, 1.0 / data_.inputs.rows);
  }

  void draw(Random& /*random*/, const size_t* rows) override {
    gather_rows(data_.inputs, rows, sample());
    gather_rows(data_.targets, rows, sample().last(Random::lanes));
  }

  const Dataset& data_;
};

}  // namespace

LeastSquares::LeastSquares(Dataset data, bool intercept, Dataset test)
    : data_(std::move(data)), test_(std::move(test)) {
  if (intercept) {
    add_intercept(data_);
    add_intercept(test_);
  }
  Eigensystem axes = principal_axes(data_.inputs);
  if (axes.values.empty()) throw InputError("model.data", "every feature is zero, so there is nothing to learn from");
  const Matrix rotated = multiply(data_.inputs, axes.vectors);
  Vector residual = data_.targets.values;
  Vector modes(axes.values.size());
  for (int pass = 0; pass < 2; ++pass) {  // The second pass removes what rounding left of the first.
    Vector correction = multiply_transposed(rotated, residual);
    for (size_t i = 0; i < modes.size(); ++i) correction[i] /= axes.values[i];
    add_scaled(modes, 1, correction);
    add_scaled(residual, -1, multiply(rotated, correction));
  }
  solution_ = multiply(axes.vectors, modes);
  least_loss_ = dot(residual, residual) / (2.0 * rows());
  samples_ = std::make_shared<Matrix>(with_column(rotated, residual));
  eigenvalues_ = std::move(axes.values);
  scale(eigenvalues_, 1.0 / rows());
  basis_ = std::move(axes.vectors);
}

std::unique_ptr<Gradients> LeastSquares::gradients() const { return std::make_unique<RowGradients>(*this); }

double LeastSquares::loss(View weights) const {
  const Vector residual = residuals(data_, weights);
  return dot(residual, residual) / (2.0 * rows());
}

SampledUpdate LeastSquares::sampled_update() const {
  const size_t n = dimension();
  Formula error = Formula::variable(2 * n);
  for (size_t i = 0; i < n; ++i) error = error - Formula::variable(n + i) * Formula::variable(i);
  SampledUpdate update{.rows = with_column(data_.inputs, data_.targets.values)};
  for (size_t i = 0; i < n; ++i) update.direction.push_back(error * Formula::variable(n + i));
  return update;
}

std::shared_ptr<const GradientNoise> LeastSquares::noise(Fidelity fidelity, double products) const {
  if (fidelity == Fidelity::gaussian) return spectrum_noise(eigenvalues_, 2 * least_loss_);
  return fidelity == Fidelity::exact ? data_noise(samples_, eigenvalues_, products)
                                     : diagonal_data_noise(*samples_, eigenvalues_);
}

double LeastSquares::noise_work(Fidelity fidelity, double products) const {
  if (fidelity == Fidelity::gaussian) return 0;
  return fidelity == Fidelity::exact ? data_noise_cost(rows(), eigenvalues_.size(), products)
                                     : (rows() + products) * 2 * square(eigenvalues_.size() + 10);
}

Curvature LeastSquares::curvature() const {
  Curvature curvature = LinearModel::curvature();
  for (size_t r = 0; r < rows(); ++r)
    curvature.largest_sample = std::max(curvature.largest_sample, dot(data_.inputs.row(r), data_.inputs.row(r)));
  return curvature;
}

Vector LeastSquares::optimum(const Start& start) const {
  Vector nearest = solution_;
  if (eigenvalues_.size() == dimension()) return nearest;
  add_scaled(nearest, 1, start.at);
  add_scaled(nearest, -1, from_modes(to_modes(start.at)));
  return nearest;
}

std::vector<LimitingRow> LeastSquares::limiting_rows(SteadyRule rule, size_t count, const Observer& observer) const {
  std::vector<LimitingRow> found;
  const SteadyRule plain{.batch = rule.batch, .precondition = rule.precondition};
  std::unique_ptr<LeastSquares> reduced;
  const LeastSquares* model = this;
  std::shared_ptr<const GradientNoise> noise = this->noise(Fidelity::exact, 30);
  while (found.size() < count && model->rows() > 2) {
    poll(observer, static_cast<double>(found.size()) / count);
    const size_t n = noise->modes();
    const Vector moment = LinearStability(*noise, plain).critical_moment().vector;
    const Matrix& samples = *model->samples_;
    Matrix image(samples.rows, n);
    multiply_add(samples.rows, n, n, {samples.values.data(), n + 1, 1}, moment.data(), n, image.values.data(), n);
    Vector weight(samples.rows);
    for (size_t r = 0; r < samples.rows; ++r) weight[r] = square(dot(image.row(r), samples.row(r)));
    const size_t worst = std::ranges::max_element(weight) - weight.begin();

    Dataset rest = model->data_;
    const size_t line = rest.lines[worst];
    erase_row(rest.inputs, worst);
    erase_row(rest.targets, worst);
    rest.lines.erase(rest.lines.begin() + worst);
    if (max_abs(rest.inputs.values) == 0) break;
    reduced = std::make_unique<LeastSquares>(std::move(rest), false);
    model = reduced.get();
    noise = model->noise(Fidelity::exact, 30);
    found.push_back({line, weight[worst] / sum(weight), LinearStability(*noise, rule).max_rate()});
  }
  return found;
}

Views views_of(const std::shared_ptr<const LeastSquares>& model) {
  Views views = linear_views(model);
  views.outputs = {&model->data(), model->test(), false};
  views.review = [model](const Context& c) -> std::vector<Remark> {
    const Rule& rule = c.rule;
    if (rule.order != RowOrder::sequential || rule.optimiser != Optimiser::sgd || rule.precondition) return {};
    const double safe = safe_row_rate(model->data().inputs, 2 * rule.weight_decay->at(0));
    const double rate = rule.largest_rate(c.end);
    if (rate <= safe) return {};
    return {{"may_burst", fmt::format("At the rate {:.4g} a run of long rows may enlarge the error in file order; "
                                      "shuffle the rows, or keep it below safe_rate, {:.4g}.",
                                      rate, safe)}};
  };
  offer_update(views, [model] { return model->sampled_update(); });
  return views;
}

}  // namespace sgdcast
