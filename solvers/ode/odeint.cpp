#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>

#include "ode/backends.hpp"

namespace sgdcast {
namespace {

// The step is controlled here, because Odeint's controller accepts a step whose error is NaN.
class DormandPrince final : public OdeBackend {
 public:
  DormandPrince(const OdeSystem& system, size_t size, const OdeOptions& options)
      : system_(system), options_(options), rate_(size), next_(size), next_rate_(size), error_(size) {}

  void restart(const Vector& /*x*/, double /*time*/) override { knows_rate_ = false; }

  bool step(Vector& x, double& time, double to, Piece piece) override {
    const auto rhs = [&](const Vector& state, Vector& rate, double t) { system_.rhs(piece.inside(t), state, rate); };
    if (!knows_rate_) rhs(x, rate_, time);
    knows_rate_ = true;
    if (step_ == 0) step_ = std::min(1e-3 * (to - time), 1e-2);
    while (true) {
      const bool lands = time + 1.01 * step_ >= to;
      const double step = lands ? to - time : step_;
      stepper_.do_step(rhs, x, rate_, time, next_, next_rate_, step, error_);
      const double error = error_ratio(x);
      const double factor = std::clamp(0.85 * std::pow(error + 1e-30, -0.2), 0.1, 5.0);
      if (error <= 1) {
        step_ = lands ? std::max(step_, step * factor) : step * factor;
        time = lands ? to : time + step;
        x.swap(next_);
        rate_.swap(next_rate_);
        return true;
      }
      step_ = step * factor;
      if (step_ <= 1e-15 * std::abs(time) + 1e-200) return false;
    }
  }

 private:
  double error_ratio(const Vector& x) const {
    const double floor = options_.absolute + (system_.magnitude ? options_.relative * system_.magnitude(x) : 0);
    const double cap = system_.largest_error ? system_.largest_error(x) : inf;
    double worst = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const double allowed = floor + options_.relative * std::max(std::abs(x[i]), std::abs(next_[i]));
      worst = std::max(worst, or_inf(std::abs(error_[i]) / std::min(allowed, cap)));
    }
    return worst;
  }

  const OdeSystem& system_;
  OdeOptions options_;
  boost::numeric::odeint::runge_kutta_dopri5<Vector> stepper_;
  Vector rate_;
  Vector next_;
  Vector next_rate_;
  Vector error_;
  double step_ = 0;
  bool knows_rate_ = false;
};

}  // namespace

std::unique_ptr<OdeBackend> odeint_backend(const OdeSystem& system, size_t size, const OdeOptions& options) {
  return std::make_unique<DormandPrince>(system, size, options);
}

}  // namespace sgdcast
