// Fits the cells of a grid to the spots of features.hpp.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "grid/features.hpp"

namespace sgdcast {
namespace {

constexpr std::array<size_t, max_grid_dimension> most_foci{60, 10, 4};
constexpr std::array<double, max_grid_dimension> cells_per_fold{3, 2, 1.5};

// The third grid of the ladder must have a node on each spot.
void refine_axis(Grid& grid, size_t i, const std::vector<Spot>& spots) {
  Axis& axis = grid.axes[i];
  const auto shortfall = [&](const Spot& spot) { return axis.width(spot.centre[i]) / (3 * spot.widths[i]); };
  const Spot& worst = *std::ranges::max_element(spots, {}, shortfall);
  const double factor = shortfall(worst);
  if (factor <= 1) return;
  if (factor * grid.size() * std::pow(2, grid.dimension()) > max_grid_cells) {
    throw SolverError(
        fmt::format("features about {:.2g} wide, such as at ({:.6g}), are too thin for any grid to resolve; "
                    "widen them, or for a diffusion lay a few along an axis",
                    2 * worst.widths[i], fmt::join(worst.centre, ", ")));
  }
  axis.cells = ceil_size(factor * axis.cells);
}

}  // namespace

Vector grade(Grid& grid, std::vector<Spot> spots) {
  const size_t d = grid.dimension();
  Vector left(d, inf);
  for (size_t i = 0; i < d; ++i) {
    std::ranges::stable_sort(spots, {}, [&](const Spot& spot) { return spot.widths[i]; });
    Axis axis = grid.axes[i];
    for (const auto& [centre, widths] : spots) {
      if (!(widths[i] < axis.width(centre[i]) && centre[i] >= axis.edge(0) - widths[i] &&
            centre[i] <= axis.edge(1) + widths[i]))
        continue;
      // A map with foci would not be smooth across the ends of a periodic axis.
      if (axis.is_periodic() || axis.map.foci.size() >= most_foci[d - 1]) {
        left[i] = spots[0].widths[i];
        break;
      }
      axis.focus(centre[i], widths[i], cells_per_fold[d - 1]);
    }
    if (left[i] == inf) grid.axes[i] = std::move(axis);
  }
  return left;
}

void resolve(Grid& grid, const std::vector<Spot>& spots) {
  const Vector left = grade(grid, spots);
  for (size_t i = 0; i < left.size(); ++i) {
    if (left[i] < inf) refine_axis(grid, i, spots);
  }
}

void resolve_evenly(Grid& grid, const std::vector<Spot>& spots) {
  for (size_t i = 0; i < grid.dimension() && !spots.empty(); ++i) refine_axis(grid, i, spots);
}

}  // namespace sgdcast
