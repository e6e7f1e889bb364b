#include "fokker_planck/operator.hpp"

#include "fokker_planck/fitted.hpp"
#include "linear/krylov.hpp"

namespace sgdcast {
namespace {

SGDCAST_KERNEL void multiply_entries(View a, View b, Span out) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = a[i] * b[i];
}

// GMRES on the central operator, preconditioned by the fitted one.
class Corrected final : public Resolvent {
 public:
  Corrected(FluxOperator& op, double shift, double uses)
      : op_(op), shift_(shift), rough_(make_resolvent(op.fitted(), op.grid(), shift, op.effort(), uses / 10)) {}

  bool is_direct() const override { return false; }
  void backward(Span /*f*/) const override { throw std::logic_error("the central operator is solved forward only"); }

  void forward(Span masses) const override {
    Vector work(masses.size());
    const LinearMap system = [&](View in, Span out) {
      std::ranges::copy(in, work.begin());
      rough_->roughly_forward(work);
      op_.apply(work, out);
      op_.effort().spend(40.0 * out.size());
      for (size_t i = 0; i < out.size(); ++i) out[i] = shift_ * work[i] - out[i];
    };
    Vector solution(masses.begin(), masses.end());
    if (!solve_gmres(system, masses, solution, 1e-10, 1000, 40))
      throw SolverError("an implicit step did not converge; try fokker_planck.integrator = \"auto\"");
    rough_->roughly_forward(solution);
    std::ranges::copy(solution, masses.begin());
  }

 private:
  FluxOperator& op_;
  double shift_;
  std::unique_ptr<Resolvent> rough_;
};

// Calls visit(node, weight) for the entries in the column of an axis operator that belongs to one node.
template <class Visit>
void for_each_in_column(const Grid& grid, size_t axis, const AxisOperator& op, size_t node, Visit visit) {
  const auto cells = static_cast<std::ptrdiff_t>(grid.axes[axis].cells);
  const auto own = static_cast<std::ptrdiff_t>(grid.dimension() == 1 ? node : grid.index(node, axis));
  const auto stride = static_cast<std::ptrdiff_t>(grid.stride(axis));
  for (size_t offset = 0; offset < op.weights.rows; ++offset) {
    std::ptrdiff_t row = own + static_cast<std::ptrdiff_t>(op.reach) - static_cast<std::ptrdiff_t>(offset);
    if (grid.axes[axis].is_periodic()) row = (row + 4 * cells) % cells;
    if (row >= 0 && row < cells && op.weights(offset, row) != 0)
      visit(node + (row - own) * stride, op.weights(offset, row));
  }
}

}  // namespace

FluxOperator::FluxOperator(const DriftDiffusion& model, const HigherTerms& higher, const Grid& grid, Flux flux,
                           Effort& effort, size_t half)
    : coefficients_(model, grid, effort), flux_(flux), effort_(effort) {
  if (flux == Flux::fitted) return;
  for (const Axis& axis : grid.axes) {
    first_.push_back(conservative_derivative(axis, 1, half));
    second_.push_back(conservative_derivative(axis, 2, half));
    if (grid.dimension() > 1) pointwise_.push_back(pointwise_derivative(axis, half));
  }
  for (size_t k = 3; k <= higher.order; ++k)
    higher_.push_back(conservative_derivative(grid.axes[0], k, half + (k - 2) / 2));
  if (higher_.empty()) return;
  fill_higher_ = higher.bind(grid.points());
  // Central odd derivatives do not see the shortest wave, so an eighth difference damps it, as upwinding would.
  higher_.push_back(
      conservative_derivative(grid.axes[0], std::max<size_t>(8, higher.order / 4 * 4 + 4), higher_.back().reach + 1));
  higher_coefficients_ = Matrix(higher_.size(), grid.size());
}

