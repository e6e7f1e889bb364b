#include "grid/grid.hpp"

#include <numeric>

namespace sgdcast {
namespace {

template <size_t Count>
SGDCAST_INLINE void lagrange_weights(double offset, Stencil& s) {
  constexpr std::array<double, Stencil::widest> factorials{1, 1, 2, 6, 24, 120, 720, 5040};
  double product = 1;
  for (size_t k = 0; k < Count; ++k) {
    s.weights[k] = product * (((Count - 1 - k) % 2 == 0 ? 1 : -1) / (factorials[k] * factorials[Count - 1 - k]));
    product *= offset - k;
  }
  product = 1;
  for (size_t k = Count; k-- > 0;) {
    s.weights[k] *= product;
    product *= offset - k;
  }
}

// Interpolates along one axis of a row-major array, from `cells` nodes to some of so many `places`. `out` begins at the
// first of those, and starts at zero.
SGDCAST_KERNEL void gather(View in, size_t inner, size_t cells, size_t places, std::span<const Stencil> stencils,
                           Span out) {
  for (size_t line = 0; line * cells * inner < in.size(); ++line) {
    const double* from = &in[line * cells * inner];
    double* to = &out[line * places * inner];
    for (const Stencil& s : stencils) {
      double total = 0;
      for (size_t k = 0; inner == 1 && k < s.count; ++k) total += s.weights[k] * from[s.nodes[k]];
      *to = total;
      for (size_t k = 0; inner > 1 && k < s.count; ++k) {
        for (size_t i = 0; i < inner; ++i) to[i] += s.weights[k] * from[s.nodes[k] * inner + i];
      }
      to += inner;
    }
  }
}

// For the density at a place, from the masses.
Stencil density_stencil(const Axis& axis, double place) {
  const double position = axis.position(place);
  if (!(position > -0.5 && position < axis.cells - 0.5)) return {};
  Stencil s = stencil(axis, position, Stencil::widest, Edges::extrapolate);
  const double density = 1 / axis.width(place);
  for (size_t k = 0; k < s.count; ++k) s.weights[k] *= density;
  return s;
}

std::vector<Vector> nodes_of(const Grid& grid) {
  std::vector<Vector> nodes(grid.dimension());
  std::ranges::transform(grid.axes, nodes.begin(), &Axis::nodes);
  return nodes;
}

}  // namespace

Vector product_points(const std::vector<Vector>& axes) {
  size_t size = 1;
  for (const Vector& x : axes) size *= x.size();
  Vector all;
  all.reserve(size * axes.size());
  size_t repeats = size;
  for (const Vector& x : axes) {
    repeats /= x.size();
    for (const size_t end = all.size() + size; all.size() < end;) {
      if (repeats == 1) append(all, x);
      for (size_t k = 0; repeats > 1 && k < x.size(); ++k) all.insert(all.end(), repeats, x[k]);
    }
  }
  return all;
}

size_t Grid::size() const { return axes[0].cells * stride(0); }

size_t Grid::stride(size_t axis) const {
  size_t stride = 1;
  for (size_t later = axis + 1; later < axes.size(); ++later) stride *= axes[later].cells;
  return stride;
}

size_t Grid::index_near(size_t node, size_t axis, int steps) const {
  return axes[axis].folded(index(node, axis) + std::max(steps, 0), std::max(-steps, 0));
}

size_t Grid::longest() const { return std::ranges::max(axes, {}, &Axis::cells).cells; }

Vector Grid::points() const {
  Vector all = dimension() == 1 ? axes[0].nodes() : product_points(nodes_of(*this));
  for (size_t k = 0, count = size(); is_lattice && k < all.size(); ++k) all[k] = snapped(k / count, all[k]);
  return all;
}

double Grid::snapped(size_t axis, double x) const {
  const double unit = std::pow(10, 11 - std::floor(std::log10(axes[axis].step())));
  return std::round(unit * axes[axis].at(std::round(axes[axis].position(x)))) / unit;
}

Vector Grid::volumes() const {
  Vector volumes = axes[0].widths();
  for (const Axis& axis : std::span(axes).subspan(1)) {
    const Vector widths = axis.widths();
    Vector longer;
    longer.reserve(volumes.size() * axis.cells);
    for (const double volume : volumes) {
      for (const double width : widths) longer.push_back(volume * width);
    }
    volumes = std::move(longer);
  }
  return volumes;
}

Box Grid::box() const {
  Box box;
  for (const Axis& axis : axes) box.push_back({axis.edge(0), axis.edge(1)});
  return box;
}

double Grid::volume() const {
  double volume = 1;
  for (const Axis& axis : axes) volume *= axis.length();
  return volume;
}

Grid Grid::refined(double factor) const {
  Grid finer{axes};
  for (Axis& axis : finer.axes) {
    axis.cells = std::max<size_t>(4, std::lround(axis.cells * factor));
    axis.align();
  }
  return finer;
}

Stencil stencil(const Axis& axis, double position, size_t width, Edges edges) {
  const auto cells = static_cast<std::ptrdiff_t>(axis.cells);
  if (axis.is_periodic()) {
    position -= cells * std::floor(position / cells);
  } else if (edges == Edges::clamp) {
    position = std::clamp(position, 0.0, cells - 1.0);
  }
  const auto left = static_cast<std::ptrdiff_t>(position + 1) - 1;
  auto half = static_cast<std::ptrdiff_t>(width / 2);
  if (!axis.is_periodic())
    half =
        std::min(half, std::max<std::ptrdiff_t>(std::min(left + 1, cells - 1 - left), edges == Edges::clamp ? 1 : 2));
  const std::ptrdiff_t first =
      axis.is_periodic() ? left + 1 - half : std::clamp<std::ptrdiff_t>(left + 1 - half, 0, cells - 2 * half);
  Stencil s;
  s.count = 2 * half;
  if (half == 2) {
    lagrange_weights<4>(position - first, s);
  } else if (half == 1) {
    lagrange_weights<2>(position - first, s);
  } else {
    half == 3 ? lagrange_weights<6>(position - first, s) : lagrange_weights<8>(position - first, s);
  }
  std::iota(s.nodes.begin(), s.nodes.end(), first);
  for (std::ptrdiff_t k = 0; axis.is_periodic() && k < 2 * half; ++k) s.nodes[k] = (first + k + cells) % cells;
  return s;
}

Vector densities_at(const Grid& grid, View masses, const std::vector<Vector>& places) {
  Vector values;
  size_t inner = 1;
  for (size_t axis = grid.dimension(); axis-- > 0; inner *= places[axis].size()) {
    const Axis& source = grid.axes[axis];
    const size_t count = places[axis].size();
    Vector next(masses.size() / source.cells * count);
    std::array<Stencil, 32> stencils;
    for (size_t first = 0; first < count; first += stencils.size()) {
      const std::span some = std::span(stencils).first(std::min(stencils.size(), count - first));
      for (size_t k = 0; k < some.size(); ++k) some[k] = density_stencil(source, places[axis][first + k]);
      gather(masses, inner, source.cells, count, some, Span(next).subspan(first * inner));
    }
    masses = values = std::move(next);
  }
  return values;
}

Vector resample(const Grid& from, View masses, const Grid& to) {
  Vector values = densities_at(from, masses, nodes_of(to));
  std::ranges::transform(values, to.volumes(), values.begin(), std::multiplies());
  return values;
}

}  // namespace sgdcast
