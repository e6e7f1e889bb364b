#include "custom/formula_model.hpp"

#include <utility>

#include "formula/condition.hpp"
#include "update/averager.hpp"

namespace sgdcast {
namespace {

constexpr size_t width = Random::lanes;

// Half of the draws of a discrete law ignore its probabilities, so that a rare value is met, and are weighted for it.
SampleRule covering_draws(const SampledUpdate& update, size_t count, Random& random) {
  const size_t columns = update.rows.columns;
  if (columns + update.laws.size() == 0) count = 1;
  if (update.laws.empty() && columns > 0) count = std::min(count, update.rows.rows);
  SampleRule draws{Matrix(columns + update.laws.size(), count), Vector(count, 1)};
  for (size_t k = 0; k < count && columns > 0; ++k) {
    for (size_t j = 0; j < columns; ++j) draws.samples(j, k) = update.rows(k * update.rows.rows / count, j);
  }
  for (size_t j = 0; j < update.laws.size(); ++j) {
    const Span row = draws.samples.row(columns + j);
    if (update.laws[j].kind != Law::Kind::choice) {
      update.laws[j].fill(random, row);
      continue;
    }
    const auto& [values, chances] = update.laws[j].choices;
    Vector places(values.size());
    Vector mixed(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      places[i] = i;
      mixed[i] = (chances[i] + 1.0 / values.size()) / 2;
    }
    Law::choice(places, mixed).fill(random, row);
    for (size_t k = 0; k < count; ++k) {
      const auto i = static_cast<size_t>(std::exchange(row[k], values[static_cast<size_t>(row[k])]));
      draws.weights[k] *= chances[i] / mixed[i];
    }
  }
  scale(draws.weights, 1 / sum(draws.weights));
  return draws;
}

// `values` is the direction, then the Hessian if the terms have a curvature.
SGDCAST_FUSED_KERNEL void add_terms(const Terms& terms, double* __restrict values, size_t d, double* target) {
  const double* __restrict gradient = terms.gradient.data();
  if (terms.keep.empty() && terms.curvature.empty()) {
    double* __restrict out = target;
    for (size_t i = 0; i < d * width; i += width) {
      for (size_t k = 0; k < width; ++k) out[i + k] -= gradient[k] * values[i + k];
    }
    return;
  }
  for (size_t i = 0; i < d; ++i) {  // `along` may be the target, so the sums wait in place of the direction.
    double* own = values + i * width;
    for (size_t k = 0; k < width; ++k) own[k] *= -gradient[k];
    for (size_t j = 0; !terms.curvature.empty() && j < d; ++j) {
      for (size_t k = 0; k < width; ++k)
        own[k] += terms.curvature[k] * values[(d + i * d + j) * width + k] * terms.along[j * width + k];
    }
  }
  for (size_t i = 0; i < d * width; i += width) {
    for (size_t k = 0; k < width; ++k)
      target[i + k] = (terms.keep.empty() ? 1 : terms.keep[k]) * target[i + k] + values[i + k];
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
        sample_((model.update_.rows.columns + model.update_.laws.size()) * width),
        inputs_(d_),
        values_(d_ * (d_ + 1) * width) {
    for (size_t k = 0; k < sample_.size(); k += width) inputs_.emplace_back(&sample_[k], width);
    const auto is_centred_normal = [](const Law& law) { return law.kind == Law::Kind::normal && law.mean == 0; };
    if (!std::ranges::all_of(model.update_.laws, is_centred_normal)) return;
    for (const Law& law : model.update_.laws) deviations_.push_back(law.deviation);
  }

  void draw(Random& random, const size_t* rows) override {
    const SampledUpdate& update = model_.update_;
    for (size_t k = 0; rows != nullptr && k < width; ++k) {
      for (size_t j = 0; j < update.rows.columns; ++j) sample_[j * width + k] = update.rows(rows[k], j);
    }
    const Span draws = Span(sample_).last(update.laws.size() * width);
    if (!deviations_.empty()) return random.fill_normal_rows(draws, deviations_);
    for (size_t j = 0; j < update.laws.size(); ++j) update.laws[j].fill(random, draws.subspan(j * width, width));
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
  AlignedVector sample_;
  Vector deviations_;  // Of the laws, if all are normal about zero.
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

Curvature FormulaModel::curvature(View weights, Random& random, Care care) const {
  const size_t d = dimension();
  const double affordable = (care == Care::full ? 3e8 : 3e6) / (d * d * d + 10.0 * curved_.instructions.size());
  const size_t count = width * ceil_size(std::min(affordable, care == Care::full ? 65536.0 : 2048.0) / width);
  const SampleRule draws = covering_draws(update_, count, random);
  std::vector<View> inputs = rows_of(weights, d);
  for (size_t j = 0; j < draws.samples.rows; ++j) inputs.emplace_back(draws.samples.row(j));
  Matrix values(d * (d + 1), draws.weights.size());
  Evaluator(curved_).evaluate(inputs, values.values);

  // |H| is taken as H'H over its norm, which is exact for one weight and for a Hessian of rank one.
  Matrix mean(d, d);
  Matrix squares(d, d);
  Matrix sizes(d, d);
  Matrix hessian(d, d);
  for (size_t k = 0; k < values.columns; ++k) {
    for (size_t e = 0; e < d * d; ++e) hessian.values[e] = values(d + e, k);
    const double size = norm(hessian.values);
    if (!std::isfinite(size)) return {inf};
    if (size == 0) continue;
    const Matrix squared = gram(hessian);
    add_scaled(mean.values, draws.weights[k], hessian.values);
    add_scaled(squares.values, draws.weights[k], squared.values);
    add_scaled(sizes.values, draws.weights[k] / size, squared.values);
  }
  Curvature curvature;
  for (const std::complex<double> value : eigenvalues(mean)) {
    curvature.largest_eigenvalue = std::max(curvature.largest_eigenvalue, std::abs(value));
    curvature.trace += std::abs(value);
  }
  add_scaled(sizes.values, 1e-12 * max_abs(sizes.values), identity(d).values);
  for (const std::complex<double> value : eigenvalues(solve(sizes, squares).value_or(Matrix(d, d))))
    curvature.spread = std::max(curvature.spread, std::abs(value));
  return curvature;
}

Views views_of(SampledUpdate update, std::vector<std::string> names) {
  const auto model = std::make_shared<const FormulaModel>(std::move(update));
  Views views = learning_views(model);
  views.names = std::move(names);
  offer_update(views, [model] { return model->sampled_update(); });
  views.automatic_rate = [model](const Context& c) {
    return tried_rate(model, c.rule, c.start, c.end, std::bind_front(&FormulaModel::curvature, model));
  };
  return views;
}

}  // namespace sgdcast
