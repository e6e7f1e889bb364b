#include "fokker_planck/central.hpp"

namespace sgdcast {
namespace {

SGDCAST_KERNEL void multiply_entries(const double* a, const double* b, Span out) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = a[i] * b[i];
}

SGDCAST_KERNEL void multiply_all(double a, const double* b, Span out) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = a * b[i];
}

// Calls visit(node, weight) for the entries in the column of an axis operator that belongs to one node.
template <class Visit>
void for_each_in_column(const Grid& grid, size_t axis, const AxisOperator& op, size_t node, Visit visit) {
  const auto cells = static_cast<std::ptrdiff_t>(grid.axes[axis].cells);
  const auto own = static_cast<std::ptrdiff_t>(grid.dimension() == 1 ? node : grid.index(node, axis));
  const auto stride = static_cast<std::ptrdiff_t>(grid.stride(axis));
  for (size_t offset = 0; offset < op.weights().rows; ++offset) {
    std::ptrdiff_t row = own + static_cast<std::ptrdiff_t>(op.reach()) - static_cast<std::ptrdiff_t>(offset);
    if (grid.axes[axis].is_periodic()) row = (row + 4 * cells) % cells;
    if (row >= 0 && row < cells && op.weights()(offset, row) != 0)
      visit(node + (row - own) * stride, op.weights()(offset, row));
  }
}

}  // namespace

CentralFluxes::CentralFluxes(const GridCoefficients& coefficients, const HigherTerms& higher, size_t half)
    : coefficients_(coefficients), flow_(grid().dimension() == 1 ? grid().size() : grid().stride(0)), product_(flow_) {
  if (grid().dimension() > 1) {
    // An odd number of cache lines apart, or the rows could all compete for the same few places in the cache.
    flows_ = Matrix(2 * half + 1, 8 * ((flow_.size() + 7) / 8 | 1U));
    diffusions_.assign(grid().dimension(), flows_);
  }
  for (const Axis& axis : grid().axes) {
    first_.push_back(conservative_derivative(axis, 1, half));
    second_.push_back(conservative_derivative(axis, 2, half));
    if (grid().dimension() > 1) pointwise_.push_back(pointwise_derivative(axis, half));
  }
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
  for (size_t i = 0; i < grid().dimension(); ++i) {
    for (size_t j = 0; j <= i; ++j) {
      const View values = coefficients_.diffusion(i, j);
      const bool varies = std::ranges::adjacent_find(values, std::not_equal_to()) != values.end();
      uniform_[i][j] = uniform_[j][i] = varies ? std::nullopt : std::optional(values[0]);
    }
  }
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
  for (size_t k = 0; k < d * d; ++k) count += couples(k / d, k % d) ? 1 : 0;
  return count;
}

double CentralFluxes::cost() const {
  return grid().size() * 4.0 * (2 * grid().dimension() + higher_.size() + cross_terms()) + 300;
}

// The factors are the peaks of the stencils' symbols. A cross term peaks at a longer wave than the others, so less than
// its own peak of 3 covers the sum.
double CentralFluxes::stiffness() const {
  constexpr double first_peak = 1.8;
  constexpr double second_peak = 6.6;
  Vector bounds(grid().size());
  const auto add = [&](double peak, View coefficient) {
    for (size_t node = 0; node < bounds.size(); ++node) bounds[node] += peak * std::abs(coefficient[node]);
  };
  for (size_t i = 0; i < grid().dimension(); ++i) {
    add(first_peak, coefficients_.drift(i));
    add(second_peak, coefficients_.diffusion(i, i));
    for (size_t j = 0; j < i; ++j) {
      if (couples(i, j)) add(4, coefficients_.diffusion(i, j));
    }
  }
  return max_abs(bounds);
}

View CentralFluxes::diffused(size_t i, size_t j, View masses, size_t first, Span out) const {
  if (const std::optional<double> value = uniform_[i][j]) {
    multiply_all(*value, &masses[first], out);
  } else {
    multiply_entries(&coefficients_.diffusion(std::max(i, j), std::min(i, j))[first], &masses[first], out);
  }
  return out;
}

void CentralFluxes::fill_flow(size_t axis, View masses, size_t first, Span flow) {
  multiply_entries(&coefficients_.drift(axis)[first], &masses[first], flow);
  for (size_t j = 1; j < grid().dimension(); ++j) {
    if (couples(axis, j)) pointwise_[j].add(grid().stride(j), -1, diffused(axis, j, masses, first, product_), flow);
  }
}

void CentralFluxes::add_divergence(size_t axis, View masses, size_t first, Span out) {
  const size_t stride = grid().stride(axis);
  second_[axis].add(stride, 1, diffused(axis, axis, masses, first, product_), out);
  first_[axis].add(stride, -1, flow_, out);
}

// One sweep along the first axis. What its stencils need is kept for a few slabs only, and so stays in the cache.
void CentralFluxes::apply_by_slabs(View masses, Span out) {
  const Axis& axis = grid().axes[0];
  const size_t slab = flow_.size();
  const size_t reach = first_[0].reach();
  for (size_t turn = 0; turn < axis.cells + 2 * reach; ++turn) {  // It takes in slab turn - reach.
    const size_t slot = turn % flows_.rows;
    const size_t ahead = (turn + reach * axis.cells - reach) % axis.cells * slab;
    if (axis.is_periodic() || (turn >= reach && turn < axis.cells + reach)) {
      fill_flow(0, masses, ahead, flows_.row(slot).first(slab));
      for (size_t j = 0; j < grid().dimension(); ++j) {
        if (j == 0 || couples(0, j)) diffused(0, j, masses, ahead, diffusions_[j].row(slot).first(slab));
      }
    }
    if (turn < 2 * reach) continue;
    const size_t k = turn - 2 * reach;
    const Span own = out.subspan(k * slab, slab);
    std::ranges::fill(own, 0);
    second_[0].add_row(k, 1, diffusions_[0], own);
    first_[0].add_row(k, -1, flows_, own);
    for (size_t i = 1; i < grid().dimension(); ++i) {
      fill_flow(i, masses, k * slab, flow_);
      if (couples(i, 0)) pointwise_[0].add_row(k, -1, diffusions_[i], flow_);
      add_divergence(i, masses, k * slab, own);
    }
  }
}

void CentralFluxes::apply(View masses, Span out) {
  if (grid().dimension() > 1) return apply_by_slabs(masses, out);
  std::ranges::fill(out, 0);
  fill_flow(0, masses, 0, flow_);
  add_divergence(0, masses, 0, out);
  for (size_t k = 0; k < higher_.size(); ++k) {
    multiply_entries(higher_coefficients_.row(k).data(), masses.data(), product_);
    higher_[k].add(1, 1, product_, out);
  }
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
      add_column(i, first_[i], node, -coefficients_.drift(i)[node]);
      add_column(i, second_[i], node, coefficients_.diffusion(i, i)[node]);
      for (size_t j = 0; j < d; ++j) {
        if (!couples(i, j)) continue;
        for_each_in_column(grid, j, pointwise_[j], node, [&](size_t via, double weight) {
          add_column(i, first_[i], via, weight * coefficients_.diffusion(i, j)[node]);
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
