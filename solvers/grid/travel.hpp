#pragma once

#include <optional>

#include "linear/matrix.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

/// A model as it is seen from a window that the drift carries along, from the start: with m' = drift(m) and m(0) the
/// start, its state is x - (m(t) - m(0)), and its drift is drift(x) - drift(m). A narrow packet then stands still, and
/// needs cells for its width alone.
class Travelling final : public DriftDiffusion {
 public:
  /// Nothing if the mass does not go far beside its width, if the model may have features that it would pass on the
  /// way, or if it is too dear to evaluate at every step. The model must outlive the result.
  static std::optional<Travelling> of(const DriftDiffusion& model, const DensityProblem& problem,
                                      const GridOptions& options);

  size_t dimension() const override { return model_->dimension(); }
  void coefficients(double time, View points, Span drift, Span diffusion) const override;
  bool depends_on_time() const override { return true; }
  Vector breakpoints(double from, double to) const override { return model_->breakpoints(from, to); }

  /// m(t) - m(0), as (time, axis).
  Matrix offsets(View times) const;
  /// All that this window passes over.
  Box swept(Box window) const;

 private:
  explicit Travelling(const DriftDiffusion& model) : model_(&model) {}

  /// With so many even steps between each two breakpoints. False if the path leaves every bound.
  bool trace(View start, double end, size_t steps, double tolerance);
  Vector place(double time) const;

  const DriftDiffusion* model_;
  Vector times_;
  std::vector<Vector> places_;
  std::vector<std::array<Vector, 2>> speeds_;  ///< At the start and the end of each step.
};

/// Whether a window saves enough cells beside the box of the whole way.
bool is_worth_following(const Box& whole, const Box& window);

}  // namespace sgdcast
