#pragma once

#include <map>
#include <tuple>

#include "filter/input.hpp"
#include "views/views.hpp"

// An adaptive filter in time order. Its input vector u is a delay line, and v = h - w is what it has yet to learn of
// the system h. Time t counts the updates made, so the error at t is that of update t + 1.
namespace sgdcast::filter {

constexpr size_t max_taps = 65'536;
constexpr size_t max_matrix_taps = 4096;  ///< For whatever holds a matrix over the taps.

struct Model {
  size_t taps = 0;
  Input input;
  Vector system;  ///< At least as long as the filter. All zero if there is none.
  Law noise = Law::normal(0, 0);
  double drift_variance = 0;
  std::shared_ptr<const Recording> desired;  ///< In place of the system, the noise and the drift.

  size_t span() const { return system.size(); }
  bool has_system() const { return max_abs(system) > 0; }
  double noise_variance() const { return square(noise.deviation); }
  bool is_random() const { return !input.recording || noise.deviation > 0 || drift_variance > 0; }
  /// v at these weights, which may be empty for zero.
  Vector miss(View weights) const;

  /// Limits that several methods ask for, by name and rule.
  mutable std::map<std::tuple<std::string, Gain, double, double>, std::optional<double>> known;
};

/// The parts of a rule that a filter heeds, but for its rate.
struct Adaptation : FilterForm {
  double leak = 0;

  static Adaptation of(const Rule& rule) { return {rule.filter, rule.weight_decay->at(0)}; }
};

/// The rates of the updates, read a block at a time. That after the last time is never used, and is zero.
class Rates {
 public:
  Rates(const Rule& rule, double end) : rule_(rule), end_(end) {}
  /// Those that follow the time t: at least one, and up to `most`.
  View after(double t, size_t most = 1);

 private:
  const Rule& rule_;
  double end_;
  double first_ = 0;
  Vector rates_;
};

/// Means over the times t - window + 1 ... t that are not negative, at increasing times t. It subtracts nothing, so a
/// curve may fall by any factor.
class Windows {
 public:
  Windows(View times, double window, size_t width) : times_(times), window_(window), newer_total_(width) {}

  /// The first time after t at which a window begins; inf if there is none.
  double next_cut(double t) const;
  /// Adds the sums over the next stretch of time, which begins at `from` and passes no cut.
  void add(double from, View sums);
  /// At one of the times, when all before it is added. `last` holds the values at t.
  Vector mean(double t, View last);

 private:
  struct Stretch {
    double from;
    Vector sums;
  };

  View times_;
  double window_;
  double cut_ = 0;
  std::vector<Stretch> older_;  ///< Latest first, each with the sums of all later ones among them.
  std::vector<Stretch> newer_;
  Vector newer_total_;
};

/// excess_mse, mse and misalignment, or beside a desired recording mse alone; then the weights.
Observables observables(const Model& model, bool has_weights = true);

/// A row of them. `excess` is the error's own square if there is a desired recording, and `deviation` is E|v|^2.
Vector observed(const Model& model, double excess, double deviation, View weights);

/// The power of the desired signal, over the context's windows.
Vector desired_power(const Model& model, const Context& context);

/// Moments that go through the updates one by one.
class Recursion {
 public:
  virtual ~Recursion() = default;
  /// Makes an update, and returns the excess that it met.
  virtual double update(double rate) = 0;
  virtual double deviation() const = 0;
  /// E v
  virtual Vector mean_miss() const = 0;
};

/// Its course over the context's times. `work` is the arithmetic of one update.
Course follow(const Model& model, Recursion& recursion, const Context& context, double work);

struct SteadyState {
  double excess = inf;
  double deviation = inf;
};

Views views_of(const std::shared_ptr<const Model>& model);

}  // namespace sgdcast::filter
