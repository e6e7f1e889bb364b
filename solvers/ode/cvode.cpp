#include <sunlinsol/sunlinsol_band.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunlinsol/sunlinsol_spgmr.h>
#include <sunmatrix/sunmatrix_band.h>
#include <sunmatrix/sunmatrix_dense.h>

#include <utility>

#include "ode/backends.hpp"
#include "ode/sundials.hpp"

namespace sgdcast {
namespace {

using sundials::check;
using sundials::own;
using sundials::Owner;
using sundials::values;

class Bdf final : public OdeBackend {
 public:
  Bdf(const OdeSystem& system, size_t size, const OdeOptions& options)
      : system_(system),
        options_(options),
        context_(sundials::make_context()),
        state_(own(N_VNew_Serial(static_cast<sunindextype>(size), context_.get()))),
        memory_(own(CVodeCreate(CV_BDF, context_.get()))) {
    sundials::silence(memory_.get());
    sundials::use_own_kernels(state_.get());
    N_VConst(0, state_.get());
    check(CVodeInit(memory_.get(), rhs, 0, state_.get()), "CVodeInit");
    check(CVodeSetUserData(memory_.get(), this), "CVodeSetUserData");
    check(CVodeWFtolerances(memory_.get(), error_weights), "CVodeWFtolerances");
    check(CVodeSetMaxErrTestFails(memory_.get(), 40), "CVodeSetMaxErrTestFails");
    check(CVodeSetMaxConvFails(memory_.get(), 40), "CVodeSetMaxConvFails");
    attach_linear_solver(static_cast<sunindextype>(size));
  }

  void restart(const Vector& x, double time) override {
    std::ranges::copy(x, values(state_.get()).begin());
    check(CVodeReInit(memory_.get(), time, state_.get()), "CVodeReInit");
  }

  bool step(Vector& x, double& time, double to, Piece piece) override {
    piece_ = piece;
    check(CVodeSetStopTime(memory_.get(), to), "CVodeSetStopTime");
    const int flag = CVode(memory_.get(), to, state_.get(), &time, CV_ONE_STEP);
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    if (flag == CV_TSTOP_RETURN || flag == CV_TOO_CLOSE) time = to;
    std::ranges::copy(values(state_.get()), x.begin());
    return flag >= 0 || flag == CV_TOO_CLOSE;
  }

 private:
  void attach_linear_solver(sunindextype size) {
    const auto band = std::min(static_cast<sunindextype>(system_.bandwidth), size - 1);
    if (band > 0) {
      matrix_ = own(SUNBandMatrix(size, band, band, context_.get()));
      solver_ = own(SUNLinSol_Band(state_.get(), matrix_.get(), context_.get()));
    } else if (size <= 400 && !system_.rough_solver) {
      matrix_ = own(SUNDenseMatrix(size, size, context_.get()));
      solver_ = own(SUNLinSol_Dense(state_.get(), matrix_.get(), context_.get()));
    } else {
      const int side = system_.jacobian_diagonal ? SUN_PREC_LEFT : SUN_PREC_NONE;
      solver_ = own(SUNLinSol_SPGMR(state_.get(), side, 20, context_.get()));
    }
    check(CVodeSetLinearSolver(memory_.get(), solver_.get(), matrix_.get()), "CVodeSetLinearSolver");
    if (band > 0) check(CVodeSetJacFn(memory_.get(), banded_jacobian), "CVodeSetJacFn");
    if (!matrix_ && system_.jacobian_diagonal) {
      diagonal_.resize(size);
      check(CVodeSetPreconditioner(memory_.get(), prepare, precondition), "CVodeSetPreconditioner");
    }
  }

  static int rhs(double time, N_Vector x, N_Vector rate, void* data) {
    Bdf& self = *static_cast<Bdf*>(data);
    return sundials::guard(self.error_, [&] {
      self.system_.rhs(self.piece_.inside(time), values(x), values(rate));
      return std::isfinite(sum_abs(values(rate))) ? 0 : 1;  // 1 asks for a smaller step.
    });
  }

