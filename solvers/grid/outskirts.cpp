#include "grid/outskirts.hpp"

namespace sgdcast {

size_t settled_powers(const std::vector<Vector>& axes, View density, size_t highest, double tolerance) {
  Vector centre(axes.size());
  for (size_t i = axes.size(), rest = std::ranges::max_element(density) - density.begin(); i-- > 0;
       rest /= axes[i].size())
    centre[i] = axes[i][rest % axes[i].size()];
  Vector whole(highest + 1);
  Vector outer(highest + 1);
  for (size_t node = 0; node < density.size(); ++node) {
    double mass = std::abs(density[node]);
    double reach = 0;
    for (size_t i = axes.size(), rest = node; i-- > 0; rest /= axes[i].size()) {
      const Vector& x = axes[i];
      const size_t k = rest % x.size();
      mass *= (x[std::min(k + 1, x.size() - 1)] - x[k == 0 ? 0 : k - 1]) / 2;
      reach = std::max(reach, std::abs(x[k] - centre[i]) / std::max(x.back() - centre[i], centre[i] - x.front()));
    }
    for (size_t power = 0; power <= highest; ++power, mass *= reach) {
      whole[power] += mass;
      if (2 * reach > 1) outer[power] += mass;
    }
  }
  size_t settled = 0;
  while (settled <= highest && outer[settled] <= tolerance * whole[settled]) ++settled;
  return settled;
}

}  // namespace sgdcast
