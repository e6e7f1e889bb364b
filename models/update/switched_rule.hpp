#pragma once

#include "update/averager.hpp"
#include "update/switches.hpp"

namespace sgdcast {

/// All of a SwitchedRule that does not depend on the state. Places are in the law's deviations from its mean.
struct SwitchedLaw {
  /// `other_atoms` has a row for each switching draw too, whose values are not used. The last gets about `count` nodes,
  /// in panels that also end at `cuts`; a flat update needs none.
  SwitchedLaw(const SampledUpdate& update, const Switches& switches, SampleRule other_atoms, View cuts, size_t count);

  static constexpr double cutting = 40;  ///< Arithmetic for each atom.

  /// About the atoms of a state's rule.
  double size() const {
    return (before ? before->size() : others.weights.size()) * (programs.size() + (is_flat ? 1 : even.nodes.size()));
  }

  Law law;
  size_t row;
  bool are_straight;
  bool is_flat;
  std::vector<Program> programs;
  SampleRule others;
  std::shared_ptr<const SwitchedLaw> before;  ///< If given, its rule takes the place of `others`.
  Vector ends;
  Quadrature even;  ///< Two nodes for each panel between the ends.
};

/// Gives each atom of a rule its own quadrature over one more draw, in panels that end where the update switches.
/// It holds scratch space, so each thread needs its own.
class SwitchedRule {
 public:
  explicit SwitchedRule(std::shared_ptr<const SwitchedLaw> fixed);

  /// The whole rule for a state. It is good until the next call.
  const SampleRule& at(View state);

 private:
  /// A stretch of the draw, for one of the other atoms.
  struct Panel {
    size_t atom;
    double from;
    double to;
  };

  void cut(Evaluator& formula, View state);
  /// Makes the samples of `rule_` those of `atoms_` and `places_`.
  void gather();
  Vector values_of(Evaluator& formula, View state);
  void add_node(size_t atom, double place, double weight);
  void add_pieces();
  void add_panels();

  std::shared_ptr<const SwitchedLaw> fixed_;
  std::unique_ptr<SwitchedRule> before_;
  const SampleRule* others_;
  std::vector<Evaluator> evaluators_;
  std::vector<Panel> panels_;
  std::vector<size_t> atoms_;
  Vector places_;
  SampleRule rule_;
};

}  // namespace sgdcast
