#include "fokker_planck/cvode_stepper.hpp"

#include "fokker_planck/time_probe.hpp"

namespace sgdcast {
namespace {

// On a step far longer than the fastest mode, GMRES needs the second-order chain's factors to converge.
std::function<void(Span)> fitted_solver(FluxOperator& op, double time, double gamma) {
  op.set_time(time);
  if (gamma * op.stiffness() < 100) return nullptr;
  const auto chain = std::make_shared<const JumpChain>(op.fitted());
  const std::shared_ptr<const Resolvent> resolvent = make_resolvent(*chain, op.grid(), 1 / gamma, op.effort(), 1);
  return [chain, resolvent, gamma](Span x) {
    scale(x, 1 / gamma);
    resolvent->roughly_forward(x);
  };
}

}  // namespace

CvodeStepper::CvodeStepper(FluxOperator& op, const DriftDiffusion& model, double end, double tolerance,
                           const Watch& watch)
    : watch_(watch) {
  const double size = op.grid().size();
  system_ = {
      .rhs =
          [&op, size](double t, View masses, Span rate) {
            op.set_time(t);
            op.effort().spend(60 * size);
            op.apply(masses, rate);
          },
      .breakpoints = model.depends_on_time() ? TimeProbe(model, op.grid(), end).restarts() : model.breakpoints(0, end),
      // Behind absorbing walls the moments are those of the mass that is left, so that needs its own digits.
      .magnitude = [size](View masses) { return sum_abs(masses) / size; },
      .bandwidth = op.bandwidth(),
      .jacobian_diagonal =
          [&op](double t, Span diagonal) {
            op.set_time(t);
            op.diagonal(diagonal);
          }};
  if (op.grid().dimension() > 1)
    system_.rough_solver = [&op](double t, double gamma) { return fitted_solver(op, t, gamma); };
  // CVODES bounds each step's error, and has no estimate of their sum; a hundredth leaves room for it.
  const double local = std::max(tolerance / 100, 1e-14);
  integrator_ = make_integrator(system_, op.grid().size(),
                                {.method = OdeMethod::cvode, .relative = local, .absolute = 1e-140, .overflow = 1e3});
}

double CvodeStepper::advance(Vector& masses, double from, double to, double tolerance) {
  advance_while(masses, from, to, [](double /*time*/) { return true; });
  return tolerance;
}

double CvodeStepper::advance_while(Vector& masses, double from, double to, const std::function<bool(double)>& goes_on) {
  std::optional<double> stopped;
  const Observer observer = [&](double time) {
    watch_(masses);
    if (!goes_on(time)) stopped = time;
    return !stopped;
  };
  try {
    for (const Piece piece : pieces(from, to, system_.breakpoints)) {
      if (!integrator_->advance(masses, piece.from, piece.to, observer))
        throw SolverError("the density blew up on this grid; give more `cells`");
      poll(observer, piece.to);
    }
  } catch (const Interrupted&) {
    if (!stopped) throw;
  }
  return stopped.value_or(to);
}

}  // namespace sgdcast
