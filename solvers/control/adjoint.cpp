// The gradient from CVODES' continuous adjoint.
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>
#include <optional>

#include "control/gradient.hpp"
#include "control/knots.hpp"
#include "core/schedule.hpp"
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
    check(CVodeSStolerancesB(memory, which, tolerance_,
                             tolerance_ * (max_abs(costate) + std::numeric_limits<float>::min()) / 100),
          "CVodeSStolerancesB");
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

ScheduleGradient cvodes_gradient(ControlledSystem& system, const Knots& given, double end, double tolerance) {
  Vector times = merge_times(given.times, Vector{0, end});
  std::erase_if(times, [&](double t) { return t < 0 || t > end; });
  const Knots knots = resampled(given, times);
  const Owner<SUNContext> context = sundials::make_context();
  std::vector<std::unique_ptr<Interval>> intervals;
  Vector state = system.initial_state();
  for (size_t k = 0; k + 1 < knots.times.size(); ++k) {
    state =
        intervals.emplace_back(std::make_unique<Interval>(system, knots, k, state, tolerance, context.get()))->end();
  }
  Vector costate(state.size());
  ScheduleGradient found{system.objective(state, costate), Vector(given.values.size())};
  const size_t width = knots.values.size() / times.size();
  Vector gradient(knots.values.size());
  for (size_t k = intervals.size(); k-- > 0;) intervals[k]->pull_back(costate, Span(gradient).subspan(k * width));
  // Each value at those times is interpolated between given knots, whose numbers interpolate to the shares.
  Knots numbers{given.times};
  while (numbers.values.size() < given.times.size()) numbers.values.push_back(numbers.values.size());
  const Vector places = resampled(numbers, times).values;
  for (size_t k = 0; k < gradient.size(); ++k) {
    const auto before = static_cast<size_t>(places[k / width]);
    const double share = places[k / width] - before;
    found.gradient[before * width + k % width] += (1 - share) * gradient[k];
    if (share > 0) found.gradient[(before + 1) * width + k % width] += share * gradient[k];
  }
  return found;
}

}  // namespace sgdcast
