#include "markov/passage_steps.hpp"

#include "markov/crank_nicolson.hpp"
#include "markov/rational_step.hpp"
#include "ode/integrator.hpp"

namespace sgdcast {
namespace {

// Shares of the tolerance, for each step of CVODES.
constexpr double relative_share = 1e-4;
constexpr double absolute_share = 1e-6;

}  // namespace

Vector PassageSteps::stepped(Vector masses, double h) {
  if (integrator_ == TimeIntegrator::cvode) {
    cvode_step(masses, h);
    return masses;
  }
  const bool is_rational = integrator_ == TimeIntegrator::automatic;
  const size_t substeps = ceil_size(0.7 / std::sqrt(tolerance_));
  const double shift = is_rational ? RationalStep::shift(h) : 2 * substeps / h;
  std::erase_if(factors_, [&](const auto& entry) { return entry.first < shift / 2 || entry.first > 2 * shift; });
  auto& factor = factors_[shift];
  if (!factor) factor = make_resolvent(chain_, grid_, shift, effort_, 20);
  const auto half_step = [&](double /*when*/, Span each) {
    scale(each, shift);
    factor->forward(each);
  };
  is_rational ? RationalStep::take(*factor, h, masses) : crank_nicolson_steps(substeps, masses, half_step);
  return masses;
}

void PassageSteps::cvode_step(Vector& masses, double h) {
  const OdeSystem system{
      .rhs =
          [&](double /*time*/, View p, Span rate) {
            effort_.spend(4 * chain_.cost());
            chain_.forward(p, rate);
          },
      .bandwidth = grid_.dimension() == 1 && !grid_.axes[0].is_periodic() ? 1U : 0U,
      .jacobian_diagonal = [&](double /*time*/,
                               Span diagonal) { std::ranges::copy(chain_.outflow, diagonal.begin()); }};
  const OdeOptions options{.method = OdeMethod::cvode,
                           .relative = relative_share * tolerance_,
                           .absolute = absolute_share * tolerance_ / masses.size()};
  make_integrator(system, masses.size(), options)->advance(masses, 0, h, {});
}

}  // namespace sgdcast
