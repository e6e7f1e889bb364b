#include "custom/formula_model.hpp"

#include "update/averager.hpp"

namespace sgdcast {
namespace {

constexpr size_t width = Random::lanes;

// `values` is the direction, then the Hessian if the terms have a curvature. It is used as scratch space.
SGDCAST_KERNEL void add_terms(const Terms& terms, double* __restrict values, size_t d, double* target) {
  for (size_t i = 0; i < d; ++i) {
    double* own = values + i * width;
    for (size_t k = 0; k < width; ++k) own[k] *= -terms.gradient[k];
    for (size_t j = 0; !terms.curvature.empty() && j < d; ++j) {
      for (size_t k = 0; k < width; ++k)
        own[k] += terms.curvature[k] * values[(d + i * d + j) * width + k] * terms.along[j * width + k];
    }
  }
  double* __restrict out = target;
  for (size_t i = 0; i < d * width; i += width) {
    if (terms.keep.empty()) {
      for (size_t k = 0; k < width; ++k) out[i + k] += values[i + k];
    } else {
      for (size_t k = 0; k < width; ++k) out[i + k] = terms.keep[k] * out[i + k] + values[i + k];
    }
  }
}

}  // namespace

class FormulaModel::Samples final : public Gradients {
 public:
  explicit Samples(const FormulaModel& model)
      : Gradients(model),
        model_(model),
        d_(model.dimension()),
        plain_(model.direction_),
        curved_(model.curved_),
        sample_(model.update_.rows.columns + model.update_.laws.size(), width),
        inputs_(d_),
        values_(d_ * (d_ + 1) * width) {
    for (size_t j = 0; j < sample_.rows; ++j) inputs_.emplace_back(sample_.row(j));
  }

  void draw(Random& random, const size_t* rows) override {
    const SampledUpdate& update = model_.update_;
    for (size_t k = 0; rows != nullptr && k < width; ++k) {
      for (size_t j = 0; j < update.rows.columns; ++j) sample_(j, k) = update.rows(rows[k], j);
    }
    for (size_t j = 0; j < update.laws.size(); ++j) update.laws[j].fill(random, sample_.row(update.rows.columns + j));
  }

  void accumulate(View weights, const Terms& terms, Span out) override {
    evaluate(weights, !terms.curvature.empty());
    add_terms(terms, values_.data(), d_, out.data());
  }

  void trace(View weights, Span out) override {
    evaluate(weights, true);
    std::ranges::fill(out, 0);
    for (size_t i = 0; i < d_; ++i) add_scaled(out, 1, View(values_).subspan((d_ + i * (d_ + 1)) * width, width));
  }

  void accumulate_mean(View weights, const Terms& terms, Span out) override {
    add_terms(terms, means(weights).values.data(), d_, out.data());
  }

  void precondition(View weights, Span step) override {
    const Matrix all = means(weights);
    Matrix hessian(d_, d_);
    Vector own(d_);
    for (size_t k = 0; k < width; ++k) {
      for (size_t e = 0; e < d_ * d_; ++e) hessian.values[e] = all(d_ + e, k);
      for (size_t i = 0; i < d_; ++i) own[i] = step[i * width + k];
      own = solve(hessian, own).value_or(Vector(d_, inf));
      for (size_t i = 0; i < d_; ++i) step[i * width + k] = own[i];
    }
  }

 private:
  void evaluate(View weights, bool with_hessian) {
    for (size_t i = 0; i < d_; ++i) inputs_[i] = weights.subspan(i * width, width);
    with_hessian ? curved_.evaluate(inputs_, values_) : plain_.evaluate(inputs_, Span(values_).first(d_ * width));
  }

  Matrix means(View weights) {
    if (!averager_) averager_.emplace(model_.update_, model_.with_hessian(true));
    return averager_->means(weights);
  }

  const FormulaModel& model_;
  size_t d_;
  Evaluator plain_;
  Evaluator curved_;
  Matrix sample_;
  std::vector<View> inputs_;
  AlignedVector values_;
  std::optional<Averager> averager_;
};

FormulaModel::FormulaModel(SampledUpdate update)
    : update_(std::move(update)), direction_(update_.direction), curved_(with_hessian(false)) {}

std::vector<Formula> FormulaModel::with_hessian(bool for_means) const {
  std::vector<Formula> formulas = for_means && !update_.moments.empty() ? update_.moments : update_.direction;
  formulas.resize(dimension());
  for (size_t k = 0; k < dimension() * dimension(); ++k)
    formulas.push_back(-formulas[k / dimension()].derivative(k % dimension()));
  return formulas;
}

std::unique_ptr<Gradients> FormulaModel::gradients() const { return std::make_unique<Samples>(*this); }

Curvature FormulaModel::curvature(View weights) const {
  const size_t d = dimension();
  const Vector means = Averager(update_, with_hessian(true)).means(weights).values;
  Matrix hessian(d, d);
  std::ranges::copy(View(means).subspan(d), hessian.values.begin());
  Curvature curvature;
  if (!all_finite(means)) return curvature;
  for (const std::complex<double> value : eigenvalues(hessian)) {
    curvature.largest_eigenvalue = std::max(curvature.largest_eigenvalue, std::abs(value));
    curvature.trace += std::abs(value);
  }
  return curvature;
}

Views views_of(SampledUpdate update, std::vector<std::string> names) {
  const auto model = std::make_shared<const FormulaModel>(std::move(update));
  Views views = learning_views(model);
  views.names = std::move(names);
  offer_update(views, [model] { return model->sampled_update(); });
  views.automatic_rate = [model](const Context& c) {
    return c.rule.precondition ? 0 : model->curvature(c.start.at).safe_rate(c.rule);
  };
  return views;
}

}  // namespace sgdcast
