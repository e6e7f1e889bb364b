#include "grid/grid.hpp"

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

// Maps one axis of a row-major array through stencils: gathering from `cells` nodes, or scattering to them.
Vector along_axis(View in, size_t inner, size_t cells, const std::vector<Stencil>& stencils, bool scatters) {
  const size_t points = stencils.size();
  const size_t outer = in.size() / inner / (scatters ? points : cells);
  Vector out(outer * inner * (scatters ? cells : points));
  for (size_t o = 0; o < outer; ++o) {
    for (size_t p = 0; p < points; ++p) {
      const Stencil& s = stencils[p];
      for (size_t k = 0; k < s.count; ++k) {
        const size_t at_point = (o * points + p) * inner;
        const size_t at_node = (o * cells + s.nodes[k]) * inner;
        const double* from = &in[scatters ? at_point : at_node];
        double* to = &out[scatters ? at_node : at_point];
        for (size_t i = 0; i < inner; ++i) to[i] += s.weights[k] * from[i];
      }
    }
  }
  return out;
}

// Nodes beyond a wall are mirrored, so that a region that holds a whole cell gives its node weight one.
Stencil mirrored_stencil(const Axis& axis, double position) {
  constexpr size_t width = 6;
  const auto cells = static_cast<std::ptrdiff_t>(axis.cells);
  const auto first = static_cast<std::ptrdiff_t>(std::floor(position)) - 2;
  Stencil s{.count = width};
  lagrange_weights<width>(position - first, s);
  for (size_t k = 0; k < width; ++k) {
    const std::ptrdiff_t node = (first + static_cast<std::ptrdiff_t>(k) + 4 * cells) % (2 * cells);
    s.nodes[k] = axis.is_periodic() ? node % cells : std::min(node, 2 * cells - 1 - node);
  }
  return s;
}

}  // namespace

size_t Grid::size() const { return axes[0].cells * stride(0); }

size_t Grid::stride(size_t axis) const {
  size_t stride = 1;
  for (size_t later = axis + 1; later < axes.size(); ++later) stride *= axes[later].cells;
  return stride;
}

size_t Grid::longest() const { return std::ranges::max(axes, {}, &Axis::cells).cells; }

Vector Grid::points() const {
  if (dimension() == 1) return axes[0].nodes();
  Vector all;
  all.reserve(size() * dimension());
  for (size_t axis = 0; axis < dimension(); ++axis) {
    const Vector x = axes[axis].nodes();
    for (const size_t end = all.size() + size(), repeats = stride(axis); all.size() < end;) {
      for (const double value : x) all.insert(all.end(), repeats, value);
    }
  }
  return all;
}

Vector Grid::volumes() const {
  Vector volumes{1};
  for (const Axis& axis : axes) {
    Vector widths = axis.nodes();
    for (double& x : widths) x = axis.width(x);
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

Grid Grid::refined(double factor) const {
  Grid finer{axes};
  for (Axis& axis : finer.axes) axis.cells = std::max<size_t>(4, std::lround(axis.cells * factor));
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
  for (std::ptrdiff_t k = 0; k < 2 * half; ++k)
    s.nodes[k] = axis.is_periodic() ? (first + k + cells) % cells : first + k;
  return s;
}

Vector resample(const Grid& from, View masses, const Grid& to) {
  Vector values(masses.begin(), masses.end());
  for (size_t axis = from.dimension(); axis-- > 0;) {
    const Axis& source = from.axes[axis];
    const Vector nodes = to.axes[axis].nodes();
    std::vector<Stencil> stencils(nodes.size());
    for (size_t k = 0; k < nodes.size(); ++k) {
      const double position = source.position(nodes[k]);
      if (!(position > -0.5 && position < source.cells - 0.5)) continue;
      stencils[k] = stencil(source, position, 8, Edges::extrapolate);
      scale(Span(stencils[k].weights).first(stencils[k].count), to.axes[axis].width(nodes[k]) / source.width(nodes[k]));
    }
    values = along_axis(values, to.stride(axis), source.cells, stencils, false);
  }
  return values;
}

Vector region_weights(const Grid& grid, const Condition& region) {
  const size_t d = grid.dimension();
  const double samples = d == 1 ? 2e5 : 4e6;
  const size_t parts = std::max(d == 3 ? 2.0 : 4.0, std::floor(std::pow(samples / grid.size(), 1.0 / d)));
  const Grid fine = grid.refined(parts);
  std::vector<std::vector<Stencil>> stencils(d);
  for (size_t axis = 0; axis < d; ++axis) {
    for (size_t k = 0; k < fine.axes[axis].cells; ++k)
      stencils[axis].push_back(mirrored_stencil(grid.axes[axis], (k + 0.5) / parts - 0.5));
  }
  // One slab across the first axis at a time, so that the fine grid is never held whole.
  const size_t thickness = d == 1 ? fine.axes[0].cells : 1;
  Grid slab = fine;
  slab.axes[0].cells = thickness;
  Vector points = slab.points();
  const double share = std::pow(parts, -1.0 * d);
  Vector slabs;
  for (size_t k = 0; k < fine.axes[0].cells; k += thickness) {
    if (d > 1) std::fill_n(points.begin(), slab.size(), fine.axes[0].at(k));
    Vector inside(slab.size());
    region(points, inside);
    for (double& value : inside) value = value != 0 ? share : 0;
    for (size_t axis = d; axis-- > 1;)
      inside = along_axis(inside, grid.stride(axis), grid.axes[axis].cells, stencils[axis], true);
    append(slabs, inside);
  }
  return along_axis(slabs, grid.stride(0), grid.axes[0].cells, stencils[0], true);
}

}  // namespace sgdcast
