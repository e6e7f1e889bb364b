#pragma once

#include "linear/matrix.hpp"
#include "ode/integrator.hpp"

namespace sgdcast {

/// A process near one state: its drift, the drift's Jacobian, and the covariance it gains per unit time.
struct Linearisation {
  Vector drift;
  Matrix jacobian;
  Matrix noise;
};

using Lineariser = std::function<Linearisation(double time, View state)>;

struct Gaussian {
  Vector mean;
  Matrix covariance;
};

/// The small-noise approximation (Orr 2.17 to 2.26):  mean' = drift,  covariance' = J C + C J' + noise.
/// From a divergence on, the entries are inf.
std::vector<Gaussian> gaussian_path(const Lineariser& at, const Gaussian& start, View times, Vector breakpoints,
                                    const OdeOptions& options, const Observer& observer);

/// The same at the stable fixed point to which the drift carries `start`; nothing if it finds none.
std::optional<Gaussian> gaussian_equilibrium(const Lineariser& at, Vector start, const Observer& observer);

}  // namespace sgdcast
