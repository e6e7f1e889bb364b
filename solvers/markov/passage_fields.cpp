#include "markov/passage_fields.hpp"

#include "grid/targets.hpp"

namespace sgdcast {
namespace {

// The nodes of a grid that lie in a window.
struct Part {
  std::vector<Vector> axes;
  std::vector<size_t> nodes{0};
  Vector points;  // (axis, node)
  Vector labels;

  Part(const Grid& grid, const Condition& target, const Box& window) : axes(grid.dimension()) {
    for (size_t i = 0; i < axes.size(); ++i) {
      const Vector all = grid.axes[i].nodes();
      const size_t first = std::ranges::lower_bound(all, window[i][0]) - all.begin();
      axes[i].assign(all.begin() + first, std::ranges::upper_bound(all, window[i][1]));
      std::vector<size_t> longer;
      for (const size_t node : nodes) {
        for (size_t k = 0; k < axes[i].size(); ++k) longer.push_back(node * all.size() + first + k);
      }
      nodes = std::move(longer);
    }
    if (nodes.empty()) throw SolverError("no cell lies within the bounds of the fields; give more `cells`");
    points = product_points(axes);
    labels.resize(nodes.size());
    target(points, labels);
  }
};

}  // namespace

double fields_change(const PassageFields& coarse, const PassageFields& fine, const Condition& target,
                     const Box& window) {
  const Part part(coarse.grid, target, window);
  double worst = 0;
  double time_gap = 0;
  double longest = 0;
  std::array<Stencil, max_grid_dimension> stencils;
  for (size_t p = 0; p < part.nodes.size(); ++p) {
    if (part.labels[p] != 0) continue;
    for (size_t i = 0; i < part.axes.size(); ++i) {
      const Axis& axis = fine.grid.axes[i];
      stencils[i] = stencil(axis, axis.position(part.points[i * part.nodes.size() + p]), 4, Edges::extrapolate);
    }
    bool is_rough = false;
    for_each_weight(fine.grid, stencils, 1, [&](size_t node, double) { is_rough |= fine.is_rough[node] != 0; });
    if (is_rough) continue;
    const auto gap = [&](View few, View many) {
      double value = -few[part.nodes[p]];
      for_each_weight(fine.grid, stencils, 1, [&](size_t node, double share) { value += share * many[node]; });
      return std::abs(value);
    };
    for (size_t k = 0; k < fine.committors.rows; ++k)
      worst = std::max(worst, gap(coarse.committors.row(k), fine.committors.row(k)));
    if (const double own = gap(coarse.time, fine.time); own < inf) {
      time_gap = std::max(time_gap, own);
      longest = std::max(longest, coarse.time[part.nodes[p]]);
    }
  }
  return std::max(worst, longest > 0 ? std::min(time_gap / longest, 10.0) : 0);
}

FieldPicture picture_of(const PassageFields& fields, const Condition& target, const Box& window) {
  const Part part(fields.grid, target, window);
  const size_t count = fields.committors.rows;
  FieldPicture picture{part.axes, Vector(count * part.nodes.size()), Vector(part.nodes.size())};
  for (size_t p = 0; p < part.nodes.size(); ++p) {
    const double label = part.labels[p];
    for (size_t k = 0; k < count; ++k) {
      picture.committor[k * part.nodes.size() + p] = label == 0
                                                         ? std::clamp(fields.committors(k, part.nodes[p]), 0.0, 1.0)
                                                     : target_index(label, count) == k ? 1
                                                                                       : 0;
    }
    picture.mean_time[p] = label == 0 ? std::max(0.0, fields.time[part.nodes[p]]) : 0;
  }
  return picture;
}

}  // namespace sgdcast
