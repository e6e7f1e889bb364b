#pragma once

#include "formula/program.hpp"
#include "views/views.hpp"

namespace sgdcast {

constexpr size_t max_formula_dimension = 20;

/// A learning model that is given by its update as formulas. The Hessian that momentum and preconditioning need is
/// minus the direction's exact Jacobian.
class FormulaModel final : public LearningModel {
 public:
  explicit FormulaModel(SampledUpdate update);

  size_t dimension() const override { return update_.direction.size(); }
  size_t lanes() const override { return Random::lanes; }
  size_t rows() const override { return update_.rows.rows; }
  double sample_cost() const override { return 2.0 * direction_.instructions.size() + 8.0 * update_.laws.size(); }
  std::unique_ptr<Gradients> gradients() const override;
  /// From weighted draws, in which every value of a discrete law is common.
  Curvature curvature(View weights, Random& random, Care care) const;
  const SampledUpdate& sampled_update() const { return update_; }

 private:
  class Samples;

  /// The direction, then minus its Jacobian row by row. `for_means` takes the closed-form mean if there is one.
  std::vector<Formula> with_hessian(bool for_means) const;

  SampledUpdate update_;
  Program direction_;
  Program curved_;
};

/// Without names the state is w1, w2, ...
Views views_of(SampledUpdate update, std::vector<std::string> names = {});

}  // namespace sgdcast
