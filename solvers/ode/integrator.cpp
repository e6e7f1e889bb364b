#include "ode/integrator.hpp"

#include <fmt/format.h>

#include <utility>

#include "ode/backends.hpp"

namespace sgdcast {
namespace {

// An explicit method that needs this many steps in one piece is held back by stability, not accuracy.
constexpr size_t stiff_after_steps = 5000;
constexpr size_t steps_in_lap = 20'000;
constexpr double time_rounding = 1e-14;
constexpr double vanishing = 1e-7;
constexpr size_t largest_dense_system = 400;

class Driver final : public OdeIntegrator {
 public:
  Driver(const OdeSystem& system, size_t size, const OdeOptions& options)
      : system_(system),
        options_(options),
        backend_((options.method == OdeMethod::cvode ? cvode_backend : odeint_backend)(system, size, options)) {}

  bool advance(Vector& x, double from, double to, const Observer& observer) override {
    const bool continues = from == reached_ && x == last_ && !is_breakpoint(from);
    const std::vector<Piece> all = pieces(from, to, system_.breakpoints);
    for (const Piece piece : all) {
      if (!continues || piece.from != from) {
        backend_->restart(x, piece.from);
        steps_in_piece_ = 0;
        longest_step_ = 0;
      }
      if (!cross(x, piece, observer)) return false;
    }
    reached_ = all.empty() ? -inf : to;
    last_ = x;
    return true;
  }

 private:
  bool is_breakpoint(double time) const {
    const auto next = std::ranges::lower_bound(system_.breakpoints, time - 4e-15 * std::abs(time));
    return next != system_.breakpoints.end() && *next <= time + 4e-15 * std::abs(time);
  }

  // Steps that stay far too short, lap after lap, would only run out much later.
  bool has_stalled(double time, double to) {
    const double gain = time - std::exchange(lap_start_, time);
    const bool crawls =
        gain < 1.5 * std::exchange(lap_gain_, gain) && (to - time) / gain * steps_in_lap > 10.0 * options_.max_steps;
    stalled_laps_ = crawls ? stalled_laps_ + 1 : 0;
    return stalled_laps_ >= 3;
  }

  // At a pole the steps shrink to nothing, while some component grows in a time that is nothing beside the time so far.
  bool is_at_pole(const Vector& x, double time, double step) const {
    if (!(step < vanishing * longest_step_)) return false;
    Vector rate(x.size());
    system_.rhs(time, x, rate);
    for (size_t i = 0; i < x.size(); ++i) {
      if (x[i] != 0 && rate[i] / x[i] * std::abs(time) * vanishing > 1) return true;
    }
    return false;
  }

  bool cross(Vector& x, Piece piece, const Observer& observer) {
    const double size_before = max_abs(x);
    for (double time = piece.from; time < piece.to;) {
      const double before = time;
      const bool stepped = backend_->step(x, time, piece.to, piece);
      const double size = max_abs(x);
      if (size > options_.overflow || (!stepped && size > 1e3 * size_before)) return false;
      longest_step_ = std::max(longest_step_, time - before);
      const bool stalls = ++steps_ % steps_in_lap == 0 && has_stalled(time, piece.to);
      const bool is_stuck = !stepped || stalls || (time - before < time_rounding * std::abs(time) && time < piece.to);
      if (is_stuck && is_at_pole(x, piece.inside(time), time - before)) return false;
      if (stalls) {
        throw SolverError(fmt::format(
            "the integrator's steps stall at t = {:.6g}, as when the path is caught on a jump of sign, abs or a "
            "condition; smooth it with tanh, end earlier, or simulate",
            time));
      }
      if (!stepped || steps_ > options_.max_steps) {
        throw SolverError(fmt::format("the integrator {} at t = {:.6g}; loosen `relative`, or try the other `method`",
                                      stepped ? "ran out of steps" : "found no step small enough", time));
      }
      if (steps_ % 64 == 0 || x.size() > 10000) poll(observer, time);
      if (++steps_in_piece_ == stiff_after_steps && options_.method == OdeMethod::automatic &&
          x.size() <= largest_dense_system) {
        options_.method = OdeMethod::cvode;
        backend_ = cvode_backend(system_, x.size(), options_);
        backend_->restart(x, time);
      }
    }
    return true;
  }

  const OdeSystem& system_;
  OdeOptions options_;
  std::unique_ptr<OdeBackend> backend_;
  Vector last_;
  double reached_ = -inf;
  size_t steps_ = 0;
  size_t steps_in_piece_ = 0;
  double longest_step_ = 0;  ///< Since the last restart.
  double lap_start_ = 0;
  double lap_gain_ = 0;
  size_t stalled_laps_ = 0;
};

}  // namespace

std::unique_ptr<OdeIntegrator> make_integrator(const OdeSystem& system, size_t size, const OdeOptions& options) {
  return std::make_unique<Driver>(system, size, options);
}

}  // namespace sgdcast
