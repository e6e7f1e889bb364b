#include "fokker_planck/coefficients.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "linear/covariance.hpp"

namespace sgdcast {

namespace {

constexpr double slack = 1e-10;  // By which a diffusion may be indefinite and be left as it is.

// Not if they are infinite.
bool is_uniform(View values) { return values.front() == values.back() && distance_l1(values.subspan(1), values) == 0; }

}  // namespace

GridCoefficients::GridCoefficients(const DriftDiffusion& model, const Grid& grid, Effort& effort)
    : grid_(grid),
      effort_(effort),
      depends_on_time_(model.depends_on_time()),
      drift_(grid.dimension(), grid.size()),
      diffusion_(grid.dimension() * grid.dimension(), grid.size()),
      interfaces_(model, grid) {
  effort.spend(300.0 * drift_.values.size() + model.cost() * grid.size());
  bound_ = model.bind(grid.points());
  for (const Axis& axis : grid.axes) {
    Matrix& slopes = slopes_.emplace_back(axis.map.is_even() ? 0 : axis.cells, 2);
    const Vector x = slopes.empty() ? Vector() : axis.nodes();
    for (size_t k = 0; k < slopes.rows; ++k) std::tie(slopes(k, 0), slopes(k, 1)) = axis.map.slopes(x[k]);
  }
}

template <size_t Dimension>
void GridCoefficients::validate(double time) {
  constexpr size_t d = Dimension;
  const bool are_alike = has_constant_diffusion_ && sum_abs(drift_.values) < inf;
  const auto refuse = [&](Option option, const char* fault, size_t node) {
    Vector point;
    for (size_t i = 0; i < d; ++i) point.push_back(grid_.axes[i].at(grid_.index(node, i)));
    throw OptionError(
        option, fmt::format("{} at ({:.6g}){}; correct it, or give `bounds` that leave that state out", fault,
                            fmt::join(point, ", "), depends_on_time_ ? fmt::format(" and t = {:.6g}", time) : ""));
  };
  Matrix given(d, d);
  Matrix meant;
  for (size_t node = 0; node < drift_.columns; ++node) {
    bool is_definite = true;
    const auto entry = [&](size_t i, size_t j) { return diffusion_(i * d + j, node); };
    for (size_t i = 0; i < d; ++i) {
      if (!std::isfinite(drift_(i, node))) refuse(Option::drift, "the drift is not finite", node);
      for (size_t j = 0; j <= i; ++j) {
        const double bound = entry(i, i) * entry(j, j);
        if (!std::isfinite(entry(i, j))) refuse(Option::diffusion, "the diffusion is not finite", node);
        if (!(square(entry(i, j) - entry(j, i)) <= 1e-16 * std::abs(bound)))
          refuse(Option::diffusion, "the diffusion is not symmetric", node);
        is_definite = is_definite && entry(i, i) >= 0 && square(entry(i, j)) <= bound * (1 + slack);
      }
    }
    if (is_definite && d == 3) {
      const double diagonal = entry(0, 0) * entry(1, 1) * entry(2, 2);
      const double rest = 2 * entry(0, 1) * entry(1, 2) * entry(0, 2) - entry(0, 0) * square(entry(1, 2)) -
                          entry(1, 1) * square(entry(0, 2)) - entry(2, 2) * square(entry(0, 1));
      is_definite = diagonal + rest >= -slack * diagonal;
    }
    if (is_definite && are_alike) return;
    if (is_definite) continue;
    const Vector before = given.values;
    for (size_t k = 0; k < d * d; ++k) given.values[k] = diffusion_(k, node);
    if (given.values != before) meant = as_covariance(given).value_or(Matrix());
    if (meant.empty()) refuse(Option::diffusion, "the diffusion is not positive semidefinite", node);
    for (size_t k = 0; k < d * d; ++k) diffusion_(k, node) = meant.values[k];
  }
}

bool GridCoefficients::set_time(double time) {
  if (time == time_ || (time_ > -inf && !depends_on_time_)) return false;
  time_ = time;
  effort_.spend(30.0 * diffusion_.values.size());
  bound_(time, drift_.values, diffusion_.values);
  has_constant_diffusion_ = true;
  for (size_t k = 0; k < diffusion_.rows && has_constant_diffusion_; ++k)
    has_constant_diffusion_ = is_uniform(diffusion_.row(k));
  const size_t d = grid_.dimension();
  d == 1 ? validate<1>(time) : d == 2 ? validate<2>(time) : validate<3>(time);
  interfaces_.average(time, drift_, diffusion_);
  Vector inverse;
  for (size_t i = 0; i < d; ++i) {
    const Axis& axis = grid_.axes[i];
    const Matrix& slopes = slopes_[i];
    inverse.assign(slopes.empty() ? 0 : drift_.columns, 1 / axis.step());
    for (size_t node = 0, stride = grid_.stride(i); node < inverse.size(); ++node) {
      const size_t k = node / stride % axis.cells;
      drift_(i, node) += diffusion_(i * (d + 1), node) * slopes(k, 1) / slopes(k, 0);
      inverse[node] *= slopes(k, 0);
    }
    const auto rescale = [&](Span values) {
      if (slopes.empty()) scale(values, 1 / axis.step());
      for (size_t node = 0; node < inverse.size(); ++node) values[node] *= inverse[node];
    };
    rescale(drift_.row(i));
    for (size_t j = 0; j < d; ++j) {
      rescale(diffusion_.row(i * d + j));
      rescale(diffusion_.row(j * d + i));
    }
  }
  for (size_t i = 0; i < d; ++i) {
    for (size_t j = 0; j <= i; ++j)
      uniform_[i][j] = uniform_[j][i] = is_uniform(diffusion(i, j)) ? std::optional(diffusion(i, j)[0]) : std::nullopt;
  }
  return true;
}

bool GridCoefficients::is_diagonal() const {
  const size_t d = grid_.dimension();
  for (size_t k = 0; k < d * d; ++k) {
    if (k / d < k % d && max_abs(diffusion_.row(k)) > 0) return false;
  }
  return true;
}

bool GridCoefficients::has_inertia() const {
  for (size_t i = 0; grid_.dimension() > 1 && i < grid_.dimension(); ++i) {
    if (max_abs(diffusion(i, i)) == 0 && max_abs(drift(i)) > 0) return true;
  }
  return false;
}

double GridCoefficients::rotation() const {
  const size_t d = drift_.rows;
  std::array<size_t, max_grid_dimension> strides{};
  std::array<size_t, max_grid_dimension> index{};
  std::array<Vector, max_grid_dimension> nodes;
  std::array<Vector, max_grid_dimension> widths;
  for (size_t i = 0; i < d; ++i) {
    strides[i] = grid_.stride(i);
    nodes[i] = grid_.axes[i].nodes();
    widths[i] = grid_.axes[i].widths();
  }
  const auto slope = [&](size_t i, size_t j, size_t node) {  // Of drift i along axis j.
    return (drift_(i, node + strides[j]) - drift_(i, node - strides[j])) * widths[i][index[i]] /
           (nodes[j][index[j] + 1] - nodes[j][index[j] - 1]);
  };
  double largest = 0;
  for (size_t node = 0; node < drift_.columns; ++node) {
    double curl = 0;
    for (size_t i = 0; i < d && index[i] > 0 && index[i] + 1 < nodes[i].size(); ++i) {
      for (size_t j = 0; j < i; ++j) curl += square(slope(i, j, node) - slope(j, i, node));
    }
    largest = std::max(largest, curl);
    for (size_t i = d; i-- > 0; index[i] = 0) {
      if (++index[i] < nodes[i].size()) break;
    }
  }
  return std::sqrt(largest) / 2;
}

}  // namespace sgdcast
