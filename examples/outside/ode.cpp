// An ODE of your own: a damped spring pushed by a force u(t),
//
//     x' = A x + (0, u),     A = [[0, 1], [-2, -3]],     x(0) = (1, 0),
//
// written with Eigen's views. Its modes decay as e^-t and e^-2t.

#include <cmath>
#include <iostream>
#include <sgdcast/control.hpp>
#include <sgdcast/eigen.hpp>
#include <sgdcast/ode.hpp>

namespace {

using sgdcast::as_matrix;
using sgdcast::as_vector;
using Input = std::span<const double>;
using Output = std::span<double>;

constexpr double end = 2;

Eigen::Matrix2d spring() { return Eigen::Matrix2d{{0, 1}, {-2, -3}}; }

/// The objective is the last position.
class Pushed final : public sgdcast::ControlledSystem {
 public:
  std::vector<double> initial_state() override { return {1, 0}; }

  void rhs(double /*time*/, Input state, Input controls, Output rate) override {
    as_vector(rate) = spring() * as_vector(state) + Eigen::Vector2d(0, controls[0]);
  }

  void pull_back(double /*time*/, Input /*state*/, Input /*controls*/, Input costate, Output by_state,
                 Output by_controls) override {
    as_vector(by_state) = spring().transpose() * as_vector(costate);
    by_controls[0] = costate[1];
  }

  double objective(Input state, Output gradient) override {
    as_vector(gradient) = Eigen::Vector2d(1, 0);
    return state[0];
  }
};

void compare(const std::string& name, double found, double known) {
  std::cout << name << ": " << found << " (closed form " << known << ")\n";
}

void solve(const std::string& name, sgdcast::OdeMethod method) {
  const sgdcast::OdeSystem free{
      .rhs = [](double /*time*/, Input state, Output rate) { as_vector(rate) = spring() * as_vector(state); }};
  const sgdcast::Result path = sgdcast::solve_ode(free, {1, 0}, {1, end}, {.method = method});
  const double position = 2 * std::exp(-end) - std::exp(-2 * end);
  compare(name + ", position", as_matrix(path.at("ode"), "state")(1, 0), position);

  // Raising every knot alike adds a constant force.
  Pushed system;
  const sgdcast::Result adjoint = sgdcast::schedule_gradient(system, {{0, 1, end}, {0, 0, 0}}, end, {.method = method});
  compare(name + ", objective", adjoint.at("adjoint").at("objective").values[0], position);
  compare(name + ", its derivative by a constant force", as_vector(adjoint.at("adjoint").at("gradient")).sum(),
          (1 - position) / 2);
}

}  // namespace

int main() {
  try {
    solve("Odeint", sgdcast::OdeMethod::odeint);
    solve("CVODES", sgdcast::OdeMethod::cvode);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
