#include "fokker_planck/stepping.hpp"

#include <list>
#include <utility>

#include "markov/crank_nicolson.hpp"
#include "markov/rational_step.hpp"
#include "ode/integrator.hpp"

namespace sgdcast {
namespace {

// Equal steps across each piece, twice as many each time until two passes agree. That measures the error where it is
// wanted, at the output, after the stiff modes of the start have died.
class Doubling : public TimeStepper {
 public:
  Doubling(FluxOperator& op, Vector breakpoints, Frames& frames, double gain)
      : op_(op), frames_(frames), breakpoints_(std::move(breakpoints)), gain_(gain) {}

  double advance(Vector& masses, double from, double to, double tolerance) final {
    const std::vector<Piece> all = pieces(from, to, breakpoints_);
    double total = 0;
    for (const Piece piece : all) {
      op_.set_time(piece.inside(piece.from));
      // Too few steps would damp a lasting oscillation, and both passes would agree on that.
      size_t steps = std::max(steps_, ceil_size(std::min(4096.0, op_.frequency() * (piece.to - piece.from) / 3)));
      Vector coarse = masses;
      pass(coarse, piece, steps);
      for (double error = inf, gap = inf; error > tolerance / all.size();) {
        Vector fine = masses;
        pass(fine, piece, steps *= 2);
        const double before = std::exchange(gap, or_inf(distance_l1(coarse, fine)));
        // Once two gaps have shown a steeper fall than the safe one, a quarter of that is trusted.
        error = gap / (before < inf && gap > 0 ? std::clamp(before / gap / 4, gain_, 50.0) : gain_);
        if (!(sum_abs(fine) < 1e3))
          throw SolverError("the time steps blew up on this grid; give more grid.cells, or tighter grid.bounds");
        coarse = std::move(fine);
        const bool at_rounding = error < 1e-11 && gap > before / 2;
        if (error > tolerance / all.size() && !at_rounding) continue;
        total += error;
        steps_ = std::max<size_t>(1, error < tolerance / 30 ? steps / 4 : steps / 2);
        break;
      }
      masses = std::move(coarse);
      frames_.watch(masses);
    }
    return total;
  }

 protected:
  virtual void pass(Span masses, Piece piece, size_t steps) = 0;

  FluxOperator& op_;
  Frames& frames_;
  size_t steps_ = 2;

 private:
  Vector breakpoints_;
  double gain_;  ///< A safe share of the factor by which halving the step cuts the error, less one.
};

class CrankNicolson final : public Doubling {
 public:
  CrankNicolson(FluxOperator& op, const DriftDiffusion& model, double end, Frames& frames)
      : Doubling(op, model.breakpoints(0, end), frames, 2.5), depends_on_time_(model.depends_on_time()) {}

 private:
  void pass(Span masses, Piece piece, size_t steps) override {
    crank_nicolson(op_, depends_on_time_, masses, piece.from, piece.to, 2 * steps);
  }

  bool depends_on_time_;
};

class Rational final : public Doubling {
 public:
  Rational(FluxOperator& op, Frames& frames) : Doubling(op, {}, frames, 10) {}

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
      if (steps >= 8 && k >= 4 && k % (steps / 8) == 0) frames_.watch(masses);
    }
  }

  std::list<std::pair<double, std::unique_ptr<Resolvent>>> factors_;
};

// Projects on a Krylov space that is orthogonalised against the last two vectors only. The term for the next basis
// vector is the error estimate; adding it too makes the step conserve mass exactly.
class Krylov final : public TimeStepper {
 public:
  Krylov(FluxOperator& op, Frames& frames)
      : op_(op), frames_(frames), basis_(dimension + 1, op.grid().size()), step_(100 / (op.stiffness() + 1e-300)) {}

  double advance(Vector& masses, double from, double to, double tolerance) override {
    double total = 0;
    for (double left = to - from; left > 0;) {
      const double size = norm(masses);
      if (!(size > 1e-200)) break;
      const double wanted = std::min(step_, left);
      const size_t used = std::min(dimension, 8 + ceil_size(2.5 * std::sqrt(op_.stiffness() * wanted)));
      const Matrix projected = project(masses, size, used);
      for (double h = wanted;;) {
        Matrix scaled = projected;
        scale(scaled.values, h);
        const Matrix flow = exponential(scaled);
        op_.effort().spend(15 * std::pow(used, 3));
        const double error = or_inf(size * std::abs(flow(used, 0)) * sum_abs(basis_.row(used)));
        const double allowed = std::max(tolerance * h / (to - from), 1e-15);
        const double factor = std::clamp(0.9 * std::pow(allowed / (error + 1e-300), 3.0 / used), 0.3, 2.0);
        if (error > allowed) {
          h *= factor;
          if (h < 1e-12 * wanted) throw SolverError("the time steps blew up on this grid; give more grid.cells");
          continue;
        }
        std::ranges::fill(masses, 0);
        for (size_t k = 0; k <= used; ++k) add_scaled(masses, size * flow(k, 0), basis_.row(k));
        if (h < left || h * factor > step_) step_ = h * factor;
        left = h < left ? left - h : 0;
        total += error;
        break;
      }
      if (to - left > 30 / op_.stiffness()) frames_.watch(masses);
    }
    return total;
  }

