#include "fokker_planck/central.hpp"

#include <utility>

namespace sgdcast {
namespace {

std::vector<AxisDerivatives> derivatives_of(const Grid& grid, size_t half) {
  std::vector<AxisDerivatives> all;
  all.reserve(grid.dimension());
  for (const Axis& axis : grid.axes) {
    all.push_back({conservative_derivative(axis, 1, half), conservative_derivative(axis, 2, half),
                   grid.dimension() > 1 ? std::optional(pointwise_derivative(axis, half)) : std::nullopt});
  }
  return all;
}

// Calls visit(node, weight) for the entries in the column of an axis operator that belongs to one node.
template <class Visit>
void for_each_in_column(const Grid& grid, size_t axis, const AxisOperator& op, size_t node, Visit visit) {
  const auto cells = static_cast<std::ptrdiff_t>(grid.axes[axis].cells);
  const auto own = static_cast<std::ptrdiff_t>(grid.dimension() == 1 ? node : grid.index(node, axis));
  const auto stride = static_cast<std::ptrdiff_t>(grid.stride(axis));
  for (size_t offset = 0; offset <= 2 * op.reach(); ++offset) {
    std::ptrdiff_t row = own + static_cast<std::ptrdiff_t>(op.reach()) - static_cast<std::ptrdiff_t>(offset);
    if (grid.axes[axis].is_periodic()) row = (row + 4 * cells) % cells;
    if (row >= 0 && row < cells && op.row(row)[offset] != 0) visit(node + (row - own) * stride, op.row(row)[offset]);
  }
}

}  // namespace

CentralFluxes::CentralFluxes(const GridCoefficients& coefficients, const HigherTerms& higher, size_t half, int threads)
    : coefficients_(coefficients), derivatives_(derivatives_of(grid(), half)) {
  if (grid().dimension() > 1) {
    sweep_.emplace(coefficients, derivatives_, threads);
    return;
  }
  line_.emplace(grid().size());
  for (size_t k = 3; k <= higher.order; ++k)
    higher_.push_back(conservative_derivative(grid().axes[0], k, half + (k - 2) / 2));
  if (higher_.empty()) return;
  fill_higher_ = higher.bind(grid().points());
  // Central odd derivatives do not see the shortest wave, so an eighth difference damps it, as upwinding would.
  higher_.push_back(conservative_derivative(grid().axes[0], std::max<size_t>(8, higher.order / 4 * 4 + 4),
                                            higher_.back().reach() + 1));
  higher_coefficients_ = Matrix(higher_.size(), grid().size());
}

void CentralFluxes::set_time(double time) {
  is_line_set_ = false;
  if (higher_.empty()) return;
  fill_higher_(time, Span(higher_coefficients_.values).first((higher_.size() - 1) * grid().size()));
  const size_t terms = higher_.size() - 1;
  const Span damping = higher_coefficients_.row(terms);
  std::ranges::fill(damping, 0);
  for (size_t k = 0; k < terms; ++k) {
    scale(higher_coefficients_.row(k), std::pow(-1 / grid().axes[0].step(), k + 3));
    for (size_t node = 0; k % 2 == 0 && node < damping.size(); ++node)
      damping[node] -= std::abs(higher_coefficients_(k, node)) / 32;
  }
}

size_t CentralFluxes::cross_terms() const {
  const size_t d = grid().dimension();
  size_t count = 0;
  for (size_t k = 0; k < d * d; ++k) count += coefficients_.couples(k / d, k % d) ? 1 : 0;
  return count;
}

double CentralFluxes::cost() const {
  return grid().size() * 2.0 * (2 * grid().dimension() + 4 * higher_.size() + cross_terms()) + 150;
}

// The factors are the peaks of the stencils' symbols. A cross term peaks at a longer wave than the others, and so adds
// far less than its own peak of 6.
double CentralFluxes::stiffness() const {
  constexpr double first_peak = 1.75;
  constexpr double second_peak = 6.6;
  constexpr double cross_peak = 2.7;
  Vector bounds(grid().size());
  double everywhere = 0;
  const auto add = [&](double peak, View coefficient) {
    for (size_t node = 0; node < bounds.size(); ++node) bounds[node] += peak * std::abs(coefficient[node]);
  };
  for (size_t i = 0; i < grid().dimension(); ++i) {
    add(first_peak, coefficients_.drift(i));
    for (size_t j = 0; j <= i; ++j) {
      const double peak = i == j ? second_peak : cross_peak;
      const std::optional<double> value = coefficients_.uniform(i, j);
      everywhere += peak * std::abs(value.value_or(0));
      if (!value) add(peak, coefficients_.diffusion(i, j));
    }
  }
  return everywhere + max_abs(bounds);
}

double CentralFluxes::apply(View masses, const PieceUse& use) {
  if (sweep_) return sweep_->apply(masses, use);
  LineBand& line = line_.value();
  if (!std::exchange(is_line_set_, true))
    line.set(derivatives_[0].first, coefficients_.drift(0), derivatives_[0].second, coefficients_.diffusion(0, 0));
  const View lower = line.times(masses);
  if (higher_.empty()) return use(0, lower);
  Vector rate(lower.begin(), lower.end());
  Vector product(rate.size());
  for (size_t k = 0; k < higher_.size(); ++k) {
    std::ranges::transform(higher_coefficients_.row(k), masses, product.begin(), std::multiplies());
    higher_[k].add(product, rate);
  }
  return use(0, rate);
}

JumpChain CentralFluxes::assemble(Effort& effort) const {
  const Grid& grid = this->grid();
  const size_t d = grid.dimension();
  effort.spend(grid.size() * std::max(800.0 * cross_terms(), 200.0 * d));
  const bool leaks = !higher_.empty() || grid.absorbs();
  JumpChain chain;
  chain.rates.reserve(8 * d * grid.size());
  chain.targets.reserve(8 * d * grid.size());
  Vector sums(grid.size());
  std::vector<size_t> touched;
  for (size_t node = 0; node < sums.size(); ++node) {
    const auto add_column = [&](size_t axis, const AxisOperator& op, size_t from, double factor) {
      for_each_in_column(grid, axis, op, from, [&](size_t to, double weight) {
        if (sums[to] == 0) touched.push_back(to);
        sums[to] += factor * weight;
      });
    };
    for (size_t i = 0; i < d; ++i) {
      add_column(i, derivatives_[i].first, node, -coefficients_.drift(i)[node]);
      add_column(i, derivatives_[i].second, node, coefficients_.diffusion(i, i)[node]);
      for (size_t j = 0; j < d; ++j) {
        if (!coefficients_.couples(i, j)) continue;
        for_each_in_column(grid, j, derivatives_[j].pointwise.value(), node, [&](size_t via, double weight) {
          add_column(i, derivatives_[i].first, via, weight * coefficients_.diffusion(i, j)[node]);
        });
      }
    }
    for (size_t k = 0; k < higher_.size(); ++k) add_column(0, higher_[k], node, higher_coefficients_(k, node));
    double total = 0;
    const double own = std::abs(sums[node]);
    for (const size_t to : touched) {
      total += sums[to];
      if (to != node && sums[to] != 0) chain.add(to, sums[to]);
      sums[to] = 0;
    }
    touched.clear();
    chain.finish_node(0, leaks && std::abs(total) > 1e-9 * own ? -total : 0);
  }
  return chain;
}

}  // namespace sgdcast
