#include "markov/passage_steps.hpp"

#include "markov/crank_nicolson.hpp"
#include "markov/inflows.hpp"
#include "markov/rational_step.hpp"
#include "ode/integrator.hpp"

namespace sgdcast {
namespace {

// Shares of the tolerance, for each step of CVODES.
constexpr double relative_share = 1e-4;
constexpr double absolute_share = 1e-6;

}  // namespace

PassageSteps::PassageSteps(const JumpChain& chain, const Grid& grid, double tolerance, Series series, Effort& effort)
    : chain_(chain),
      grid_(grid),
      tolerance_(tolerance),
      allowed_(series),
      effort_(effort),
      radius_(chain.radius()),
      longest_series_(
          series.tolerance > 1e-13 ? square(std::max(series.budget / Inflows::cost(chain) - 8, 0.0) / 5) / radius_ : 0),
      series_(Inflows(chain, effort), radius_, {}) {}

bool PassageSteps::is_exact(double h, TimeIntegrator integrator) const {
  return integrator == TimeIntegrator::automatic && h < longest_series_;
}

Vector PassageSteps::stepped(Vector masses, double h, TimeIntegrator integrator) {
  if (integrator == TimeIntegrator::cvode) {
    cvode_step(masses, h);
    return masses;
  }
  if (is_exact(h, integrator)) {
    const double before = effort_.spent();
    series_.advance(masses, h, allowed_.tolerance);
    // Under a strong drift it takes more terms than were foreseen.
    if (effort_.spent() - before > allowed_.budget / 2) longest_series_ = std::min(longest_series_, 1.5 * h);
    return masses;
  }
  const bool is_rational = integrator == TimeIntegrator::automatic;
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
