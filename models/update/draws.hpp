#pragma once

#include "core/schedule.hpp"
#include "formula/program.hpp"
#include "update/averager.hpp"

namespace sgdcast {

/// Of a stretch in deviations from the mean, up to a factor.
double probability(const Law& law, Piece piece);
/// Appends Gauss's two nodes in such a stretch, and their weights up to a factor.
void add_gauss_pair(const Law& law, Piece panel, Quadrature& rule);
/// The ends of about `count` / 2 such panels in all, for each stretch between two cuts.
std::vector<Vector> panel_ends(const Law& law, View cuts, size_t count);

/// What an update's formulas take, for one state and (variable, atom) samples.
std::vector<View> inputs_of(View state, const Matrix& samples);

/// For each law of an update, the values of its draw at which the formulas jump or have a corner, whatever the state.
std::vector<Vector> cuts_in_draws(const SampledUpdate& update, const std::vector<Formula>& formulas);

/// The law's even rule, or if there are cuts, panels that end at them. Each stretch between two cuts has exactly its
/// probability, however rare.
Quadrature cut_rule(const Law& law, View cuts, size_t count);

/// For independent standard normal draws: a lattice of about side^dimension points within a ball, thinner far out. It
/// is shifted and turned, so that no two points share a coordinate or mirror each other.
SampleRule normal_lattice(size_t dimension, double side, double reach);

/// Variables of a rule whose laws are normal.
struct NormalVariable {
  size_t number;
  double mean;
  double deviation;
};
using NormalVariables = std::vector<NormalVariable>;

/// Adds each point of a standard lattice, stretched to these laws, to each atom's variables.
SampleRule crossed(const SampleRule& rule, const SampleRule& lattice, const NormalVariables& variables);

/// Rotates the normal variables of some samples among each other, which keeps their law.
class Turner {
 public:
  Turner(const Matrix& samples, NormalVariables variables);
  /// Sets them to the first ones, under a rotation of this number's own.
  void operator()(double number, Matrix& samples) const;

 private:
  NormalVariables variables_;
  Matrix standard_;  ///< (variable, atom)
};

}  // namespace sgdcast
