#include "grid/grid.hpp"

#include <utility>

#include "linear/matrix.hpp"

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

// Interpolates along one axis of a row-major array, from `cells` nodes. `out` starts at zero.
SGDCAST_KERNEL void gather(View in, size_t inner, size_t cells, const std::vector<Stencil>& stencils, Span out) {
  for (size_t line = 0, point = 0; point < out.size(); line += cells * inner) {
    for (const Stencil& s : stencils) {
      double total = 0;
      for (size_t k = 0; inner == 1 && k < s.count; ++k) total += s.weights[k] * in[line + s.nodes[k]];
      out[point] = total;
      for (size_t k = 0; inner > 1 && k < s.count; ++k) {
        const double* from = &in[line + s.nodes[k] * inner];
        for (size_t i = 0; i < inner; ++i) out[point + i] += s.weights[k] * from[i];
      }
      point += inner;
    }
  }
}

// Shares the values at the middles of the parts of each cell among the nodes. Nodes beyond a wall are mirrored, so that
// a region that holds whole cells gives their nodes weight one.
Vector scattered_to_nodes(View in, size_t inner, const Axis& axis, size_t parts) {
  constexpr size_t reach = 3;
  Matrix shares(2 * reach + 1, parts);
  for (size_t k = 0; k < parts; ++k) {
    const size_t first = 2 * k + 1 < parts ? 0 : 1;
    Stencil s;
    lagrange_weights<2 * reach>((2.0 * k + 1 - parts) / (2 * parts) + reach - first, s);
    for (size_t j = 0; j < 2 * reach; ++j) shares(first + j, k) = s.weights[j] / parts;
  }
  const size_t cells = axis.cells;
  Vector out(in.size() / parts);
  for (size_t cell = 0; cell < out.size() / inner; ++cell) {
    const View values = in.subspan(cell * parts * inner, parts * inner);
    for (size_t j = 0; j < shares.rows; ++j) {
      const size_t unfolded = (cell % cells + j + 4 * cells - reach) % (2 * cells);
      const size_t node = axis.is_periodic() ? unfolded % cells : std::min(unfolded, 2 * cells - 1 - unfolded);
      const Span sums = Span(out).subspan((cell - cell % cells + node) * inner, inner);
      if (inner == 1) sums[0] += dot(shares.row(j), values);
      for (size_t k = 0; inner > 1 && k < parts; ++k) add_scaled(sums, shares(j, k), values.subspan(k * inner, inner));
    }
  }
  return out;
}

std::vector<Vector> nodes_of(const Grid& grid) {
  std::vector<Vector> nodes(grid.dimension());
  std::ranges::transform(grid.axes, nodes.begin(), &Axis::nodes);
  return nodes;
}

// The middles of so many parts of each cell. Within a sixteenth of a cell the map counts as straight.
Vector subdivided(Axis axis, size_t parts) {
  const size_t count = axis.cells * parts;
  axis.cells *= axis.map.foci.empty() ? parts : std::min<size_t>(parts, 16);
  Vector known = axis.nodes();
  if (known.size() == count) return known;
  Vector places(count);
  for (size_t k = 0; k < count; ++k) {
    const double position = ((2.0 * k + 1) * known.size() / count - 1) / 2;
    const auto left = static_cast<size_t>(std::clamp(position, 0.0, known.size() - 2.0));
    places[k] = known[left] + (position - left) * (known[left + 1] - known[left]);
  }
  return places;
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

size_t Grid::longest() const { return std::ranges::max(axes, {}, &Axis::cells).cells; }

Vector Grid::points() const { return product_points(nodes_of(*this)); }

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

double Grid::volume() const {
  double volume = 1;
  for (const Axis& axis : axes) volume *= axis.length();
  return volume;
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

Vector densities_at(const Grid& grid, View masses, const std::vector<Vector>& places) {
  Vector values;
  size_t inner = 1;
  for (size_t axis = grid.dimension(); axis-- > 0; inner *= places[axis].size()) {
    const Axis& source = grid.axes[axis];
    std::vector<Stencil> stencils(places[axis].size());
    for (size_t k = 0; k < stencils.size(); ++k) {
      const double position = source.position(places[axis][k]);
      if (!(position > -0.5 && position < source.cells - 0.5)) continue;
      stencils[k] = stencil(source, position, 8, Edges::extrapolate);
      scale(Span(stencils[k].weights).first(stencils[k].count), 1 / source.width(places[axis][k]));
    }
    Vector next(masses.size() / source.cells * stencils.size());
    gather(masses, inner, source.cells, stencils, next);
    masses = values = std::move(next);
  }
  return values;
}

Vector resample(const Grid& from, View masses, const Grid& to) {
  Vector values = densities_at(from, masses, nodes_of(to));
  std::ranges::transform(values, to.volumes(), values.begin(), std::multiplies());
  return values;
}

Vector region_weights(const Grid& grid, const Condition& region) {
  const size_t d = grid.dimension();
  const double samples = d == 1 ? 1e5 : 4e6;
  const size_t parts = std::max(d == 3 ? 2.0 : 4.0, std::floor(std::pow(samples / grid.size(), 1.0 / d)));
  std::vector<Vector> places(d);
  for (size_t axis = 0; axis < d; ++axis) places[axis] = subdivided(grid.axes[axis], parts);
  // One slab across the first axis at a time, so that the fine grid is never held whole.
  const Vector across = d > 1 ? std::exchange(places[0], Vector(1)) : Vector(1);
  Vector points = product_points(places);
  Vector slabs;
  for (const double x : across) {
    Vector inside(points.size() / d);
    if (d > 1) std::fill_n(points.begin(), inside.size(), x);
    region(points, inside);
    for (double& value : inside) value = value != 0 ? 1 : 0;
    for (size_t axis = d; axis-- > 1;) inside = scattered_to_nodes(inside, grid.stride(axis), grid.axes[axis], parts);
    append(slabs, inside);
  }
  return scattered_to_nodes(slabs, grid.stride(0), grid.axes[0], parts);
}

}  // namespace sgdcast
