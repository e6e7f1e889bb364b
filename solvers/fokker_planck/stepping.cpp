#include "fokker_planck/stepping.hpp"

#include <list>
#include <utility>

#include "fokker_planck/cvode_stepper.hpp"
#include "fokker_planck/time_probe.hpp"
#include "linear/chebyshev.hpp"
#include "markov/crank_nicolson.hpp"
#include "markov/rational_step.hpp"

namespace sgdcast {
namespace {

// Equal steps across each piece, twice as many each time until two passes agree. That measures the error where it is
// wanted, at the output, after the stiff modes of the start have died.
class Doubling : public TimeStepper {
 public:
  Doubling(FluxOperator& op, Vector breakpoints, const Watch& watch, double gain)
      : op_(op), watch_(watch), breakpoints_(std::move(breakpoints)), gain_(gain) {}

  double advance(Vector& masses, double from, double to, double tolerance) final {
    const std::vector<Piece> all = pieces(from, to, breakpoints_);
    double total = 0;
    for (const Piece piece : all) {
      op_.set_time(piece.inside(piece.from));
      size_t steps = std::max(steps_, fewest_steps(piece));
      Vector coarse = masses;
      pass(coarse, piece, steps);
      for (double gap = inf;;) {
        Vector fine = masses;
        pass(fine, piece, steps *= 2);
        const double before = std::exchange(gap, or_inf(distance_l1(coarse, fine)));
        // Once two gaps have shown a steeper fall than the safe one, a quarter of that is trusted.
        const double error = gap / (before < inf && gap > 0 ? std::clamp(before / gap / 4, gain_, 50.0) : gain_);
        const double size = check_bounded(fine);
        coarse = std::move(fine);
        const bool at_rounding = error < 1e-11 * size && gap > before / 2;
        // Behind absorbing walls the moments are those of the mass that is left, so that needs its own digits.
        if (error > tolerance / all.size() * std::max(size, 1e-200) && !at_rounding) continue;
        total += error;
        steps_ = std::max<size_t>(1, error < tolerance / 30 * size ? steps / 4 : steps / 2);
        break;
      }
      masses = std::move(coarse);
      watch_(masses);
    }
    return total;
  }

 protected:
  // Too few steps would damp a lasting oscillation, and both passes would agree on that.
  virtual size_t fewest_steps(Piece piece) {
    return ceil_size(std::min(4096.0, op_.frequency() * (piece.to - piece.from) / 3));
  }
  virtual void pass(Span masses, Piece piece, size_t steps) = 0;

  FluxOperator& op_;
  const Watch& watch_;
  size_t steps_ = 2;

 private:
  Vector breakpoints_;
  double gain_;  ///< A safe share of the factor by which halving the step cuts the error, less one.
};

class CrankNicolson final : public Doubling {
 public:
  CrankNicolson(FluxOperator& op, const DriftDiffusion& model, double end, const Watch& watch)
      : Doubling(op, model.breakpoints(0, end), watch, 2.5) {
    if (model.depends_on_time()) probe_.emplace(model, op.grid(), end);
  }

 private:
  size_t fewest_steps(Piece piece) override {
    size_t steps = std::max<size_t>(1, Doubling::fewest_steps(piece));
    for (size_t k = 0; probe_ && k < steps && steps < 65536;) {
      const double h = (piece.to - piece.from) / steps;
      if (probe_->resolves(piece.from + k * h, h)) {
        ++k;
      } else {
        steps *= 2;
        k *= 2;
      }
    }
    return steps;
  }

  void pass(Span masses, Piece piece, size_t steps) override {
    crank_nicolson(op_, probe_.has_value(), masses, piece.from, piece.to, 2 * steps);
  }

  std::optional<TimeProbe> probe_;  ///< If the model depends on time.
};

class Rational final : public Doubling {
 public:
  Rational(FluxOperator& op, const Watch& watch) : Doubling(op, {}, watch, 10) {}