  static int error_weights(N_Vector state, N_Vector weights, void* data) {
    const Bdf& self = *static_cast<Bdf*>(data);
    const View x = values(state);
    const Span w = values(weights);
    const double relative = std::max(self.options_.relative, 1e-14);
    const double floor = self.options_.absolute + (self.system_.magnitude ? relative * self.system_.magnitude(x) : 0);
    const double cap = self.system_.largest_error ? std::max(self.system_.largest_error(x), 4e-15 * max_abs(x)) : inf;
    for (size_t i = 0; i < x.size(); ++i) w[i] = 1 / std::min(floor + relative * std::abs(x[i]), cap);
    return 0;
  }

  // A linear system's products with combs of unit vectors are its exact Jacobian. With CVODES' own difference
  // quotients, Newton's method would not conserve mass.
  static int banded_jacobian(double time, N_Vector /*x*/, N_Vector /*rate*/, SUNMatrix jacobian, void* data,
                             N_Vector comb, N_Vector image, N_Vector /*spare*/) {
    Bdf& self = *static_cast<Bdf*>(data);
    const sunindextype size = SUNBandMatrix_Columns(jacobian);
    const sunindextype band = SUNBandMatrix_LowerBandwidth(jacobian);
    return sundials::guard(self.error_, [&] {
      for (sunindextype first = 0; first <= 2 * band; ++first) {
        N_VConst(0, comb);
        for (sunindextype j = first; j < size; j += 2 * band + 1) values(comb)[j] = 1;
        self.system_.rhs(self.piece_.inside(time), values(comb), values(image));
        for (sunindextype j = first; j < size; j += 2 * band + 1) {
          double* diagonal = SUNBandMatrix_Column(jacobian, j);
          for (sunindextype i = std::max<sunindextype>(0, j - band); i < std::min(size, j + band + 1); ++i)
            diagonal[i - j] = values(image)[i];
        }
      }
      return 0;
    });
  }

  static int prepare(double time, N_Vector /*x*/, N_Vector /*rate*/, int /*reusable*/, int* updated, double gamma,
                     void* data) {
    Bdf& self = *static_cast<Bdf*>(data);
    *updated = 1;
    return sundials::guard(self.error_, [&] {
      self.rough_ = nullptr;
      if (self.system_.rough_solver) self.rough_ = self.system_.rough_solver(self.piece_.inside(time), gamma);
      if (!self.rough_) self.system_.jacobian_diagonal(self.piece_.inside(time), self.diagonal_);
      return 0;
    });
  }

  static int precondition(double /*time*/, N_Vector /*x*/, N_Vector /*rate*/, N_Vector right, N_Vector solution,
                          double gamma, double /*tolerance*/, int /*side*/, void* data) {
    Bdf& self = *static_cast<Bdf*>(data);
    const View r = values(right);
    const Span z = values(solution);
    return sundials::guard(self.error_, [&] {
      for (size_t i = 0; i < z.size(); ++i)
        z[i] = self.rough_ ? r[i] : r[i] / (1 + gamma * std::abs(self.diagonal_[i]));
      if (self.rough_) self.rough_(z);
      return 0;
    });
  }

  const OdeSystem& system_;
  OdeOptions options_;
  Owner<SUNContext> context_;
  Owner<N_Vector> state_;
  Owner<SUNMatrix> matrix_;
  Owner<SUNLinearSolver> solver_;
  Owner<void*> memory_;
  Vector diagonal_;
  std::function<void(Span)> rough_;
  Piece piece_{0, 0};
  std::exception_ptr error_;
};

}  // namespace

std::unique_ptr<OdeBackend> cvode_backend(const OdeSystem& system, size_t size, const OdeOptions& options) {
  return std::make_unique<Bdf>(system, size, options);
}

}  // namespace sgdcast
