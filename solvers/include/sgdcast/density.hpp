#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sgdcast/errors.hpp"
#include "sgdcast/observer.hpp"
#include "sgdcast/result.hpp"

namespace sgdcast {

/// A diffusion in Ito form, in one to three dimensions:
///
///     dP/dt = -d_i(drift_i P) + d_i d_j(diffusion_ij P),     that is,     dX = drift dt + sqrt(2 diffusion) dW.
///
/// Arrays over points hold the point index last: `points` and `drift` are (axis, point), and `diffusion` is
/// (axis, axis, point). The diffusion must be symmetric and positive semidefinite.
class DriftDiffusion {
 public:
  using Bound = std::function<void(double time, std::span<double> drift, std::span<double> diffusion)>;

  virtual ~DriftDiffusion() = default;
  virtual std::size_t dimension() const = 0;
  virtual void coefficients(double time, std::span<const double> points, std::span<double> drift,
                            std::span<double> diffusion) const = 0;
  virtual bool depends_on_time() const { return false; }
  /// The times in (from, to) at which the coefficients jump, in order.
  virtual std::vector<double> breakpoints(double /*from*/, double /*to*/) const { return {}; }
  /// `coefficients` at fixed points. Override it to do once what does not depend on time.
  virtual Bound bind(std::vector<double> points) const {
    return [this, points = std::move(points)](double time, std::span<double> drift, std::span<double> diffusion) {
      coefficients(time, points, drift, diffusion);
    };
  }
};

/// Sets values[k] to nonzero if point k is inside. `points` is (axis, point).
using Condition = std::function<void(std::span<const double> points, std::span<double> values)>;

struct DensityProblem {
  std::vector<double> start;       ///< Its mean.
  std::vector<double> covariance;  ///< Row-major; empty for a point.
  std::vector<double> times;       ///< Increasing. Empty asks for the equilibrium.
  std::vector<Condition> regions;
  std::vector<std::string> names;  ///< Of the axes; empty for w1, w2, w3.
};

enum class Wall { reflecting, absorbing, periodic };

enum class TimeIntegrator { automatic, crank_nicolson, cvode };

struct GridOptions {
  /// {low, high} for each axis. Empty: chosen, and widened until they no longer matter.
  std::vector<std::array<double, 2>> bounds;
  /// Empty: the bounds only truncate the problem, and a warning says if that matters.
  std::vector<std::array<Wall, 2>> walls;
  /// Empty: refined until the estimated error is below `tolerance`.
  std::vector<std::size_t> cells;
  /// For a density, its L1 error. For a passage, the relative error of the mean time and the absolute error of
  /// probabilities.
  double tolerance = 1e-3;
  TimeIntegrator integrator = TimeIntegrator::automatic;
  /// Makes the store for about so many numbers of saved frames. Empty: they stay in memory.
  std::function<std::shared_ptr<Storage>(std::size_t numbers)> storage;
};

/// The density at each time, or at equilibrium, as the group "fokker_planck" with `error_estimate`.
///
///     Result result = solve_density(model, {.start = {1.0}, .times = {0.5, 1.0}});
///     const Variable& density = result.at("fokker_planck").at("density");
Result solve_density(const DriftDiffusion& model, const DensityProblem& problem, const GridOptions& options = {},
                     const Observer& observer = {});

/// The time to first reach `target`: survival and passage_density at the times, mean_time, hit_probability, quantile.
Result solve_passage(const DriftDiffusion& model, const DensityProblem& problem, const Condition& target,
                     const GridOptions& options = {}, const Observer& observer = {});

}  // namespace sgdcast
