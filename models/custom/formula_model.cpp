#include "custom/formula_model.hpp"

#include "update/averager.hpp"

namespace sgdcast {
namespace {

constexpr size_t width = Random::lanes;

// `values` is the direction, then the Hessian if the move has a curvature. It is used as scratch space.
SGDCAST_KERNEL void make_move(const Move& move, double* __restrict values, size_t d) {
  std::array<double, width> bend;
  for (size_t k = 0; move.curvature != nullptr && k < width; ++k) {
    double trace = 0;
    for (size_t i = 0; i < d; ++i) trace += values[(d + i * (d + 1)) * width + k];
    bend[k] = move.curvature[k] / std::max(1.0, move.cap * trace);
  }
  for (size_t i = 0; i < d; ++i) {
    double* own = values + i * width;
    for (size_t k = 0; k < width; ++k) own[k] *= move.rate[k];
    for (size_t j = 0; move.curvature != nullptr && j < d; ++j) {
      for (size_t k = 0; k < width; ++k)
        own[k] -= bend[k] * values[(d + i * d + j) * width + k] * move.previous[j * width + k];
    }
  }
  double* __restrict target = move.target;
  for (size_t i = 0; i < d * width; i += width) {
    if (move.keep == nullptr) {
      for (size_t k = 0; k < width; ++k) target[i + k] += values[i + k];
    } else {
      for (size_t k = 0; k < width; ++k)
        move.follower[i + k] += target[i + k] = move.keep[k] * target[i + k] + values[i + k];
    }
  }
}

}  // namespace

class FormulaModel::Samples final : public Sampler {
 public:
  explicit Samples(const FormulaModel& model)
      : model_(model),
        d_(model.dimension()),
        plain_(model.direction_),
        curved_(model.curved_),
        sample_(model.update_.rows.columns + model.update_.laws.size(), width),
        inputs_(d_),
        values_(d_ * (d_ + 1) * width) {
    for (size_t j = 0; j < sample_.rows; ++j) inputs_.emplace_back(sample_.row(j));
  }

  void move(const Move& move, Random& random, const size_t* rows) override {
    const SampledUpdate& update = model_.update_;
    for (size_t k = 0; rows != nullptr && k < width; ++k) {
      for (size_t j = 0; j < update.rows.columns; ++j) sample_(j, k) = update.rows(rows[k], j);
    }
    for (size_t j = 0; j < update.laws.size(); ++j) update.laws[j].fill(random, sample_.row(update.rows.columns + j));
    for (size_t i = 0; i < d_; ++i) inputs_[i] = {move.weights + i * width, width};
    move.curvature != nullptr ? curved_.evaluate(inputs_, values_)
                              : plain_.evaluate(inputs_, Span(values_).first(d_ * width));
    make_move(move, values_.data(), d_);
  }

  void mean_move(const Move& move) override {
    Move uncapped = move;
    uncapped.cap = 0;
    make_move(uncapped, means(move.weights).values.data(), d_);
  }

  void precondition(const double* weights, Span step) override {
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
  Matrix means(const double* weights) {
    if (!averager_) averager_.emplace(model_.update_, model_.with_hessian(true));
    return averager_->means({weights, d_ * width});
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

FormulaModel::FormulaModel(SampledUpdate update, std::vector<std::string> names)
    : update_(std::move(update)),
      names_(std::move(names)),
      direction_(update_.direction),
      curved_(with_hessian(false)) {}

std::vector<Formula> FormulaModel::with_hessian(bool for_means) const {
  std::vector<Formula> formulas = for_means && !update_.moments.empty() ? update_.moments : update_.direction;
  formulas.resize(dimension());
  for (size_t k = 0; k < dimension() * dimension(); ++k)
    formulas.push_back(-formulas[k / dimension()].derivative(k % dimension()));
  return formulas;
}

std::unique_ptr<Sampler> FormulaModel::sampler(const Rule& /*rule*/) const { return std::make_unique<Samples>(*this); }

Curvature FormulaModel::curvature(const Start& start) const {
  const size_t d = dimension();
  const Vector means = Averager(update_, with_hessian(true)).means(start.at).values;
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

}  // namespace sgdcast
