#include "fokker_planck/operator.hpp"

#include "fokker_planck/fitted.hpp"
#include "linear/krylov.hpp"

namespace sgdcast {
namespace {

constexpr double largest_dissected = 5e5;  // Cells.
constexpr double largest_band = 5e7;       // Numbers in the factors.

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
      throw SolverError("an implicit step did not converge; leave `integrator` at its default");
    rough_->roughly_forward(solution);
    std::ranges::copy(solution, masses.begin());
  }

 private:
  FluxOperator& op_;
  double shift_;
  std::unique_ptr<Resolvent> rough_;
};

}  // namespace

FluxOperator::FluxOperator(const DriftDiffusion& model, const HigherTerms& higher, const Grid& grid, Flux flux,
                           Effort& effort, size_t half)
    : coefficients_(model, grid, effort), effort_(effort), flux_(flux) {
  if (flux == Flux::central) central_ = std::make_unique<CentralFluxes>(coefficients_, higher, half, effort.threads());
  count_cost();
}

void FluxOperator::set_time(double time) {
  if (!coefficients_.set_time(time)) return;
  assembled_.reset();
  fitted_.reset();
  frequency_.reset();
  if (central_) central_->set_time(time);
  count_cost();
}

void FluxOperator::count_cost() {
  cost_ =
      central_ ? central_->cost() : (flux_ == Flux::upwind ? 32.0 : 16.0) * grid().size() * grid().dimension() + 300;
}

void FluxOperator::apply(View masses, Span out) {
  effort_.spend(cost());
  if (!central_) return fitted().forward(masses, out);
  central_->apply(masses, [&](size_t first, View piece) {
    std::ranges::copy(piece, out.subspan(first).begin());
    return 0.0;
  });
}

PiecewiseMap FluxOperator::counted_map() {
  return [this, whole = in_one_piece([this](View masses, Span out) { fitted().forward(masses, out); })](
             View masses, const PieceUse& use) {
    effort_.spend(cost() + 3.0 * masses.size());
    return central_ ? central_->apply(masses, use) : whole(masses, use);
  };
}

double FluxOperator::stiffness() {
  return central_ ? central_->stiffness() : flux_ == Flux::upwind ? fitted().radius() : 2 * max_abs(fitted().outflow);
}

double FluxOperator::speed() const {
  double total = 0;
  for (size_t i = 0; i < grid().dimension(); ++i) total += max_abs(coefficients_.drift(i));
  return total;
}

double FluxOperator::frequency() {
  if (frequency_) return *frequency_;
  double around = 0;
  double across = 0;
  for (size_t i = 0; i < grid().dimension(); ++i) {
    const double crossings = sum_abs(coefficients_.drift(i)) / grid().size() / grid().axes[i].cells;
    grid().axes[i].is_periodic() ? around += 2 * pi* crossings : across += 2 * crossings;
  }
  return frequency_.emplace(around + (grid().dimension() > 1 ? std::min(across, coefficients_.rotation()) : 0));
}

void FluxOperator::diagonal(Span out) const {
  std::ranges::fill(out, 0);
  for (size_t i = 0; i < grid().dimension(); ++i) add_scaled(out, central_ ? -2.85 : -2, coefficients_.diffusion(i, i));
}

size_t FluxOperator::bandwidth() const {
  if (grid().dimension() > 1 || grid().axes[0].is_periodic()) return 0;
  return reach();
}

std::pair<double, double> FluxOperator::direct_costs() const {
  const double size = grid().size();
  if (!central_ && grid().dimension() == 2 && size < largest_dissected)
    return flux_ == Flux::upwind ? std::pair(size * (200 * std::sqrt(size) + 2000), 1000 * size)
                                 : std::pair(size * (10 * std::sqrt(size) + 2000), 200 * size);
  const double band = size / grid().longest() * reach() + 4;
  return 2 * size * band > largest_band ? std::pair(inf, inf) : std::pair(size * band * band, 4 * size * band);
}

const JumpChain& FluxOperator::fitted() {
  const Condition no_target;
  if (!fitted_) fitted_ = fitted_chain(coefficients_, {grid(), no_target}, {nullptr, flux_ == Flux::upwind}, effort_);
  return *fitted_;
}

const JumpChain& FluxOperator::chain() {
  if (!central_) return fitted();
  if (!assembled_) assembled_ = central_->assemble(effort_);
  return *assembled_;
}

std::unique_ptr<Resolvent> FluxOperator::resolvent(double shift, double uses) {
  const auto [factorising, solving] = direct_costs();
  const bool assembles =
      !central_ || grid().dimension() == 1 || factorising + uses * solving < uses * 20 * (3 * cost() + solving / 4);
  if (assembles) return make_resolvent(chain(), grid(), shift, effort_, central_ ? 1e6 : uses);
  return std::make_unique<Corrected>(*this, shift, uses);
}

}  // namespace sgdcast
