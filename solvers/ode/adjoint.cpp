#include "ode/adjoint.hpp"

#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

#include "control/sweep.hpp"
#include "ode/sundials.hpp"

namespace sgdcast {
namespace {

using sundials::check;
using sundials::own;
using sundials::Owner;
using sundials::values;

// A state vector with the dense solver for it.
struct Dense {
  Owner<N_Vector> state;
  Owner<SUNMatrix> matrix;
  Owner<SUNLinearSolver> solver;

  Dense(View start, SUNContext context)
      : state(own(N_VNew_Serial(static_cast<sunindextype>(start.size()), context))),
        matrix(own(
            SUNDenseMatrix(static_cast<sunindextype>(start.size()), static_cast<sunindextype>(start.size()), context))),
        solver(own(SUNLinSol_Dense(state.get(), matrix.get(), context))) {
    std::ranges::copy(start, values(state.get()).begin());
  }
};

// One interval between knots, solved forward on construction.
class Interval {
 public:
  Interval(ControlledSystem& system, const Knots& knots, size_t k, View start, double tolerance, SUNContext context)
      : system_(system),
        knots_(knots),
        from_(knots.times[k]),
        to_(knots.times[k + 1]),
        tolerance_(tolerance),
        context_(context),
        controls_(knots.values.size() / knots.times.size()),
        by_controls_(controls_),
        forward_(start, context),
        memory_(own(CVodeCreate(CV_BDF, context))) {
    void* memory = memory_.get();
    sundials::silence(memory);
    check(CVodeInit(memory, forward_rate, from_, forward_.state.get()), "CVodeInit");
    check(CVodeSetUserData(memory, this), "CVodeSetUserData");
    check(CVodeSStolerances(memory, tolerance, tolerance * 1e-4), "CVodeSStolerances");
    check(CVodeSetLinearSolver(memory, forward_.solver.get(), forward_.matrix.get()), "CVodeSetLinearSolver");
    check(CVodeSetMaxNumSteps(memory, 1'000'000), "CVodeSetMaxNumSteps");
    check(CVodeAdjInit(memory, 5000, CV_POLYNOMIAL), "CVodeAdjInit");
    check(CVodeSetStopTime(memory, to_), "CVodeSetStopTime");
    double reached = 0;
    int checkpoints = 0;
    finish(CVodeF(memory, to_, forward_.state.get(), &reached, CV_NORMAL, &checkpoints), "CVodeF");
    end_.assign(values(forward_.state.get()).begin(), values(forward_.state.get()).end());
  }

  const Vector& end() const { return end_; }

  /// Carries the costate back to the first knot, and adds to the gradients of the interval's two knots.
  void pull_back(Vector& costate, Span gradient) {
    const size_t n = costate.size();
    costate.resize(n + 2 * controls_.size());
    backward_.emplace(costate, context_);
    void* memory = memory_.get();
    int which = 0;
    check(CVodeCreateB(memory, CV_BDF, &which), "CVodeCreateB");
    check(CVodeInitB(memory, which, backward_rate, to_, backward_->state.get()), "CVodeInitB");
    check(CVodeSetUserDataB(memory, which, this), "CVodeSetUserDataB");
    check(CVodeSStolerancesB(memory, which, tolerance_, tolerance_ * max_abs(costate) / 100), "CVodeSStolerancesB");
    check(CVodeSetLinearSolverB(memory, which, backward_->solver.get(), backward_->matrix.get()),
          "CVodeSetLinearSolverB");
    check(CVodeSetMaxNumStepsB(memory, which, 1'000'000), "CVodeSetMaxNumStepsB");
    finish(CVodeB(memory, from_, CV_NORMAL), "CVodeB");
    double reached = 0;
    check(CVodeGetB(memory, which, &reached, backward_->state.get()), "CVodeGetB");
    const View all = values(backward_->state.get());
    add_scaled(gradient.first(2 * controls_.size()), 1, all.subspan(n));
    costate.assign(all.begin(), all.begin() + n);
  }

 private:
  void finish(int flag, const char* call) const {
    if (error_) std::rethrow_exception(error_);
    check(flag, call);
  }

  static int forward_rate(double time, N_Vector x, N_Vector rate, void* data) {
    auto& self = *static_cast<Interval*>(data);
    return sundials::guard(self.error_, [&] {
      controls_at(self.knots_, time, self.controls_);
      self.system_.rhs(time, values(x), self.controls_, values(rate));
      return 0;
    });
  }

  static int backward_rate(double time, N_Vector x, N_Vector costate, N_Vector rate, void* data) {
    auto& self = *static_cast<Interval*>(data);
    return sundials::guard(self.error_, [&] {
      const size_t n = values(x).size();
      const size_t width = self.controls_.size();
      const Span out = values(rate);
      controls_at(self.knots_, time, self.controls_);
      self.system_.pull_back(time, values(x), self.controls_, values(costate).first(n), out.first(n),
                             self.by_controls_);
      const double share = (time - self.from_) / (self.to_ - self.from_);
      for (size_t c = 0; c < 2 * width; ++c)
        out[n + c] = (c < width ? 1 - share : share) * self.by_controls_[c % width];
      scale(out, -1);
      return 0;
    });
  }

  ControlledSystem& system_;
  const Knots& knots_;
  double from_, to_, tolerance_;
  SUNContext context_;
  Vector controls_, by_controls_, end_;
  Dense forward_;
  std::optional<Dense> backward_;
  Owner<void*> memory_;
  std::exception_ptr error_;
};

}  // namespace

Vector cvodes_gradient(ControlledSystem& system, const Knots& knots, double tolerance) {
  const Owner<SUNContext> context = sundials::make_context();
  std::vector<std::unique_ptr<Interval>> intervals;
  Vector state = system.initial_state();
  for (size_t k = 0; k + 1 < knots.times.size(); ++k) {
    state =
        intervals.emplace_back(std::make_unique<Interval>(system, knots, k, state, tolerance, context.get()))->end();
  }
  Vector costate(state.size());
  const double objective = system.objective(state, costate);
  scale(costate, 1 / objective);
  Vector gradient(knots.values.size());
  for (size_t k = intervals.size(); k-- > 0;)
    intervals[k]->pull_back(costate, Span(gradient).subspan(k * (gradient.size() / knots.times.size())));
  return gradient;
}

}  // namespace sgdcast
