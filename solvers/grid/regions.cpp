#include "grid/regions.hpp"

#include <map>

#include "grid/sampling.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {
namespace {

constexpr size_t reach = 3;  // Of the nodes that share a cell.
constexpr size_t sharing = 2 * reach + 1;
constexpr std::array<double, max_grid_dimension> samples{1e5, 4e6, 4e6};
constexpr std::array<double, max_grid_dimension> fewest_parts{4, 4, 2};
constexpr std::array<double, max_grid_dimension> most_parts{2e4, 128, 32};

using Index = std::array<size_t, max_grid_dimension>;

// (node, part): what the middle of each part of a cell gives to the nodes about it.
Matrix shares_of(size_t parts) {
  const Axis nodes{.cells = sharing};
  Matrix shares(sharing, parts);
  for (size_t k = 0; k < parts; ++k) {
    const Stencil s = stencil(nodes, reach + (2.0 * k + 1 - parts) / (2 * parts), 2 * reach, Edges::clamp);
    for (size_t j = 0; j < s.count; ++j) shares(s.nodes[j], k) = s.weights[j] / parts;
  }
  return shares;
}

// Nodes beyond a wall are mirrored, so that a region that holds whole cells gives their nodes weight one.
class Cells {
 public:
  Cells(const Grid& grid, const Condition& region) : grid_(grid), region_(region), whole_(grid.size()) {
    Index end{1, 1, 1};
    for (size_t i = 0; i < grid.dimension(); ++i) end[i] = grid.axes[i].cells;
    region(grid.points(), whole_);
    for (double& value : whole_) value = value != 0 ? 1 : 0;
    classify({}, end);
  }

  Vector weights() {
    const size_t d = grid_.dimension();
    const double parts = std::pow(samples[d - 1] / std::max<size_t>(1, cut_.size()), 1.0 / d);
    shares_ = shares_of(static_cast<size_t>(std::clamp(parts, fewest_parts[d - 1], most_parts[d - 1])));
    Vector all(grid_.size());
    for (const Index& cell : cut_) add_cut(cell, all);
    for (size_t i = 0; i < d; ++i) share_whole(i);
    add_scaled(all, 1, whole_);
    return all;
  }

 private:
  size_t node_of(const Index& cell) const {
    size_t node = 0;
    for (size_t i = 0; i < grid_.dimension(); ++i) node = node * grid_.axes[i].cells + cell[i];
    return node;
  }

  // An enclosure does not see where a formula ceases to be defined.
  bool differs_from_neighbour(const Index& cell) const {
    const size_t node = node_of(cell);
    for (size_t i = grid_.dimension(), stride = 1; i-- > 0; stride *= grid_.axes[i].cells) {
      if ((cell[i] > 0 && whole_[node - stride] != whole_[node]) ||
          (cell[i] + 1 < grid_.axes[i].cells && whole_[node + stride] != whole_[node]))
        return true;
    }
    return false;
  }

  // Halves a block of cells until it lies on one side of the edge.
  void classify(const Index& first, const Index& end) {
    Box box;
    size_t longest = 0;
    for (size_t i = 0; i < grid_.dimension(); ++i) {
      if (region_.enclose) box.push_back({grid_.axes[i].at(first[i] - 0.5), grid_.axes[i].at(end[i] - 0.5)});
      if (end[i] - first[i] > end[longest] - first[longest]) longest = i;
    }
    const Extremes inside = region_.enclose ? region_.enclose(box) : Extremes{0, 1};
    if (inside.high == 0 || inside.low > 0) {
      for (size_t i = first[0]; i < end[0]; ++i) {
        for (size_t j = first[1]; j < end[1]; ++j) {
          for (size_t k = first[2]; k < end[2]; ++k) {
            if (differs_from_neighbour({i, j, k})) cut_.push_back({i, j, k});
          }
        }
      }
      return;
    }
    if (end[longest] - first[longest] == 1) return cut_.push_back(first);
    Index low = end;
    Index high = first;
    low[longest] = high[longest] = (first[longest] + end[longest]) / 2;
    classify(first, low);
    classify(high, end);
  }

