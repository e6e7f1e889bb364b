#include "action/action.hpp"

namespace sgdcast {
namespace {

class DiffusionHamiltonian final : public Hamiltonian {
 public:
  explicit DiffusionHamiltonian(const DriftDiffusion& equation)
      : equation_(equation), drift_(equation.dimension()), diffusion_(drift_.size(), drift_.size()) {}

  void move_to(View state) override { equation_.coefficients(0, state, drift_, diffusion_.values); }
  double moving_part(View p) override { return dot(p, drift_) + dot(p, multiply(diffusion_, p)); }

  double expand(View p, Span gradient, Matrix& hessian) override {
    hessian = diffusion_;
    scale(hessian.values, 2);
    std::ranges::copy(drift_, gradient.begin());
    add_scaled(gradient, 1, multiply(hessian, p));
    return or_inf(moving_part(p));
  }

 private:
  const DriftDiffusion& equation_;
  Vector drift_;
  Matrix diffusion_;
};

}  // namespace

std::unique_ptr<Hamiltonian> diffusion_hamiltonian(const DriftDiffusion& equation) {
  return std::make_unique<DiffusionHamiltonian>(equation);
}

}  // namespace sgdcast
