#pragma once

#include "phase/equations.hpp"
#include "questions/method.hpp"

// The grid methods for one weight under momentum.
namespace sgdcast {

/// The model's views, as the solvers for momentum take them.
class MomentumViews {
 public:
  MomentumViews(const Task& task, bool is_exact);
  HeavyBall ball() const { return {*diffusion_->equation, *momentum_, chain_.get()}; }
  const DiffusionView& diffusion() const { return *diffusion_; }

 private:
  std::shared_ptr<const DiffusionView> diffusion_;
  SchedulePtr momentum_;
  std::shared_ptr<const UpdateChain> chain_;
};

constexpr Features momentum_features{Feature::momentum, Feature::scheduled_momentum, Feature::ramp};

/// Why grids cannot follow this problem's momentum; empty if they can, or if it has none.
std::string momentum_obstacle(const Setup& setup, bool is_exact);

/// A density or an equilibrium. `report_missing_equilibrium` is for a rule without momentum.
void solve_momentum_density(const Task& task, bool is_exact);
void solve_momentum_passage(const Task& task, bool is_exact);

}  // namespace sgdcast
