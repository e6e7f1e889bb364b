#include "control/minimise.hpp"

#include <nlopt.h>

#include <exception>
#include <memory>

#include "core/scalar_search.hpp"

namespace sgdcast {
namespace {

class Optimiser {
 public:
  using Function = std::function<double(View x)>;

  Optimiser(nlopt_algorithm algorithm, View low, View high, Function f)
      : handle_(nlopt_create(algorithm, static_cast<unsigned>(low.size())), nlopt_destroy), f_(std::move(f)) {
    if (!handle_) throw std::bad_alloc();
    check(nlopt_set_lower_bounds(get(), low.data()));
    check(nlopt_set_upper_bounds(get(), high.data()));
    check(nlopt_set_min_objective(get(), call, this));
  }

  static void check(nlopt_result result) {
    if (result < 0) throw SolverError("NLopt refused its settings");
  }

  nlopt_opt get() const { return handle_.get(); }

  // Once it has searched, its verdict is not used: on a noisy objective it reports failure at the optimum.
  void run(Vector x) {
    double value = 0;
    has_evaluated_ = false;
    const nlopt_result result = nlopt_optimize(get(), x.data(), &value);
    if (error_) std::rethrow_exception(error_);
    if (result == NLOPT_OUT_OF_MEMORY) throw SolverError("NLopt ran out of memory");
    if (result != NLOPT_INVALID_ARGS && has_evaluated_) return;
    const char* reason = nlopt_get_errmsg(get());
    throw SolverError(std::string("NLopt refused to search by ") + nlopt_algorithm_name(nlopt_get_algorithm(get())) +
                      ": " + (reason != nullptr ? reason : "it may have been built without that method"));
  }

 private:
  static double call(unsigned size, const double* x, double* /*gradient*/, void* data) {
    auto& self = *static_cast<Optimiser*>(data);
    self.has_evaluated_ = true;
    try {
      if (!self.error_) return self.f_({x, size});
    } catch (...) {
      self.error_ = std::current_exception();
      nlopt_force_stop(self.get());
    }
    return 0;
  }

  std::unique_ptr<nlopt_opt_s, void (*)(nlopt_opt)> handle_;
  Function f_;
  bool has_evaluated_ = false;
  std::exception_ptr error_;
};

}  // namespace

Minimum minimise_few(const std::function<double(View x)>& f, View low, View high, std::span<const size_t> counts) {
  Minimum best{{low.begin(), low.end()}};
  const auto tracked = [&](View x) {
    const double value = or_inf(f(x));
    if (value < best.value) best = {{x.begin(), x.end()}, value};
    return std::min(value, 1e4);
  };
  if (low.size() == 1) {
    scan_minimum([&](double x) { return tracked({&x, 1}); }, low[0], high[0], static_cast<int>(counts[0]), 16);
    return best;
  }
  Vector step(2);
  for (size_t i = 0; i < 2; ++i) step[i] = (high[i] - low[i]) / (counts[i] - 1);
  for (size_t k = 0; k < counts[0] * counts[1]; ++k) {
    const size_t row = k / counts[1];
    tracked(Vector{std::min(high[0], low[0] + step[0] * row), std::min(high[1], low[1] + step[1] * (k % counts[1]))});
  }
  Optimiser optimiser(NLOPT_LN_NELDERMEAD, low, high, tracked);
  Optimiser::check(nlopt_set_ftol_abs(optimiser.get(), 2e-5));
  Optimiser::check(nlopt_set_maxeval(optimiser.get(), 100));
  for (const double shrink : {0.5, 0.3}) {  // A simplex that has collapsed against a bound gets a second start.
    scale(step, shrink);
    Optimiser::check(nlopt_set_initial_step(optimiser.get(), step.data()));
    optimiser.run(best.at);
  }
  return best;
}

}  // namespace sgdcast
