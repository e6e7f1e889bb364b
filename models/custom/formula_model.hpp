#pragma once

#include "core/model.hpp"
#include "formula/program.hpp"

namespace sgdcast {

constexpr size_t max_formula_dimension = 20;

/// A learning model that is given by its update as formulas. The Hessian that momentum and preconditioning need is
/// minus the direction's exact Jacobian.
class FormulaModel final : public LearningModel {
 public:
  /// Without names the state is w1, w2, ...
  explicit FormulaModel(SampledUpdate update, std::vector<std::string> names = {});

  size_t dimension() const override { return update_.direction.size(); }
  std::vector<std::string> state_names() const override { return names_.empty() ? Model::state_names() : names_; }
  size_t rows() const override { return update_.rows.rows; }
  double sample_cost() const override { return 2.0 * direction_.instructions.size() + 8.0 * update_.laws.size(); }
  std::unique_ptr<Sampler> sampler(const Rule& rule) const override;
  Curvature curvature(const Start& start) const override;
  SampledUpdate sampled_update() const override { return update_; }

 private:
  class Samples;

  /// The direction, then minus its Jacobian row by row. `for_means` takes the closed-form mean if there is one.
  std::vector<Formula> with_hessian(bool for_means) const;

  SampledUpdate update_;
  std::vector<std::string> names_;
  Program direction_;
  Program curved_;
};

}  // namespace sgdcast