 private:
  static constexpr size_t dimension = 30;

  Matrix project(View masses, double size, size_t used) {
    Matrix h(used + 1, used + 1);
    std::ranges::copy(masses, basis_.row(0).begin());
    scale(basis_.row(0), 1 / size);
    for (size_t j = 0; j < used; ++j) {
      const Span next = basis_.row(j + 1);
      op_.apply(basis_.row(j), next);
      op_.effort().spend(12.0 * next.size());
      for (size_t i = j == 0 ? 0 : j - 1; i <= j; ++i)
        add_scaled(next, -(h(i, j) = dot(basis_.row(i), next)), basis_.row(i));
      h(j + 1, j) = norm(next);
      if (h(j + 1, j) > 1e-200) scale(next, 1 / h(j + 1, j));
    }
    return h;
  }

  FluxOperator& op_;
  Frames& frames_;
  Matrix basis_;
  double step_;
};

class Cvode final : public TimeStepper {
 public:
  Cvode(FluxOperator& op, const DriftDiffusion& model, double end, double tolerance, Frames& frames) : frames_(frames) {
    const double size = op.grid().size();
    system_ = {.rhs =
                   [&op, size](double t, View masses, Span rate) {
                     op.set_time(t);
                     op.effort().spend(60 * size);
                     op.apply(masses, rate);
                   },
               .breakpoints = model.breakpoints(0, end),
               .bandwidth = op.bandwidth(),
               .jacobian_diagonal =
                   [&op](double t, Span diagonal) {
                     op.set_time(t);
                     op.diagonal(diagonal);
                   }};
    // CVODES bounds each step's error, and has no estimate of their sum; a hundredth leaves room for it.
    const double local = std::max(tolerance / 100, 1e-14);
    integrator_ =
        make_integrator(system_, op.grid().size(),
                        {.method = OdeMethod::cvode, .relative = local, .absolute = local / size, .overflow = 1e3});
  }

  double advance(Vector& masses, double from, double to, double tolerance) override {
    const Observer watch = [&](double /*time*/) {
      frames_.watch(masses);
      return true;
    };
    for (const Piece piece : pieces(from, to, system_.breakpoints)) {
      if (!integrator_->advance(masses, piece.from, piece.to, watch))
        throw SolverError("the density blew up on this grid; give more grid.cells");
      watch(piece.to);
    }
    return tolerance;
  }

 private:
  Frames& frames_;
  OdeSystem system_;
  std::unique_ptr<OdeIntegrator> integrator_;
};

bool prefers_rational(const FluxOperator& op, View times) {
  if (op.grid().dimension() == 1) return true;
  const auto [factorising, solving] = op.direct_costs();
  double rational = 0;
  double krylov = 0;
  double last_span = 0;
  for (size_t j = 0; j < times.size(); ++j) {
    const double span = times[j] - (j == 0 ? 0 : times[j - 1]);
    if (span == 0) continue;
    const double steps = 6 + std::min(4096.0, op.frequency() * span);
    rational +=
        (std::abs(span - last_span) > 1e-12 * span ? 3 * factorising : 0) + steps * RationalStep::solves * solving;
    krylov += (15 + op.stiffness() * span / 6) * (op.cost() + 12.0 * op.grid().size());
    last_span = span;
  }
  return rational < krylov;
}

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
                                          View times, double tolerance, Frames& frames) {
  if (integrator == TimeIntegrator::crank_nicolson)
    return std::make_unique<CrankNicolson>(op, model, times.back(), frames);
  if (integrator == TimeIntegrator::cvode || model.depends_on_time())
    return std::make_unique<Cvode>(op, model, times.back(), tolerance, frames);
  op.set_time(0);
  if (prefers_rational(op, times)) return std::make_unique<Rational>(op, frames);
  return std::make_unique<Krylov>(op, frames);
}

}  // namespace sgdcast
