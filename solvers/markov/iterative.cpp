#include "linear/krylov.hpp"
#include "markov/resolvents.hpp"

namespace sgdcast {
namespace {

// The preconditioner is symmetric Gauss-Seidel with the pivots of an incomplete factorisation, so it needs no copy of
// the chain. It leaves out negative rates, under which its sweeps can blow up. A packed one is read so much faster as a
// whole that it is only scaled by the pivots.
class Iterative final : public Resolvent {
 public:
  Iterative(const JumpChain& chain, double shift, Effort& effort, Successor direct)
      : chain_(chain), shift_(shift), effort_(effort), make_direct_(std::move(direct)), pivots_(chain.outflow) {
    for (size_t i = 0; i < chain.size(); ++i) {
      pivots_[i] += shift;
      if (chain.packed.empty())
        chain.for_each_jump(i, [&](size_t /*to*/, double rate) { pivots_[i] -= std::min(rate, 0.0); });
    }
    if (chain.rates.size() > 30 * chain.size()) return;
    for (size_t i = 0; i < chain.size(); ++i) {
      const double floor = 0.05 * pivots_[i];
      for_each_jump(i, true, [&](size_t j, double down) {
        for_each_jump(j, false, [&](size_t back, double up) { pivots_[i] -= back == i ? down * up / pivots_[j] : 0; });
      });
      pivots_[i] = std::max(pivots_[i], floor);
    }
  }

  bool is_direct() const override { return direct_ != nullptr; }
  void backward(Span f) const override { solve(f, false); }
  void forward(Span masses) const override { solve(masses, true); }

  void roughly_forward(Span x) const override {
    effort_.spend(2 * (chain_.cost() - chain_.packed.entries()));
    for (size_t i = 0; i < x.size(); ++i) {
      const double value = x[i] / pivots_[i];
      for_each_jump(i, false, [&](size_t j, double rate) { x[j] += rate * value; });
    }
    for (size_t i = x.size(); i-- > 0;) {
      const double value = x[i] /= pivots_[i];
      for_each_jump(i, true, [&](size_t j, double rate) { x[j] += rate * value; });
    }
  }

 private:
  template <class Visit>
  void for_each_jump(size_t i, bool downward, Visit visit) const {
    if (!chain_.packed.empty()) return;
    for (size_t k = chain_.starts[i]; k < chain_.starts[i + 1]; ++k) {
      if ((chain_.targets[k] < i) == downward) visit(chain_.targets[k], std::max(chain_.rates[k], 0.0));
    }
  }

  void roughly_backward(Span x) const {
    effort_.spend(2 * (chain_.cost() - chain_.packed.entries()));
    for (size_t i = 0; i < x.size(); ++i) {
      double total = x[i];
      for_each_jump(i, true, [&](size_t j, double rate) { total += rate * x[j]; });
      x[i] = total / pivots_[i];
    }
    for (size_t i = x.size(); i-- > 0;) {
      double total = 0;
      for_each_jump(i, false, [&](size_t j, double rate) { total += rate * x[j]; });
      x[i] += total / pivots_[i];
    }
  }

  void solve(Span x, bool is_forward) const {
    if (!direct_ && iterate(x, is_forward)) return;
    if (!make_direct_) throw OutOfEffort();
    if (!direct_) direct_ = make_direct_();
    is_forward ? direct_->forward(x) : direct_->backward(x);
  }

  // If it fails, x is as it was.
  bool iterate(Span x, bool is_forward) const {
    const auto precondition = [&](Span y) { is_forward ? roughly_forward(y) : roughly_backward(y); };
    const size_t restart = std::clamp<size_t>(12'000'000 / x.size(), 30, 120);  // 96 MB.
    Vector work(x.size());
    size_t products = 0;
    const LinearMap system = [&](View in, Span out) {
      effort_.spend(chain_.cost() + 3.0 * (++products % restart) * x.size());
      std::ranges::copy(in, work.begin());
      precondition(work);
      is_forward ? chain_.forward(work, out) : chain_.backward(work, out);
      for (size_t i = 0; i < out.size(); ++i) out[i] = shift_ * work[i] - out[i];
    };
    const double size = max_abs(x);
    if (size == 0) return true;
    Vector scaled(x.begin(), x.end());
    scale(scaled, 1 / size);
    Vector solution(x.size());
    // A mean time has the relative error of its residual, which rounding keeps above the time itself times 1e-16.
    constexpr double single_precision = 1e-7;
    const bool is_mean_time = !is_forward && !chain_.packed.empty() && std::ranges::min(scaled) > 0.5;
    if (!solve_gmres(system, scaled, solution, is_mean_time ? single_precision : iterated_residual,
                     make_direct_ ? 2 * restart : 2000, restart))
      return false;
    precondition(solution);
    for (size_t i = 0; i < x.size(); ++i) x[i] = size * solution[i];
    return true;
  }

  const JumpChain& chain_;
  double shift_;
  Effort& effort_;
  Successor make_direct_;
  mutable std::unique_ptr<Resolvent> direct_;
  Vector pivots_;
};

}  // namespace

std::unique_ptr<Resolvent> iterative_resolvent(const JumpChain& chain, double shift, Effort& effort, Successor direct) {
  return std::make_unique<Iterative>(chain, shift, effort, std::move(direct));
}

}  // namespace sgdcast
