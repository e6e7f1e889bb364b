#include "fokker_planck/balance.hpp"

#include "grid/potential.hpp"

namespace sgdcast {
namespace {

constexpr double link_share = 1e-4;  // Of the tolerance.
constexpr double rounding = 1e-12;

size_t next_node(const Grid& grid, size_t node, size_t axis) {
  const size_t cells = grid.axes[axis].cells;
  return grid.index(node, axis) + 1 < cells ? node + grid.stride(axis) : node - (cells - 1) * grid.stride(axis);
}

// Towards a singular wall the masses go on as a geometric series. False if it has no sum.
bool add_tails(const Grid& grid, Span logs) {
  for (size_t k = 0; k < 2 * grid.dimension(); ++k) {
    const size_t i = k / 2;
    for (size_t node = 0; grid.axes[i].holds_tail[k % 2] && node < logs.size(); ++node) {
      if (grid.index(node, i) != k % 2 * (grid.axes[i].cells - 1)) continue;
      const double fall = logs[node] - logs[k % 2 == 0 ? node + grid.stride(i) : node - grid.stride(i)];
      if (!(fall < 0)) return false;
      logs[node] -= std::log(-std::expm1(fall));
    }
  }
  return true;
}

}  // namespace

Matrix link_peclets(const DriftDiffusion& model, const Grid& grid, double tolerance, Effort& effort) {
  if (model.depends_on_time() || model.enclose(grid.box(), 0, 0).is_sampled) return {};
  const size_t d = grid.dimension();
  Matrix from(d, grid.size());
  from.values = grid.points();
  Matrix peclets(d, grid.size());
  for (size_t i = 0; i < d; ++i) {
    const Axis& axis = grid.axes[i];
    const size_t stride = grid.stride(i);
    Vector x = axis.nodes();
    x.push_back(axis.is_periodic() ? x[0] + axis.length() : x.back());
    Vector narrowing(axis.cells, axis.is_periodic() ? 0 : inf);
    for (size_t k = 0; k + 1 < axis.cells; ++k) narrowing[k] = std::log(axis.width(x[k]) / axis.width(x[k + 1]));
    Matrix to = from;
    for (size_t node = 0; node < to.columns; ++node)
      to(i, node) = std::min(x[node / stride % axis.cells + 1], axis.edge(1));
    const double allowed = std::max(link_share * tolerance, rounding);
    Vector falls = potential_falls(model, 0, from, to, allowed, &effort);
    if (axis.is_periodic()) {  // The last link goes on from the other end.
      Matrix wrapped = from;
      for (size_t node = 0; node < to.columns; ++node) {
        const bool is_last = node / stride % axis.cells + 1 == axis.cells;
        wrapped(i, node) = is_last ? axis.edge(0) : x[0];
        to(i, node) = x[0];
      }
      add_scaled(falls, 1, potential_falls(model, 0, wrapped, to, allowed, &effort));
    }
    for (size_t node = 0; node < falls.size(); ++node)
      peclets(i, node) = falls[node] + narrowing[node / stride % axis.cells];
  }
  return peclets;
}

std::optional<Vector> balanced_masses(const GridCoefficients& coefficients, const Matrix& peclets, double tolerance) {
  const Grid& grid = coefficients.grid();
  if (peclets.empty() || !(coefficients.is_diagonal() || coefficients.has_constant_diffusion())) return std::nullopt;
  const auto rise = [&](size_t node, size_t next, size_t axis) {
    const View diffusion = coefficients.diffusion(axis, axis);
    return peclets(axis, node) + (diffusion[node] == diffusion[next] ? 0 : std::log(diffusion[node] / diffusion[next]));
  };
  // Each node follows from the one before it, along the last axis on which there is one. The other links must agree.
  Vector logs(grid.size());
  for (size_t node = 1; node < logs.size(); ++node) {
    size_t axis = grid.dimension() - 1;
    while (grid.index(node, axis) == 0) --axis;
    logs[node] = logs[node - grid.stride(axis)] + rise(node - grid.stride(axis), node, axis);
  }
  if (!all_finite(logs)) return std::nullopt;
  const double allowed = tolerance / 10 + 100 * rounding * (1 + max_abs(logs));
  for (size_t axis = 0; axis < grid.dimension(); ++axis) {
    for (size_t node = 0; node < logs.size(); ++node) {
      const size_t next = next_node(grid, node, axis);
      if (next < node && !grid.axes[axis].is_periodic()) continue;
      if (!(std::abs(logs[node] + rise(node, next, axis) - logs[next]) <= allowed)) return std::nullopt;
    }
  }
  if (!add_tails(grid, logs)) return std::nullopt;
  const double highest = std::ranges::max(logs);
  for (double& value : logs) value = std::exp(value - highest);
  scale(logs, 1 / sum(logs));
  return logs;
}

}  // namespace sgdcast
