#include "grid/bulk.hpp"

#include <numeric>

namespace sgdcast {
namespace {

constexpr double even_cells = 3;        // Cells stay about as fine within so many of a spot.
constexpr double coarse_enough = 1.25;  // Times the width that a spot asks for.
constexpr double point = 1e-4;          // Of the axis.
constexpr size_t most_foci = 3;
constexpr size_t fewest_cells = 14;
constexpr size_t most_cells = 40;

struct Place {
  double centre;
  double cell;
};

void fit_axis(Axis& axis, std::span<const Place> places) {
  const auto [first, last] = std::ranges::minmax(places, {}, &Place::centre);
  const Place widest = std::ranges::max(places, {}, &Place::cell);
  const double middle = std::midpoint(first.centre, last.centre);
  axis.stretch(middle, std::max(even_cells * widest.cell, middle - first.centre));
  axis.cells = std::clamp(ceil_size(axis.cells * axis.width(middle) / widest.cell), fewest_cells, most_cells);
  const auto coarseness = [&](const Place& place) { return axis.width(place.centre) / place.cell; };
  while (axis.map.foci.size() < most_foci) {
    const Place worst = std::ranges::max(places, {}, coarseness);
    if (coarseness(worst) < coarse_enough) return;
    axis.focus(worst.centre, even_cells * worst.cell, even_cells * (1 - 1 / coarseness(worst)));
  }
}

}  // namespace

void fit_to_bulk(Grid& grid, const Bulk& bulk) {
  for (size_t i = 0; !bulk.spots.empty() && i < grid.dimension(); ++i) {
    Axis& axis = grid.axes[i];
    std::vector<Place> places;
    for (const auto& [centre, widths] : bulk.spots) {
      const double deviation = std::clamp(widths[i], point * axis.length(), axis.length());
      places.push_back({std::clamp(centre[i], axis.edge(0), axis.edge(1)), bulk.cell * deviation});
    }
    if (!axis.is_periodic()) fit_axis(axis, places);
  }
}

}  // namespace sgdcast
