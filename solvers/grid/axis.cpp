#include "grid/axis.hpp"

#include "core/vector_math.hpp"

namespace sgdcast {
namespace {

constexpr double vanishing = 1e-100;

}  // namespace

std::pair<double, double> AxisMap::slopes(double x) const {
  if (is_even()) return {1, 0};
  const double slope = 1 / std::hypot(scale, x - centre);
  return {slope, -(x - centre) * slope * slope * slope};
}

SGDCAST_KERNEL void Axis::to_positions(Span x) const {
  if (!map.is_even()) {
    const double middle = map.centre;
    const double inverse = 1 / map.scale;
    for (double& value : x) value = vector_asinh((value - middle) * inverse);
  }
  const double first = low;
  const double density = 1 / step();
  for (double& value : x) value = (value - first) * density - 0.5;
}

Vector Axis::nodes() const {
  Vector x(cells);
  for (size_t k = 0; k < cells; ++k) x[k] = at(k);
  return x;
}

void Axis::widen(size_t side, Reach reach) {
  if (is_final[side]) return;
  // Towards a place that is only approached, an answer may settle very slowly.
  const bool approaches = (map.centre > edge(side)) == (side == 1);
  const size_t count = ceil_size(map.is_even() ? reach.share * cells : reach.folds * (approaches ? 5 : 1) / step());
  const double length = count * step();
  side == 0 ? low -= length : high += length;
  cells += count;
}

void Axis::trim(size_t side, size_t count) {
  const double length = count * step();
  side == 0 ? low += length : high -= length;
  cells -= count;
}

void Axis::stretch(double centre, double scale) {
  if (!map.is_even()) return;
  const Axis even = *this;
  map = {centre, scale};
  for (size_t side = 0; side < 2; ++side) set_edge(side, even.edge(side));
  cells = ceil_size((high - low) * scale / even.step());
}

void Axis::approach(size_t side, double place, double distance) {
  const double far = edge(1 - side);
  map = {place, vanishing * distance};
  set_edge(1 - side, far);
  set_edge(side, side == 0 ? place + distance : place - distance);
}

}  // namespace sgdcast
