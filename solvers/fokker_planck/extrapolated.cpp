#include <utility>

#include "fokker_planck/cvode_stepper.hpp"
#include "fokker_planck/time_probe.hpp"
#include "linear/chebyshev.hpp"

namespace sgdcast {
namespace {

constexpr double stiff_window = 1e6;  // In times of the fastest mode.
constexpr double rounding = 1e-13;    // No step is asked for less error.
constexpr double caution = 0.85;      // A step is this share of the longest that would pass,
constexpr double least_factor = 0.2;  // and no less than this share of the one before.

// Where the coefficients move far more slowly than the density relaxes, frozen steps stay short and implicit ones can
// be long. So CVODES is given a turn now and then, and keeps it for as long as it is not behind by the pace of these
// steps.
class Extrapolated final : public TimeStepper {
 public:
  Extrapolated(FluxOperator& op, const DriftDiffusion& model, double end, double tolerance, const Watch& watch)
      : op_(op),
        breakpoints_(model.breakpoints(0, end)),
        probe_(model, op.grid(), end),
        series_(op.counted_map(), 0,
                [this, &watch](View masses) {
                  if (is_finest_) watch(masses);
                }),
        make_rival_([&, end, tolerance] { return std::make_unique<CvodeStepper>(op, model, end, tolerance, watch); }),
        end_(end),
        step_(end / 48),
        lap_{0, op.effort().spent()} {
    // In so long a window even a few frozen steps are dear, so the rival goes first.
    op.set_time(end / 97);
    if (const double stiffness = op.stiffness() * end; stiffness > stiff_window) {
      const double likely_effort = 2000 * std::sqrt(stiffness) * op.cost();
      rival_ = make_rival_();
      turn_ = {likely_effort / end, likely_effort};
      step_ = 100 * end / stiffness;
    }
  }

  double advance(Vector& masses, double from, double to, double tolerance) override {
    double total = 0;
    int taken = 0;
    for (const Piece piece : pieces(from, to, breakpoints_)) {
      for (double now = piece.from; now < piece.to;) {
        if (turn_) {
          const double before = std::exchange(now, take_turn(masses, now, piece.to));
          total += tolerance * (now - before) / (to - from);
          continue;
        }
        const double steps = std::ceil((piece.to - now) / step_ - 1e-9);
        const double h = (piece.to - now) / std::max(steps, 1.0);
        if (!probe_.resolves(now, h)) {
          step_ = h / 2;
          continue;
        }
        // Short steps may share a further part of the tolerance, which over any likely number of them stays bounded.
        const double share = std::max(h / (to - from), 0.3 / (20 + taken));
        Attempt attempt = try_step(masses, now, h, tolerance, share);
        const double factor = std::clamp(caution / std::sqrt(std::sqrt(attempt.excess)), least_factor, 3.0);
        if (factor < 1 || h * factor > step_) step_ = std::min(h * factor, end_ / 12);
        if (attempt.excess > 1 && h > 1e-12 * piece.to) continue;
        masses = std::move(attempt.masses);
        total += attempt.error;
        now = steps > 1 ? now + h : piece.to;
        ++taken;
        if (--steps_in_lap_ == 0) end_lap(now);
      }
    }
    return total;
  }

 private:
  struct Mark {
    double time;
    double effort;
  };
  struct Turn {
    double pace;       ///< Effort for a unit of time.
    double allowance;  ///< Beyond that.
    double credit = allowance;
  };

  void end_lap(double now) {
    const double spent = op_.effort().spent() - lap_.effort;
    if (now + 3 * (now - lap_.time) < end_ && probe_.resolves(now, std::min(8 * step_, end_ - now))) {
      if (!rival_) rival_ = make_rival_();
      turn_ = {spent / (now - lap_.time), spent / 2};
    }
    lap_ = {now, op_.effort().spent()};
    steps_in_lap_ = lap_length_ *= 2;
  }

  double take_turn(Vector& masses, double from, double to) {
    const auto keeps_up = [&](double time) {
      // It can save up no more than its allowance, since a pulse may come that frozen steps cross far more cheaply.
      turn_->credit = std::min(turn_->allowance,
                               turn_->credit + turn_->pace * (time - lap_.time) - (op_.effort().spent() - lap_.effort));
      lap_ = {time, op_.effort().spent()};
      return turn_->credit > 0;
    };
    const double reached = rival_->advance_while(masses, from, to, keeps_up);
    if (!keeps_up(reached)) {
      turn_.reset();
      steps_in_lap_ = lap_length_ = std::min<size_t>(lap_length_, reached - from > 100 * step_ ? 12 : lap_length_);
    }
    return reached;
  }

  struct Attempt {
    Vector masses;
    double error;
    double excess;  ///< Over what is allowed.
  };

  Attempt try_step(const Vector& start, double from, double h, double tolerance, double share) {
    const double allowed = std::max(tolerance * share, rounding);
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
    const Vector fine = extrapolated(frozen(3), two, 9.0 / 4);
    Vector best = extrapolated(fine, coarse, 9);
    const double error = distance_l1(best, fine);
    // Modes that follow the coefficients at once lag by part of a step. That error does not add up, but it is over ten
    // times what the extrapolation shows.
    return {std::move(best), error, or_inf(error / std::min(allowed, std::max(tolerance / 15, rounding)) / size)};
  }

  FluxOperator& op_;
  Vector breakpoints_;
  TimeProbe probe_;
  ChebyshevExponential series_;
  std::function<std::unique_ptr<CvodeStepper>()> make_rival_;
  std::unique_ptr<CvodeStepper> rival_;
  double end_;
  double step_;
  Mark lap_;  ///< The start of this lap of own steps, or the rival's latest step.
  size_t lap_length_ = 12;
  size_t steps_in_lap_ = lap_length_;
  std::optional<Turn> turn_;
  bool is_finest_ = false;
};

}  // namespace

std::unique_ptr<TimeStepper> make_extrapolated_stepper(FluxOperator& op, const DriftDiffusion& model, double end,
                                                       double tolerance, const Watch& watch) {
  return std::make_unique<Extrapolated>(op, model, end, tolerance, watch);
}

}  // namespace sgdcast
