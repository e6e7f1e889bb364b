#pragma once

#include "fokker_planck/central.hpp"
#include "ode/gaussian.hpp"
#include "rule/rule.hpp"
#include "update/averager.hpp"
#include "update/diffusion_form.hpp"

// The views of a small learning model that the grid solvers take. All are assembled from the jump moments <H^k>.
namespace sgdcast {

/// The diffusion approximation of  w' = w + rate H,  with H the mean over a batch. Momentum plays no part.
class UpdateDiffusion final : public DriftDiffusion {
 public:
  /// With fewer `atoms` it is a sketch, and has no slopes.
  UpdateDiffusion(SampledUpdate update, Rule rule, DiffusionForm form, double atoms = Averager::usual_atoms);
  /// An excerpt, with those means in place of the whole's.
  UpdateDiffusion(const UpdateDiffusion& whole, Averager few);

  size_t dimension() const override { return update_.direction.size(); }
  void coefficients(double time, View points, Span drift, Span diffusion) const override {
    bind({points.begin(), points.end()})(time, drift, diffusion);
  }
  bool depends_on_time() const override { return !rule_.is_constant(); }
  Vector breakpoints(double from, double to) const override;
  Enclosure enclose(const Box& box, double from, double to) const override;
  const DriftDiffusion& sketch() const override { return sketch_ ? *sketch_ : *this; }
  std::unique_ptr<DriftDiffusion> excerpt(std::span<const Box> boxes) const override;
  double cost() const override { return moments_.cost(); }
  Bound bind(Vector points) const override;

  /// The small-noise view. With scalar momentum the state is the weights followed by the last step, or the buffer.
  Linearisation linearise(double time, View state) const;
  /// True if the drift is a staircase, from a quadrature over a formula with jumps.
  bool is_rough() const { return !slopes_; }
  /// The relative change in the moments at these points under a rule of a quarter the size; 0 if they are exact.
  double quadrature_error(View points) const;

 private:
  std::vector<Formula> moment_formulas() const;
  Matrix jacobian(View points) const;  ///< Of <H>: (component x axis, point).

  SampledUpdate update_;
  Rule rule_;
  DiffusionForm form_;
  Averager moments_;
  std::optional<Averager> slopes_;
  Program coefficients_;  ///< The drift and the diffusion, from the rate, the batch size and the moments.
  bool is_plain_;
  bool can_enclose_;
  std::shared_ptr<const UpdateDiffusion> sketch_;
};

/// <H^k> for k = 1 ... order at the points of a one-dimensional model: (k - 1, point).
Matrix jump_moments(const SampledUpdate& update, size_t order, View points);

/// rate^k <H^k> / k! from the third on. The arguments must outlive the result.
HigherTerms higher_terms(const SampledUpdate& update, const Rule& rule, size_t order);

/// (k, j): the coefficient of (w - centre)^j in <H^k>, for k and j up to `order`.
Matrix jump_moment_series(const SampledUpdate& update, double centre, size_t order);

/// The chain itself, for a batch size that does not change.
std::unique_ptr<UpdateChain> update_chain(SampledUpdate update, Rule rule);

}  // namespace sgdcast
