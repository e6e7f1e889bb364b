#include "markov/occupancy.hpp"

namespace sgdcast {

// As shares of the mass that is left, to which the tolerance is relative.
void Occupancy::see(View masses) {
  const double total = sum_abs(masses);
  for (size_t node = 0; total > 0 && node < peaks_.size(); ++node)
    peaks_[node] = std::max(peaks_[node], std::abs(masses[node]) / total);
}

void Occupancy::see_frame(View masses) {
  see(masses);
  const double total = sum_abs(masses);
  const auto top = static_cast<size_t>(std::ranges::max_element(masses) - masses.begin());
  if (!(masses[top] > 0 && masses[top] < summit_ * total)) return;
  summit_ = masses[top] / total;
  summit_place_.clear();
  for (size_t i = 0; i < grid_.dimension(); ++i) summit_place_.push_back(grid_.axes[i].at(grid_.index(top, i)));
}

// Linear weights, since others would ring through zero.
Occupancy Occupancy::on(const Grid& grid) const {
  Occupancy next(grid);
  const Vector own = grid_.volumes();
  const Vector volumes = grid.volumes();
  const Vector points = grid.points();
  std::array<Stencil, max_grid_dimension> stencils;
  for (size_t node = 0; node < volumes.size(); ++node) {
    for (size_t i = 0; i < grid.dimension(); ++i)
      stencils[i] = stencil(grid_.axes[i], grid_.axes[i].position(points[i * volumes.size() + node]), 2, Edges::clamp);
    for_each_weight(grid_, stencils, volumes[node],
                    [&](size_t from, double share) { next.peaks_[node] += share * peaks_[from] / own[from]; });
  }
  next.summit_ = summit_;
  next.summit_place_ = summit_place_;
  for (size_t i = 0; i < summit_place_.size(); ++i)
    next.summit_ *= grid.axes[i].width(summit_place_[i]) / grid_.axes[i].width(summit_place_[i]);
  return next;
}

}  // namespace sgdcast
