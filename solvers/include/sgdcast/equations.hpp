#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sgdcast/storage.hpp"

// The equations that grids solve, and how they are asked.
namespace sgdcast {

/// {low, high} for each axis.
using Box = std::vector<std::array<double, 2>>;

/// What a function does over a box of states and a span of time.
struct Extremes {
  double low = 0;
  double high = 0;
  double change = 0;  ///< The most by which its value at one state differs between two times.
};

struct Enclosure {
  std::vector<Extremes> drift;      ///< (axis)
  std::vector<Extremes> diffusion;  ///< (axis, axis)
  bool is_sampled = false;          ///< Then these are only the extremes that were seen, and no bounds.
  bool is_plain = false;  ///< They are polynomials of low degree in the state, with no narrow feature anywhere.
};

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
  /// The coefficients over all of the box and the times from `from` to `to`. By default it samples them, and says so;
  /// override it with true bounds, and no band or pulse is too narrow to be seen.
  virtual Enclosure enclose(const Box& box, double from, double to) const;
  /// For a mean over too many terms to enclose: a mean over a few, which can be enclosed, and has all that stand out in
  /// one of these boxes. Wells and narrow features are sought in it, and checked in the model.
  virtual std::unique_ptr<DriftDiffusion> excerpt(std::span<const Box> /*boxes*/) const { return nullptr; }
  /// For a model that is dear: a cheap likeness, which may have a sketch in turn. The rough paths that guess the bounds
  /// follow it, where it is near enough.
  virtual const DriftDiffusion& sketch() const { return *this; }
  /// A rough count of arithmetic for one point, if it is more than a few hundred. It counts towards the work limit.
  virtual double cost() const { return 0; }
  /// `coefficients` at fixed points. Override it to do once what does not depend on time.
  virtual Bound bind(std::vector<double> points) const {
    return [this, points = std::move(points)](double time, std::span<double> drift, std::span<double> diffusion) {
      coefficients(time, points, drift, diffusion);
    };
  }
};

/// The law of one update's jump, as weighted draws.
struct Draws {
  std::vector<double> weights;  ///< They sum to one.
  /// Fills `jumps`, which is (axis, draw), for one state.
  std::function<void(double rate, std::span<const double> state, std::span<double> jumps)> fill;
  double cost = 10;  ///< Rough count of arithmetic for one draw.
  /// Optional, and then used for all but rough looks: a rule of the state's own, as for an update that jumps at a draw
  /// that depends on the state. It sizes and fills `jumps`, and returns weights that last until the next call.
  std::function<std::span<const double>(double rate, std::span<const double> state, std::vector<double>& jumps)> fit;

  /// Optional: gives `fill` other draws that are as good, with the same weights. Each whole number has its own.
  std::function<void(double number)> turn;

  /// By `fit` if there is one, and else by `fill`.
  std::span<const double> at(double rate, std::span<const double> state, std::vector<double>& jumps) const {
    if (fit) return fit(rate, state, jumps);
    jumps.resize(state.size() * weights.size());
    fill(rate, state, jumps);
    return weights;
  }
};

/// The Markov chain  w' = w + jump(rate(t), w),  in one to three dimensions, with a fresh draw at each update
/// t = 1, 2, ...  The rate is the one number by which updates may differ, and the jump must be smooth in it.
class UpdateChain {
 public:
  virtual ~UpdateChain() = default;
  virtual std::size_t dimension() const = 0;
  /// A quadrature with about `count` draws in all, and at most `longest` along one random variable. Both grow as the
  /// grid is refined. Evenly spread draws serve best.
  virtual Draws draws(double count, std::size_t longest) const = 0;
  /// The same for a density in a plane. It may leave out draws whose total probability is below `rarest`.
  virtual Draws bulk_draws(double count, std::size_t longest, double /*rarest*/) const { return draws(count, longest); }
  /// Whether each state has finitely many jumps, so that the law may have atoms.
  virtual bool is_discrete() const { return false; }
  virtual double rate(double /*update*/) const { return 1; }
  virtual bool has_constant_rate() const { return true; }
  /// The updates in (from, to) about which the rate jumps or has a short pulse, in order.
  virtual std::vector<double> breakpoints(double /*from*/, double /*to*/) const { return {}; }
  /// The jump is the mean of so many independent draws.
  virtual std::size_t batch() const { return 1; }
  /// Whether the jump is in proportion to the rate. A rate that changes then costs less.
  virtual bool scales_with_rate() const { return false; }
  /// Whether several threads may each ask for draws, and use their own, at once. They then call a target in turn.
  virtual bool allows_threads() const { return false; }
  /// A diffusion with about the jumps' mean and second moment, from which the bounds are guessed. By default these are
  /// taken from the draws. The chain must outlive it.
  virtual std::unique_ptr<DriftDiffusion> approximation() const;
};

/// A set of states, as a function that sets values[k] to nonzero if point k is inside. `points` is (axis, point).
struct Condition : std::function<void(std::span<const double> points, std::span<double> values)> {
  using function::function;

  /// Optional: bounds on being inside (1) or not (0), over a box. With them no target is too thin to be met.
  std::function<Extremes(const Box& box)> enclose;

  /// How a target depends on time. The function above gives it at time zero.
  struct Motion {
    std::function<Condition(double time)> at;
    /// False only if no state of the box enters or leaves it between these times.
    std::function<bool(const Box& box, double from, double to)> changes;
    std::function<std::vector<double>(double from, double to)> breakpoints;
  };
  std::shared_ptr<const Motion> motion;  ///< Null if it stands still.
};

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
  /// Empty: chosen, and widened until they no longer matter.
  Box bounds;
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
  int threads = 0;  ///< For large grids. 0: all cores. It never changes a result.
};

}  // namespace sgdcast
