#pragma once

#include "linear/linear_model.hpp"

namespace sgdcast {

/// Which terms of the change in one update are kept.
enum class Closure {
  exact,
  variance,       ///< Small noise: drift to first order, and the noise about the mean path.
  second_moment,  ///< The same with E HH' in place of Cov H, as for updates at Poisson times.
};

struct LinearMeasures {
  double mean_square = 0;
  double excess_loss = 0;
  Vector mean;  ///< Of the modes.
  /// tr(T E vv')/2 for the test rows' T, over the entries that are followed. In a curve the mean's part is taken out.
  double test_square = 0;
  bool is_coupled = false;
};

/// The moments of the weight error v and the last step o under
///
///     o' = (momentum - curvature R) o - rate P (R v + gradient noise),     v' = v + o',
///
/// in the eigenbasis. P is R^-1 under preconditioning, else one. The recursion is linear and closed (Orr 5, 6, D).
/// A state holds E vv' and E v; with momentum also E vo', E oo' and E o; with averaging also the moments of the sum s
/// of the iterates: E ss', E sv', E so' and E s. The exact closure also takes Nesterov's and the buffer's momentum, for
/// which o is the rule's running sum, and weight decay. It has scratch space, so each thread needs its own.
class MomentRecursion {
 public:
  MomentRecursion(std::shared_ptr<const GradientNoise> noise, const Rule& rule, Closure closure = Closure::exact,
                  Vector optimum = {});

  size_t size() const { return size_; }
  const GradientNoise& noise() const { return *noise_; }
  double cost() const { return noise_->cost() + 10.0 * size_ + 100; }
  Vector initial(const ModeStart& start) const;

  /// The change in one update. `forcing` scales the part that does not depend on the state.
  void change(const Update& update, View state, Span out, bool averaging = false, double forcing = 1);

  /// Adds that change to the state. `scratch` has the state's size.
  void advance(const Update& update, Span state, Span scratch, bool averaging);

  /// For the exact closure, scalar momentum and no averaging: out = the gradient of costate . change(state) with
  /// respect to the state. Returns its derivatives with respect to the rate, the momentum and the batch size.
  std::array<double, 3> pull_back(const Update& update, View state, View costate, Span out);

  void forget_step(Span state) const;
  void begin_averaging(Span state) const;

  /// Of the mean of `iterates` iterates, or for 0 of the last.
  LinearMeasures measure(View state, double iterates = 0, const Matrix& test = {}) const;
  /// The gradient of the last iterate's excess loss, which is linear in the state.
  Vector loss_weights() const;

 private:
  template <class T>
  struct Parts {
    T *vv, *v, *vo, *oo, *o, *ss, *sv, *so, *s;
  };

  template <class T>
  Parts<T> parts(T* state) const {
    const size_t entries = noise_->entries();
    const size_t modes = noise_->modes();
    const auto at = [&](bool present, size_t offset) { return present ? state + offset : nullptr; };
    const size_t step = entries + modes;
    const size_t sums = size_ - 3 * entries - modes;
    return {state,
            state + entries,
            at(momentum_, step),
            at(momentum_, step + entries),
            at(momentum_, step + 2 * entries),
            at(averages_, sums),
            at(averages_, sums + entries),
            at(averages_, sums + 2 * entries),
            at(averages_, sums + 3 * entries)};
  }

  void fill_noise(const Update& update, Parts<const double> now, double forcing);
  void plain_change(const Update& update, Parts<const double> now, Parts<double> out);
  void momentum_change(const Update& update, Parts<const double> now, Parts<double> out);
  void general_change(const Update& update, Parts<const double> now, Parts<double> out, double forcing);
  void averaging_change(const Update& update, Parts<const double> now, Parts<double> out) const;

  std::shared_ptr<const GradientNoise> noise_;
  Closure closure_;
  bool momentum_;
  bool adaptive_;
  bool averages_;
  size_t size_;
  MomentumForm form_;
  bool is_general_;
  Vector offset_;   ///< What weight decay adds to the gradient at the optimum.
  Vector pull_;     ///< P (R + weight decay), mode by mode.
  Vector inverse_;  ///< P; empty if it is one.
  Vector second_, cross_, scatter_;
};

}  // namespace sgdcast
