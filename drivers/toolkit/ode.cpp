#include "sgdcast/ode.hpp"

#include "ode/integrator.hpp"
#include "toolkit/control.hpp"

namespace sgdcast {

void check_times(View times) {
  if (times.empty() || !all_finite(times) || times[0] < 0 ||
      std::ranges::adjacent_find(times, std::greater_equal()) != times.end())
    throw InputError("the times must be finite, and increase from zero or later");
}

Result solve_ode(const OdeSystem& system, const Vector& start, const Vector& times, const OdeOptions& options,
                 const Observer& observer) {
  check_times(times);
  if (!system.rhs || start.empty() || !all_finite(start)) throw InputError("an ODE needs its rhs and a finite start");
  if (!(options.relative > 0 && options.relative < 1 && options.absolute > 0))
    throw InputError("the relative tolerance must lie between 0 and 1, and the absolute one above 0");
  OdeSystem own = system;
  std::ranges::sort(own.breakpoints);
  if (!own.magnitude) own.magnitude = usual_magnitude;
  const auto integrator = make_integrator(own, start.size(), options);
  const Observer by_time = [&](double t) { return goes_on(observer, t / times.back()); };

  Result result{{Group{"ode"}}};
  Variable states{"state", "state", {"t", "index"}};
  Vector x = start;
  for (size_t j = 0; j < times.size(); ++j) {
    if (x[0] < inf && !integrator->advance(x, j == 0 ? 0 : times[j - 1], times[j], by_time)) {
      std::ranges::fill(x, inf);
      result.warnings.push_back({"unstable", "The solution leaves every bound; end earlier."});
    }
    append(states.values, x);
  }
  result.groups[0].set_coordinate("t", "time", times);
  result.groups[0].set_index("index", "component of the state", x.size());
  result.groups[0].set(std::move(states));
  return result;
}

}  // namespace sgdcast
