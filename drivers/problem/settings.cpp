#include "problem/readers.hpp"
#include "questions/method.hpp"

namespace sgdcast {

// A table is read if any method of this question and model uses it, so that methods can be switched without editing it.
void read_settings(const Section& root, Setup& setup) {
  const std::vector<const Method*> offered = methods_for(setup.question.kind, setup);
  const auto offers = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(offered,
                               [&](const Method* method) { return std::ranges::count(names, method->name) > 0; });
  };
  Settings& settings = setup.settings;
  if (offers({"small_noise"}) && setup.counts_updates) {
    settings.poisson_timing = root.table("small_noise").choice("diffusion", {"variance", "second_moment"}, 0) == 1;
  }
  if (!setup.question.times.empty() && offers({"small_noise", "continuous", "order_parameters"})) {
    const Section ode = root.table("ode");
    settings.ode.method = static_cast<OdeMethod>(ode.choice("integrator", {"auto", "odeint", "cvode"}, 0));
    settings.ode.relative = ode.number("tolerance", {1e-13, 1e-2}, 1e-9);
  }
  if (offers({"simulation", "power_iteration"})) {
    const Section simulation = root.table("simulation");
    if (offers({"simulation"}))
      settings.simulation.runs = static_cast<size_t>(simulation.number("runs", Range::count(1, 1e9), 1000));
    settings.simulation.seed = static_cast<std::uint64_t>(simulation.number("seed", Range::count(0, 9e15), 0));
  }
}

}  // namespace sgdcast
