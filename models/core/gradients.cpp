#include "sgdcast/gradients.hpp"

#include "linear/krylov.hpp"

namespace sgdcast {

double LearningModel::loss(View /*weights*/) const { throw InputError("model", "this model gives no loss"); }

void Gradients::trace(View weights, Span out) {
  const size_t lanes = out.size();
  const Vector zeros(lanes);
  const Vector ones(lanes, 1);
  Vector unit(weights.size());
  Vector image(weights.size());
  std::ranges::fill(out, 0);
  for (size_t i = 0; i < weights.size(); i += lanes) {
    std::fill_n(&unit[i], lanes, 1);
    accumulate(weights, {zeros, zeros, ones, unit}, image);
    add_scaled(out, 1, View(image).subspan(i, lanes));
    std::fill_n(&unit[i], lanes, 0);
  }
}

bool Gradients::descend(Random& /*random*/, View /*rates*/, Span /*weights*/) { return false; }

void Gradients::accumulate_mean(View weights, const Terms& terms, Span out) {
  const size_t count = model_.rows();
  if (count == 0)
    throw InputError("rule", "it needs the mean over all samples, and the model has neither rows nor accumulate_mean");
  const auto shared = [&](View coefficients) {
    Vector shares(coefficients.begin(), coefficients.end());
    for (double& share : shares) share /= count;
    return shares;
  };
  const Vector gradient = shared(terms.gradient);
  const Vector curvature = shared(terms.curvature);
  Random random(0, 0);
  std::vector<size_t> rows(model_.lanes());
  for (size_t row = 0; row < count; ++row) {
    std::ranges::fill(rows, row);
    draw(random, rows.data());
    accumulate(weights, {{}, gradient, curvature, terms.along, terms.full_hessian}, out);
  }
}

void Gradients::mean_gradient(View weights, Span out) {
  const size_t lanes = model_.lanes();
  Vector spread(weights.size() * lanes);
  Vector all(spread.size());
  for (size_t i = 0; i < spread.size(); ++i) spread[i] = weights[i / lanes];
  accumulate_mean(spread, {{}, Vector(lanes, 1)}, all);
  for (size_t i = 0; i < out.size(); ++i) out[i] = all[i * lanes];
}

// A gradient lies in the range of the Gauss-Newton matrix, so that may be singular.
void Gradients::precondition(View weights, Span values) {
  const Vector zeros(model_.lanes());
  const Vector ones(model_.lanes(), 1);
  const LinearMap hessian = [&](View v, Span out) {
    std::ranges::fill(out, 0);
    accumulate_mean(weights, {{}, zeros, ones, v}, out);
  };
  solve_conjugate_gradient(hessian, Vector(values.begin(), values.end()), values, 1e-8, 50);
}

SampleGradients::SampleGradients(const LearningModel& model)
    : Gradients(model), gradient_(model.dimension()), product_(gradient_), moved_(gradient_), other_(gradient_) {
  if (model.lanes() != 1) throw InputError("model", "SampleGradients serves a model of one lane");
}

void SampleGradients::hessian_product(View weights, View along, Span out) {
  const double size = max_abs(along);
  if (size == 0) return void(std::ranges::fill(out, 0));
  const double step = std::cbrt(std::numeric_limits<double>::epsilon()) * (1 + max_abs(weights));
  for (const double side : {-1.0, 1.0}) {
    for (size_t i = 0; i < out.size(); ++i) moved_[i] = weights[i] + side * step * (along[i] / size);
    gradient(moved_, side < 0 ? Span(other_) : out);
  }
  add_scaled(out, -1, other_);
  scale(out, size / (2 * step));
}

void SampleGradients::accumulate(View weights, const Terms& terms, Span out) {
  gradient(weights, gradient_);
  if (!terms.curvature.empty()) hessian_product(weights, terms.along, product_);
  if (!terms.keep.empty()) scale(out, terms.keep[0]);
  add_scaled(out, terms.gradient[0], gradient_);
  if (!terms.curvature.empty()) add_scaled(out, terms.curvature[0], product_);
}

}  // namespace sgdcast