 private:
  void pass(Span masses, Piece piece, size_t steps) override {
    const double h = (piece.to - piece.from) / steps;
    auto found =
        std::ranges::find_if(factors_, [&](const auto& entry) { return std::abs(entry.first - h) <= 1e-12 * h; });
    if (found == factors_.end()) {
      if (factors_.size() == (op_.grid().dimension() == 1 ? 6 : 2)) factors_.pop_back();
      found = factors_.emplace(factors_.begin(), h, op_.resolvent(RationalStep::shift(h), 30.0 * steps));
    }
    for (size_t k = 0; k < steps; ++k) {
      RationalStep::take(*found->second, found->first, masses);
      if (steps >= 8 && k >= 4 && k % (steps / 8) == 0) watch_(masses);
    }
  }

  std::list<std::pair<double, std::unique_ptr<Resolvent>>> factors_;
};

// No limit if the series should be cheaper than rational steps. Otherwise a share of their cost, since the density may
// well settle early.
double series_products(FluxOperator& op, double stiffness, View times) {
  const auto [factorising, solving] = op.direct_costs();
  const double speed = op.speed();
  double rational = 0;
  double series = 0;
  double last_span = 0;
  for (size_t j = 0; j < times.size(); ++j) {
    const double span = times[j] - (j == 0 ? 0 : times[j - 1]);
    if (span == 0) continue;
    rational += (std::abs(span - last_span) > 1e-12 * span ? 3 * factorising : 0) + 6 * RationalStep::solves * solving;
    series += 8 + 4 * std::sqrt(stiffness * span) + 2 * speed * span;
    last_span = span;
  }
  // Oscillations take more steps.
  for (size_t j = 0; j < times.size() && series >= rational / op.cost(); ++j)
    rational +=
        std::min(4096.0, op.frequency() * (times[j] - (j == 0 ? 0 : times[j - 1]))) * RationalStep::solves * solving;
  return series < rational / op.cost() ? inf : rational / op.cost() / 3;
}

// A Chebyshev series for as long as it pays, and then rational steps.
class Exponential final : public TimeStepper {
 public:
  Exponential(FluxOperator& op, double stiffness, View times, const Watch& watch)
      : series_(
            op.counted_map(), stiffness,
            [&watch](View masses) {
              check_bounded(masses);
              watch(masses);
            },
            series_products(op, stiffness, times)),
        rational_(op, watch) {}

  // Digits cost the series little, and what it cuts off lies in the tails, by which the bounds are judged.
  double advance(Vector& masses, double from, double to, double tolerance) override {
    const auto [error, left] = series_.advance(masses, to - from, tolerance / 30);
    return error + (left > 0 ? rational_.advance(masses, to - left, to, tolerance) : 0);
  }

 private:
  ChebyshevExponential series_;
  Rational rational_;
};

}  // namespace

void crank_nicolson(FluxOperator& op, bool depends_on_time, Span masses, double from, double to, size_t steps) {
  const double h = (to - from) / steps;
  std::unique_ptr<Resolvent> resolvent;
  crank_nicolson_steps(steps, masses, [&](double when, Span state) {
    if (!resolvent || depends_on_time) {
      resolvent.reset();
      op.set_time(from + when * h);
      resolvent = op.resolvent(2 / h, depends_on_time ? 1 : steps);
    }
    scale(state, 2 / h);
    resolvent->forward(state);
  });
}

std::unique_ptr<TimeStepper> make_stepper(TimeIntegrator integrator, FluxOperator& op, const DriftDiffusion& model,
                                          View times, double tolerance, const Watch& watch) {
  if (integrator == TimeIntegrator::crank_nicolson)
    return std::make_unique<CrankNicolson>(op, model, times.back(), watch);
  if (integrator == TimeIntegrator::cvode || (model.depends_on_time() && op.grid().dimension() == 1))
    return std::make_unique<CvodeStepper>(op, model, times.back(), tolerance, watch);
  if (model.depends_on_time()) return make_extrapolated_stepper(op, model, times.back(), tolerance, watch);
  op.set_time(0);
  if (op.grid().dimension() == 1 && !op.is_plain()) return std::make_unique<Rational>(op, watch);
  return std::make_unique<Exponential>(op, op.stiffness(), times, watch);
}

}  // namespace sgdcast
