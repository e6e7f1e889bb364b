// A model defined here and solved by sgdcast: one weight on the loss w^2 / 2, with gradient noise of variance `noise`.
//
//     dw = -rate w dt + rate sqrt(noise) dW
//
// It is simple enough that each answer can be printed beside its closed form.

#include <cmath>
#include <iostream>
#include <sgdcast/control.hpp>
#include <sgdcast/density.hpp>

namespace {

using Input = std::span<const double>;
using Output = std::span<double>;

constexpr double noise = 4;
constexpr double start = 1;

/// The weight at a constant rate.
class Weight final : public sgdcast::DriftDiffusion {
 public:
  explicit Weight(double rate) : rate_(rate) {}

  std::size_t dimension() const override { return 1; }

  void coefficients(double /*time*/, Input points, Output drift, Output diffusion) const override {
    for (std::size_t k = 0; k < points.size(); ++k) {
      drift[k] = -rate_ * points[k];
      diffusion[k] = rate_ * rate_ * noise / 2;
    }
  }

 private:
  double rate_;
};

/// Its mean square s, with the rate as the control: ds/dt = -2 rate s + rate^2 noise.
class MeanSquare final : public sgdcast::ControlledSystem {
 public:
  std::vector<double> initial_state() override { return {start * start}; }

  void rhs(double /*time*/, Input state, Input controls, Output change) override {
    change[0] = -2 * controls[0] * state[0] + controls[0] * controls[0] * noise;
  }

  void pull_back(double /*time*/, Input state, Input controls, Input costate, Output by_state,
                 Output by_controls) override {
    by_state[0] = costate[0] * -2 * controls[0];
    by_controls[0] = costate[0] * (-2 * state[0] + 2 * controls[0] * noise);
  }

  double objective(Input state, Output gradient) override {
    gradient[0] = 1;
    return state[0];
  }
};

void compare(const char* name, double found, double known) {
  std::cout << name << ": " << found << " (closed form " << known << ")\n";
}

void find_density() {
  constexpr double rate = 0.1;
  constexpr double time = 10;
  const sgdcast::Result result = sgdcast::solve_density(Weight(rate), {.start = {start}, .times = {time}});
  const sgdcast::Group& found = result.at("fokker_planck");
  std::cout << "The density at t = " << time << " has " << found.at("density").size() << " points.\n";
  compare("mean", found.at("mean").values.back(), start * std::exp(-rate * time));
  compare("variance", found.at("covariance").values.back(), rate * noise / 2 * (1 - std::exp(-2 * rate * time)));
}

void find_schedule() {
  const std::vector<double> times{0, 100};
  MeanSquare system;
  const sgdcast::Result result = sgdcast::optimise_schedule(system, times, {.controls = {{.typical = 0.05}}});
  const sgdcast::Group& found = result.at("optimal");
  std::cout << "The best schedule has " << found.at("knot").size() << " knots.\n";
  const double least = 1 / (1 / (start * start) + times.back() / noise);
  compare("final mean square", found.at("objective").values[0], least);
  compare("final rate", found.at("knot_rate").values.back(), least / noise);
}

}  // namespace

int main() {
  try {
    find_density();
    find_schedule();
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
