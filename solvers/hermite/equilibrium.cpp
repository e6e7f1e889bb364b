#include "hermite/equilibrium.hpp"

#include "hermite/series.hpp"
#include "refine/gaussians.hpp"

namespace sgdcast {
namespace {

size_t orders_surveyed(std::optional<size_t> order) { return std::max<size_t>(7, order.value_or(0)); }

}  // namespace

size_t hermite_degree(std::optional<size_t> order) { return 2 * orders_surveyed(order) + 2; }

HermiteSolution sum_hermite_series(const Matrix& taylor, double rate, double centre, std::optional<size_t> order,
                                   const DensityProblem& problem, const GridOptions& options,
                                   const Observer& observer) {
  const HermiteSeries series(taylor, rate, orders_surveyed(order));
  HermiteSolution solution{.suggested_order = series.suggested_order()};
  const size_t kept = solution.order = order.value_or(solution.suggested_order);
  solution.coefficients = series.coefficients(kept);
  const auto draw = [&](Frames& frames, double /*time_tolerance*/, Effort& effort) {
    const Axis& axis = frames.grid().axes[0];
    effort.spend(axis.cells * (200 + 60.0 * kept));
    Vector v = axis.nodes();
    for (double& point : v) point -= centre;
    Vector masses = series.density(v, kept);
    scale(masses, axis.step());
    frames.record(masses);
  };
  const Box guess = box_around({{{centre}, Matrix(1, 1, square(series.width()) / 2)}}, 7 + 2 * std::sqrt(kept));
  solution.density = refine_density({{{draw, high_order}}, guess, Wanted::shape, false}, problem, options, observer);
  Vector moments;
  for (size_t power = 1; power <= highest_moment; ++power) moments.push_back(series.moment(power, centre, kept));
  solution.density.set_moments(moments, std::nullopt);
  return solution;
}

}  // namespace sgdcast
