#include "grid/axis.hpp"

#include "core/vector_math.hpp"

namespace sgdcast {
namespace {

constexpr double vanishing = 1e-100;
constexpr double settled = 1e-13;
constexpr double nearly_settled = 1e-6;  // One more of Newton's steps squares it.

SGDCAST_WIDE_KERNEL void place_on(const Axis& axis, Span x) {
  constexpr size_t block = 256;
  const AxisMap& map = axis.map;
  for (size_t first = 0; !map.is_even() && first < x.size(); first += block) {
    const Span part = x.subspan(first, std::min(block, x.size() - first));
    std::array<double, block> states;
    std::ranges::copy(part, states.begin());
    const auto add = [&](AxisMap::Focus term) __attribute__((always_inline)) {
      const double inverse = 1 / term.scale;
      for (size_t k = 0; k < part.size(); ++k)
        part[k] += term.weight * vector_asinh((states[k] - term.centre) * inverse);
    };
    if (map.is_stretched()) {
      std::ranges::fill(part, 0);
      add({map.centre, map.scale, 1});
    }
    for (const AxisMap::Focus& focus : map.foci) add(focus);
  }
  const double first = axis.low;
  const double density = 1 / axis.step();
  for (double& value : x) value = (value - first) * density - 0.5;
}

}  // namespace

double AxisMap::to_coordinate(double x) const {
  double u = to_base(x);
  for (const Focus& focus : foci) u += focus.weight * std::asinh((x - focus.centre) / focus.scale);
  return u;
}

std::pair<double, double> AxisMap::slopes(double x) const {
  std::pair<double, double> total{is_stretched() ? 0 : 1, 0};
  const auto add = [&](const Focus& term) {
    const double slope = 1 / std::sqrt(square(term.scale) + square(x - term.centre));
    total.first += term.weight * slope;
    total.second -= term.weight * (x - term.centre) * slope * slope * slope;
  };
  if (is_stretched()) add({centre, scale, 1});
  std::ranges::for_each(foci, add);
  return total;
}

// Newton's method within a bracket, in the nearest focus' own coordinate, in which the map is nearly straight.
double AxisMap::inverted(double u) const {
  Focus near = foci[0];
  double least = inf;
  for (const Focus& focus : foci) {
    const double gap = focus.weight > 0 ? std::abs(to_coordinate(focus.centre) - u) : inf;
    if (gap < least) std::tie(near, least) = std::pair(focus, gap);
  }
  double low = -300;
  double high = 300;
  double z = 0;
  for (double last = inf; std::abs(last) > settled;) {
    const double x = near.centre + near.scale * std::sinh(z);
    const double gap = to_coordinate(x) - u;
    (gap > 0 ? high : low) = z;
    const double step = std::clamp(-gap / (slopes(x).first * near.scale * std::cosh(z)), -8.0, 8.0);
    const bool is_good =
        z + step >= low && z + step <= high && (std::abs(step) < std::abs(last) / 2 || high - low > 100);
    last = is_good ? step : (low + high) / 2 - z;
    z += last;
  }
  return near.centre + near.scale * std::sinh(z);
}

void Axis::to_positions(Span x) const { place_on(*this, x); }

size_t Axis::folded(size_t node, size_t back) const {
  const size_t unfolded = (node + (2 * cells - 1) * back) % (2 * cells);
  return is_periodic() ? unfolded % cells : std::min(unfolded, 2 * cells - 1 - unfolded);
}

Vector Axis::nodes() const {
  Vector x(cells);
  const double spacing = step();
  for (size_t k = 0; k < cells; ++k) x[k] = low + (k + 0.5) * spacing;
  if (map.is_even()) return x;
  for (size_t k = 0; map.foci.empty() && k < cells; ++k) x[k] = map.from_base(x[k]);
  for (size_t k = 0; !map.foci.empty() && k < cells; ++k) {
    // The last nodes foretell the next so well that two of Newton's steps mostly settle it.
    const double u = x[k];
    double gap = inf;
    if (k > 2) x[k] = x[k - 3] + 3 * (x[k - 1] - x[k - 2]);
    for (int pass = 0; k > 2 && pass < 4 && !(std::abs(gap) < nearly_settled * step()); ++pass) {
      gap = map.to_coordinate(x[k]) - u;
      x[k] -= gap / map.slopes(x[k]).first;
    }
    if (!(std::abs(gap) < nearly_settled * step())) x[k] = map.to_state(u);
  }
  return x;
}

Vector Axis::widths() const {
  if (map.is_even()) return Vector(cells, step());
  Vector all = nodes();
  for (double& x : all) x = width(x);
  return all;
}

void Axis::widen(size_t side, Reach reach) {
  // Towards a place that is only approached, an answer may settle very slowly.
  const bool approaches = (map.centre > edge(side)) == (side == 1);
  const double further = map.is_stretched() ? reach.folds * (approaches ? 5 : 1) : reach.share * length();
  extend_to(side, map.from_base(map.to_base(edge(side)) + (side == 0 ? -further : further)));
}

void Axis::extend_to(size_t side, double x) {
  const double u = map.to_coordinate(x);
  const double count = std::ceil((side == 0 ? low - u : u - high) / step() - nearly_settled);
  if (is_final[side] || !(count > 0)) return;
  const double length = count * step();
  side == 0 ? low -= length : high += length;
  cells += static_cast<size_t>(count);
}

void Axis::focus(double centre, double scale, double cells_per_fold) {
  const Axis before = *this;
  map.foci.push_back({centre, scale, cells_per_fold * step()});
  for (size_t side = 0; side < 2; ++side) set_edge(side, before.edge(side));
  cells = ceil_size((high - low) / before.step());
}

// The error from a vertex swings with its place among the nodes, and falls smoothly if that is kept. At this share of
// the way from the last nodes outside to the first inside, the error from an edge is small even where no row is fitted
// to it.
void Axis::align() {
  constexpr double harmless = 0.7;
  if (faces.empty()) return;
  const auto phase = [](const Face& face) { return face.is_above ? harmless : 1 - harmless; };
  const auto [first, last] = std::ranges::minmax(faces, {}, &Face::place);
  const double from = map.to_coordinate(first.place);
  const double between = map.to_coordinate(last.place) - from;
  const double part = phase(last) - phase(first);
  const double own = between > 0 ? between / (std::max(1.0, std::round(between / step() - part)) + part) : step();
  const double before = phase(first) + 0.5;
  low = from - (std::ceil((from - low) / own - before) + before) * own;
  cells = ceil_size((high - low) / own);
  high = low + cells * own;
}

void Axis::trim(size_t side, size_t count) {
  const double length = count * step();
  side == 0 ? low += length : high -= length;
  cells -= count;
}

void Axis::stretch(double centre, double scale) {
  if (map.is_stretched()) return;
  const Axis even = *this;
  map = {centre, scale, even.map.foci};
  for (AxisMap::Focus& focus : map.foci) focus.weight /= scale;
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
