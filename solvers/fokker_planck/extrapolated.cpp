#include "fokker_planck/stepping.hpp"
#include "fokker_planck/time_probe.hpp"
#include "linear/chebyshev.hpp"
#include "ode/integrator.hpp"

namespace sgdcast {
namespace {

class Extrapolated final : public TimeStepper {
 public:
  Extrapolated(FluxOperator& op, const DriftDiffusion& model, double end, Frames& frames)
      : op_(op),
        breakpoints_(model.breakpoints(0, end)),
        probe_(model, op.grid(), end),
        series_(op.counted_map(), 0,
                [this, &frames](View masses) {
                  if (is_finest_) frames.watch(masses);
                }),
        longest_(end / 12),
        step_(longest_ / 4) {}

  double advance(Vector& masses, double from, double to, double tolerance) override {
    double total = 0;
    int taken = 0;
    for (const Piece piece : pieces(from, to, breakpoints_)) {
      for (double now = piece.from; now < piece.to;) {
        const double steps = std::ceil((piece.to - now) / step_ - 1e-9);
        const double h = (piece.to - now) / std::max(steps, 1.0);
        if (!probe_.resolves(now, h) && h > 1e-12 * piece.to) {
          step_ = h / 2;
          continue;
        }
        // Short steps may share a further part of the tolerance, which over any likely number of them stays bounded.
        const double share = std::max(h / (to - from), 0.3 / (20 + taken));
        Attempt attempt = try_step(masses, now, h, tolerance, share);
        const double factor = std::clamp(0.85 * std::pow(attempt.excess + 1e-300, -0.25), 0.2, 3.0);
        if (factor < 1 || h * factor > step_) step_ = std::min(h * factor, longest_);
        if (attempt.excess > 1 && h > 1e-12 * piece.to) continue;
        masses = std::move(attempt.masses);
        total += attempt.error;
        now = steps > 1 ? now + h : piece.to;
        ++taken;
      }
    }
    return total;
  }

 private:
  struct Attempt {
    Vector masses;
    double error;
    double excess;  ///< Over what is allowed.
  };

  Attempt try_step(const Vector& start, double from, double h, double tolerance, double share) {
    const double allowed = std::max(tolerance * share, 1e-13);
    const auto frozen = [&](int parts) {
      Vector masses = start;
      is_finest_ = parts > 1;
      for (int part = 0; part < parts; ++part) {
        op_.set_time(from + h * (part + 0.5) / parts);
        series_.set_radius(op_.stiffness());
        series_.advance(masses, h / parts, allowed / 30);
      }
      return masses;
    };
    // From a result and one whose error is `ratio` times as large.
    const auto extrapolated = [](Vector fine, const Vector& coarse, double ratio) {
      scale(fine, ratio / (ratio - 1));
      add_scaled(fine, -1 / (ratio - 1), coarse);
      return fine;
    };
    const Vector one = frozen(1);
    const Vector two = frozen(2);
    const double size = check_bounded(two) + 1e-200;
    Vector coarse = extrapolated(two, one, 4);
    if (const double error = distance_l1(coarse, two); error < allowed * size)
      return {std::move(coarse), error, 0.1 * error / (allowed * size)};
    const Vector fine = extrapolated(frozen(3), two, 2.25);
    Vector best = extrapolated(fine, coarse, 9);
    const double error = distance_l1(best, fine);
    // Modes that follow the coefficients at once lag by part of a step. That error does not add up, but it is over ten
    // times what the extrapolation shows.
    return {std::move(best), error, or_inf(error / std::min(allowed, std::max(tolerance / 15, 1e-13)) / size)};
  }

  FluxOperator& op_;
  Vector breakpoints_;
  TimeProbe probe_;
  ChebyshevExponential series_;
  double longest_;
  double step_;
  bool is_finest_ = false;
};

}  // namespace

std::unique_ptr<TimeStepper> make_extrapolated_stepper(FluxOperator& op, const DriftDiffusion& model, double end,
                                                       Frames& frames) {
  return std::make_unique<Extrapolated>(op, model, end, frames);
}

}  // namespace sgdcast
