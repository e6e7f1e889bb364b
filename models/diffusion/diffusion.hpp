#pragma once

#include "formula/program.hpp"
#include "sgdcast/equations.hpp"
#include "views/views.hpp"

namespace sgdcast {

/// A diffusion typed as formulas in the state and, as the variable after it, the time.
class FormulaDiffusion final : public DriftDiffusion {
 public:
  /// `diffusion` is row-major.
  FormulaDiffusion(std::vector<std::string> names, const std::vector<Formula>& drift,
                   const std::vector<Formula>& diffusion);

  size_t dimension() const override { return names_.size(); }
  const std::vector<std::string>& state_names() const { return names_; }
  void coefficients(double time, View points, Span drift, Span diffusion) const override;
  bool depends_on_time() const override { return depends_on_time_; }
  Vector breakpoints(double from, double to) const override;
  Enclosure enclose(const Box& box, double from, double to) const override;

  Linearisation linearise(double time, View state) const;

  const Program& drift() const { return drift_; }
  const Program& diffusion() const { return diffusion_; }

 private:
  std::vector<std::string> names_;
  Program drift_;
  Program diffusion_;
  Program jacobian_;
  bool depends_on_time_ = false;
  bool is_plain_ = false;
};

/// Sample paths up to `end`, by Heun's method on the drift and Euler-Maruyama on the noise, in steps
/// that restart at breakpoints. They obey the walls, if there are any.
///
/// A path can cross a wall and return within a step. So `alive` ends 0.5826 deviations of a step before an absorbing
/// one (Broadie, Glasserman and Kou), which makes the bias first order in the step. A tile throws UnstableStep if its
/// steps carry a path away against the drift.
std::unique_ptr<StochasticProcess> diffusion_process(std::shared_ptr<const FormulaDiffusion> model, const Start& start,
                                                     const GridOptions& grid, Stepping stepping, double end);

Views views_of(const std::shared_ptr<const FormulaDiffusion>& model);

}  // namespace sgdcast
