#include "grid/start.hpp"

namespace sgdcast {
namespace {

bool is_inside(const Grid& grid, View point) {
  for (size_t axis = 0; axis < point.size(); ++axis) {
    const Axis& a = grid.axes[axis];
    if (!a.is_periodic() && (point[axis] < a.edge(0) || point[axis] > a.edge(1))) return false;
  }
  return true;
}

void deposit_point(const Grid& grid, View point, double weight, size_t width, Vector& masses) {
  std::array<Stencil, max_grid_dimension> stencils;
  for (size_t axis = 0; axis < point.size(); ++axis) {
    stencils[axis] = stencil(grid.axes[axis], grid.axes[axis].position(point[axis]), width,
                             width > 2 ? Edges::extrapolate : Edges::clamp);
  }
  for_each_weight(grid, stencils, weight, [&](size_t node, double share) { masses[node] += share; });
}

// `factor` is the covariance's Cholesky factor.
Vector sampled_gaussian(const Grid& grid, View mean, const Matrix& factor) {
  const Vector points = grid.points();
  Vector masses = grid.volumes();
  const size_t size = masses.size();
  for (size_t node = 0; node < size; ++node) {
    std::array<double, max_grid_dimension> z{};
    for (size_t i = 0; i < mean.size(); ++i) {
      z[i] = points[i * size + node] - mean[i];
      for (size_t j = 0; j < i; ++j) z[i] -= factor(i, j) * z[j];
      z[i] /= factor(i, i);
    }
    const double distance = z[0] * z[0] + z[1] * z[1] + z[2] * z[2];
    masses[node] *= distance < 1200 ? std::exp(-distance / 2) : 0;
  }
  return masses;
}

// The midpoint rule along each column of the factor, with points at most a deviation and half a cell apart.
Vector deposited_gaussian(const Grid& grid, View mean, const Matrix& factor, size_t width) {
  const size_t d = mean.size();
  constexpr double reach = 6.5;
  const double most = d == 1 ? 1e5 : d == 2 ? 1000 : 60;
  std::array<size_t, max_grid_dimension> counts{1, 1, 1};
  for (size_t j = 0; j < d; ++j) {
    double cells = 0;
    for (size_t i = 0; i < d; ++i) cells = std::max(cells, std::abs(factor(i, j)) / grid.axes[i].width(mean[i]));
    if (cells > 0) counts[j] = ceil_size(std::min(most, 2 * reach * std::max(1.0, 2 * cells))) | 1U;
  }
  Vector masses(grid.size());
  Vector point(d);
  for (size_t k = 0; k < counts[0] * counts[1] * counts[2]; ++k) {
    std::ranges::copy(mean, point.begin());
    double distance = 0;
    for (size_t j = 0, rest = k; j < d; rest /= counts[j++]) {
      const double z = reach * ((2.0 * (rest % counts[j]) + 1) / counts[j] - 1);
      distance += z * z;
      for (size_t i = 0; i < d; ++i) point[i] += factor(i, j) * z;
    }
    if (distance == 0 || (distance < reach * reach && is_inside(grid, point)))
      deposit_point(grid, point, std::exp(-distance / 2), width, masses);
  }
  return masses;
}

}  // namespace

Matrix square_matrix(View values, size_t size) {
  Matrix matrix(size, size);
  std::ranges::copy(values, matrix.values.begin());
  return matrix;
}

bool has_density(View covariance, size_t dimension) {
  const Matrix factor = cholesky(square_matrix(covariance, dimension));
  for (size_t i = 0; i < dimension; ++i) {
    if (factor(i, i) == 0) return false;
  }
  return true;
}

Vector deposit(const Grid& grid, const Cloud& cloud, size_t width) {
  Vector masses(grid.size());
  for (size_t k = 0; k < cloud.weights.size(); ++k)
    deposit_point(grid, cloud.points.row(k), cloud.weights[k], width, masses);
  return masses;
}

Vector gaussian_masses(const Grid& grid, View mean, View covariance, size_t width) {
  const Matrix factor = cholesky(square_matrix(covariance, mean.size()));
  bool resolved = true;
  for (size_t i = 0; i < mean.size(); ++i) {
    double cell = grid.axes[i].width(mean[i]);  // As wide as the earlier axes' cells make it along this one.
    for (size_t j = 0; j < i && resolved; ++j)
      cell = std::max(cell, std::abs(factor(i, j) / factor(j, j)) * grid.axes[j].width(mean[j]) / 2);
    resolved = resolved && factor(i, i) >= 0.9 * cell && !grid.axes[i].is_periodic();
  }
  Vector masses = resolved ? sampled_gaussian(grid, mean, factor) : Vector(1);
  if (!(sum(masses) > 0)) masses = deposited_gaussian(grid, mean, factor, width);
  scale(masses, 1 / sum(masses));
  return masses;
}

}  // namespace sgdcast
