#pragma once

#include "formula/enclose.hpp"
#include "update/sampled_update.hpp"

namespace sgdcast {

/// A quadrature over all that is random in a SampledUpdate: (variable, atom), rows first.
struct SampleRule {
  Matrix samples;
  Vector weights;
};

/// The product of the rows and one rule for each law, without the atoms too light to matter. From one atom to the next
/// the rows change, or else the `leading` law if there is one.
SampleRule product_rule(const Matrix& rows, const std::vector<Quadrature>& rules, std::optional<size_t> leading = {});

struct SwitchedLaw;

/// Means of formulas over the samples of an update. A random variable in which they are polynomials gets the Gauss
/// rule that is exact; the others share about `atoms` atoms, in panels that end where the formulas jump.
class Averager {
 public:
  static constexpr double usual_atoms = 16384;
  static constexpr double plain_atoms = 8;  ///< So few are not cut state by state.
  static constexpr double max_atoms = 2e6;
  /// Throws InputError if a rule has more.
  static void check_atoms(double total);

  /// The formulas have the update's variables. Throws InputError if the rule would have over `max_atoms`.
  Averager(const SampledUpdate& update, const std::vector<Formula>& formulas, double atoms = usual_atoms);

  bool is_exact() const { return is_exact_; }
  /// One that serves every state, and so may straddle a jump.
  const SampleRule& rule() const { return rule_; }

  /// (formula, point), for (axis, point) states.
  Matrix means(View points) const;
  /// About how far the state must move either way along an axis for the first `count` formulas to change by a fifth of
  /// their size, draw by draw. It is the scale on which their means are smooth, and spans many atoms.
  double reach(View state, size_t axis, size_t count) const;
  /// Bounds on the means by `rule` over a box.
  std::vector<Extremes> enclose(const Box& box) const;
  /// The means over a few dozen atoms, which include all that stand out in one of these boxes.
  Averager thinned(std::span<const Box> boxes) const;
  /// Of the formulas, on all atoms of that rule.
  size_t operations() const { return rule_.weights.size() * program_.instructions.size(); }
  /// Of `means` at one point, as an Effort counts.
  double cost() const;

 private:
  Averager(size_t dimension, Program program, SampleRule rule)
      : dimension_(dimension), program_(std::move(program)), rule_(std::move(rule)), is_exact_(false) {}

  Matrix switched_means(View points) const;
  Vector greatest_shares(std::span<const Box> boxes) const;

  size_t dimension_;
  Program program_;
  SampleRule rule_;
  std::shared_ptr<const SwitchedLaw> switched_;  ///< Null unless a jump moves with the state or the other draws.
  bool is_exact_ = true;
};

}  // namespace sgdcast