  // Of the parts of a cell. Within it the map counts as a cubic.
  const Vector& faces(size_t i, size_t cell) {
    const auto [entry, is_new] = faces_[i].try_emplace(cell, shares_.columns + 1);
    if (!is_new) return entry->second;
    std::array<double, 4> known{};
    for (size_t k = 0; k < known.size(); ++k) known[k] = grid_.axes[i].at(cell - 0.5 + k / 3.0);
    for (size_t k = 0; k <= shares_.columns; ++k) {
      const Stencil s = stencil({.cells = 4}, 3.0 * k / shares_.columns, 4, Edges::extrapolate);
      entry->second[k] = dot(View(s.weights).first(4), known);
    }
    return entry->second;
  }

  // One in each part, at a place that varies with the other axes. Otherwise an edge along them would be off by the same
  // share of a part all the way.
  Vector sample_points(const Index& cell) {
    const size_t d = grid_.dimension();
    const size_t parts = shares_.columns;
    std::vector<Vector> lows(d);
    std::vector<Vector> widths(d);
    std::vector<Vector> turns(d);
    for (size_t i = 0; i < d; ++i) {
      const Vector& x = faces(i, cell[i]);
      // A cell keeps its samples when the axis is widened.
      constexpr double cycle = 4096;
      const double number = grid_.axes[i].number(cell[i]);
      const auto first = static_cast<size_t>(number - cycle * std::floor(number / cycle)) * parts;
      for (size_t k = 0; k < parts; ++k) {
        lows[i].push_back(x[k]);
        widths[i].push_back(x[k + 1] - x[k]);
        turns[i].push_back(d == 1 ? 0 : scattered(first + k, i));
      }
    }
    Vector points = product_points(lows);
    const Vector spans = product_points(widths);
    const Vector phases = product_points(turns);
    const size_t count = points.size() / d;
    for (size_t i = 0; i < d; ++i) {
      for (size_t p = 0; p < count; ++p) {
        const double phase = 0.5 + phases[(i + 1) % d * count + p] + (d > 2 ? phases[(i + 2) % d * count + p] : 0);
        points[i * count + p] += spans[i * count + p] * (phase - static_cast<int>(phase));
      }
    }
    return points;
  }

  void add_cut(const Index& cell, Vector& all) {
    const size_t d = grid_.dimension();
    const Vector points = sample_points(cell);
    Matrix values(1, points.size() / d);
    region_(points, values.values);
    for (double& value : values.values) value = value != 0 ? 1 : 0;
    const auto [least, most] = std::ranges::minmax(values.values);
    whole_[node_of(cell)] = least;
    if (least == most) return;
    for (size_t i = 0; i < d; ++i) {  // Each pass turns the first axis from parts to nodes, and puts it last.
      values.rows = shares_.columns;
      values.columns = values.values.size() / values.rows;
      values = transpose(multiply(shares_, values));
    }
    for (size_t k = 0; k < values.values.size(); ++k) {
      Index node{};
      for (size_t i = d, rest = k; i-- > 0; rest /= sharing)
        node[i] = grid_.axes[i].folded(cell[i] + rest % sharing, reach);
      all[node_of(node)] += values.values[k];
    }
  }

  void share_whole(size_t i) {
    const Axis& axis = grid_.axes[i];
    const size_t inner = grid_.stride(i);
    Vector shared(whole_.size());
    for (size_t j = 0; j < sharing; ++j) {
      const double share = sum(shares_.row(j));
      for (size_t cell = 0; cell < axis.cells; ++cell) {
        const size_t node = axis.folded(cell + j, reach);
        for (size_t line = 0; line < shared.size(); line += axis.cells * inner) {
          for (size_t k = line; k < line + inner; ++k) shared[node * inner + k] += share * whole_[cell * inner + k];
        }
      }
    }
    whole_ = std::move(shared);
  }

  const Grid& grid_;
  const Condition& region_;
  Vector whole_;  // One for each cell that lies inside.
  std::vector<Index> cut_;
  Matrix shares_;
  std::array<std::map<size_t, Vector>, max_grid_dimension> faces_;
};

}  // namespace

Vector region_weights(const Grid& grid, const Condition& region) {
  if (!grid.is_lattice) return Cells(grid, region).weights();
  Vector inside(grid.size());
  region(grid.points(), inside);
  for (double& each : inside) each = each != 0 ? 1 : 0;
  return inside;
}

}  // namespace sgdcast