void FluxOperator::set_time(double time) {
  if (!coefficients_.set_time(time)) return;
  central_.reset();
  fitted_.reset();
  has_cross_terms_ = false;
  for (size_t i = 0; i < grid().dimension(); ++i) {
    for (size_t j = 0; j < i; ++j) has_cross_terms_ = has_cross_terms_ || sum_abs(coefficients_.diffusion(i, j)) > 0;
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

double FluxOperator::cost() const {
  const double d = grid().dimension();
  const double terms = flux_ == Flux::fitted ? 2 * d : 2 * d + higher_.size() + (has_cross_terms_ ? d * (d - 1) : 0);
  return grid().size() * 8 * terms + 300;
}

void FluxOperator::apply(View masses, Span out) {
  effort_.spend(cost());
  if (flux_ == Flux::fitted) return fitted().forward(masses, out);
  flow_.resize(masses.size());
  product_.resize(masses.size());
  std::ranges::fill(out, 0);
  for (size_t i = 0; i < grid().dimension(); ++i) {
    multiply_entries(coefficients_.drift(i), masses, flow_);
    for (size_t j = 0; j < grid().dimension(); ++j) {
      if (j != i && !has_cross_terms_) continue;
      multiply_entries(coefficients_.diffusion(i, j), masses, product_);
      j == i ? second_[i].add(grid(), i, 1, product_, out) : pointwise_[j].add(grid(), j, -1, product_, flow_);
    }
    first_[i].add(grid(), i, -1, flow_, out);
  }
  for (size_t k = 0; k < higher_.size(); ++k) {
    multiply_entries(higher_coefficients_.row(k), masses, product_);
    higher_[k].add(grid(), 0, 1, product_, out);
  }
}

double FluxOperator::stiffness() const {
  double bound = 0;
  for (size_t i = 0; i < grid().dimension(); ++i)
    bound += 6.5 * max_abs(coefficients_.diffusion(i, i)) + 1.8 * max_abs(coefficients_.drift(i));
  return bound;
}

double FluxOperator::frequency() const {
  double bound = 0;
  for (size_t i = 0; i < grid().dimension(); ++i) {
    const Axis& axis = grid().axes[i];
    if (axis.is_periodic() || grid().dimension() > 1)
      bound += (axis.is_periodic() ? 2 * pi : 2) * sum_abs(coefficients_.drift(i)) / grid().size() / axis.cells;
  }
  return bound;
}

void FluxOperator::diagonal(Span out) const {
  std::ranges::fill(out, 0);
  for (size_t i = 0; i < grid().dimension(); ++i)
    add_scaled(out, flux_ == Flux::fitted ? -2 : -2.85, coefficients_.diffusion(i, i));
}

size_t FluxOperator::bandwidth() const {
  if (grid().dimension() > 1 || grid().axes[0].is_periodic()) return 0;
  return flux_ == Flux::fitted ? 1 : higher_.empty() ? first_[0].reach : higher_.back().reach;
}

std::pair<double, double> FluxOperator::direct_costs() const {
  const double size = grid().size();
  const double band = size / grid().longest() * (flux_ == Flux::fitted ? 1 : first_[0].reach) + 4;
  return 2 * size * band > 5e7 ? std::pair(inf, inf) : std::pair(size * band * band, 4 * size * band);
}

const JumpChain& FluxOperator::fitted() {
  if (!fitted_) fitted_ = fitted_chain(coefficients_, {}, effort_);
  return *fitted_;
}

const JumpChain& FluxOperator::chain() {
  if (flux_ == Flux::fitted) return fitted();
  if (!central_) central_ = assemble();
  return *central_;
}

JumpChain FluxOperator::assemble() const {
  const Grid& grid = this->grid();
  const size_t d = grid.dimension();
  effort_.spend(grid.size() * (has_cross_terms_ ? 800.0 * d * (d - 1) : 200.0 * d));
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
      for (size_t j = 0; j < d && has_cross_terms_; ++j) {
        if (j == i) continue;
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

std::unique_ptr<Resolvent> FluxOperator::resolvent(double shift, double uses) {
  const auto [factorising, solving] = direct_costs();
  const bool assembles = flux_ == Flux::fitted || grid().dimension() == 1 ||
                         factorising + uses * solving < uses * 20 * (3 * cost() + solving / 4);
  if (assembles) return make_resolvent(chain(), grid(), shift, effort_, flux_ == Flux::fitted ? uses : 1e6);
  return std::make_unique<Corrected>(*this, shift, uses);
}

}  // namespace sgdcast
