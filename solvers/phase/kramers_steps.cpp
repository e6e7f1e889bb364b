#include "phase/kramers_steps.hpp"

namespace sgdcast {
namespace {

// Mass at rest is not damped by upwind differences, so the shortest waves of a narrow start would stay. This takes them
// out along the weight, and keeps the moments below the sixth.
void smooth(Vector& masses, size_t stride) {
  constexpr int passes = 8;
  for (int pass = 0; pass < passes; ++pass) {
    Vector waves = masses;
    for (int power = 0; power < 3; ++power) {
      Vector bends(waves.size());
      for (size_t node = stride; node < waves.size(); ++node) {
        const double rise = (waves[node] - waves[node - stride]) / 4;
        bends[node] += rise;
        bends[node - stride] -= rise;
      }
      waves = std::move(bends);
    }
    add_scaled(masses, -1, waves);
  }
}

}  // namespace

double carry_kramers(FluxOperator& op, const DriftDiffusion& equation, const DensityProblem& problem, Vector masses,
                     TimeIntegrator integrator, double tolerance, Frames& phase,
                     const std::function<void(View)>& record) {
  const View times = problem.times;
  const Watch watch = [&](View state) { phase.watch(state); };
  const auto stepper = make_stepper(integrator, op, equation, times, tolerance, watch);
  const bool is_narrow = max_abs(problem.covariance) < square(op.grid().axes[0].width(problem.start[0]));
  double error = 0;
  for (double now = 0; const double time : times) {
    if (now == 0 && time > 0 && is_narrow) smooth(masses, op.grid().stride(0));
    if (time > now) error += stepper->advance(masses, now, time, tolerance / times.size());
    record(masses);
    now = time;
  }
  return error;
}

}  // namespace sgdcast
