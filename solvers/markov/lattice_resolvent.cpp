#include "markov/lattice_solver.hpp"
#include "markov/resolvents.hpp"

namespace sgdcast {
namespace {

class Lattice final : public Resolvent {
 public:
  Lattice(const JumpChain& chain, Grid grid, double shift, Effort& effort, Successor next)
      : chain_(chain), grid_(std::move(grid)), shift_(shift), effort_(effort), make_next_(std::move(next)) {}

  bool is_direct() const override { return next_ && next_->is_direct(); }
  void backward(Span f) const override {
    if (!solves(Way::backward, f)) next_->backward(f);
  }
  void forward(Span masses) const override {
    if (!solves(Way::forward, masses)) next_->forward(masses);
  }
  void roughly_forward(Span masses) const override { solver(Way::forward).precondition(masses, masses); }

 private:
  using Way = ChainProduct::Way;

  LatticeSolver& solver(Way way) const {
    std::optional<LatticeSolver>& own = solvers_.at(way == Way::forward ? 0 : 1);
    if (!own) own.emplace(chain_, grid_, way, effort_).set_shift(shift_);
    return *own;
  }

  bool solves(Way way, Span x) const {
    if (next_) return false;
    if (solver(way).solve(x, iterated_residual)) return true;
    for (std::optional<LatticeSolver>& each : solvers_) each.reset();
    next_ = make_next_();
    return false;
  }

  const JumpChain& chain_;
  Grid grid_;
  double shift_;
  Effort& effort_;
  Successor make_next_;
  mutable std::array<std::optional<LatticeSolver>, 2> solvers_;
  mutable std::unique_ptr<Resolvent> next_;
};

}  // namespace

std::unique_ptr<Resolvent> lattice_resolvent(const JumpChain& chain, Grid grid, double shift, Effort& effort,
                                             Successor next) {
  return std::make_unique<Lattice>(chain, std::move(grid), shift, effort, std::move(next));
}

}  // namespace sgdcast
