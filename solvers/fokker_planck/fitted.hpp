#pragma once

#include <unordered_map>

#include "fokker_planck/coefficients.hpp"
#include "fokker_planck/legs.hpp"
#include "markov/jump_chain.hpp"

namespace sgdcast {

struct Crease;

enum class Stencils {
  /// The fitted rates, for a passage whose start is nowhere negative. So even on a grid that resolves nothing, a small
  /// loss or a far trap counts with its own sign.
  rough,
  fitted,
  differences,  ///< Upwind ones of fifth order, whatever the noise.
  tilted,       ///< The drift tilts the noise's differences instead, which keeps a barrier's height.
};

inline bool is_fine(Stencils stencils) { return stencils == Stencils::differences || stencils == Stencils::tilted; }

struct Fitting {
  const Matrix* peclets = nullptr;  ///< From `link_peclets`, in place of the trapezoid rule.
  /// Along an axis without noise fitted rates are of first order, and their false diffusion helps paths over barriers.
  /// This allows upwind differences of fifth order instead, some of whose rates are negative. With a target, it also
  /// allows compact differences for correlated noise in the thin cells of a focus.
  bool may_go_negative = false;
  Stencils stencils = Stencils::fitted;
  const std::unordered_map<size_t, Crease>* creases = nullptr;  ///< By node; see `WedgeFit`.
  /// On a line, where a target that moves was `lag` ago. The leg to it is fitted to the drift as the target sees it, or
  /// the flow would jump whenever it passed a node.
  const Legs* earlier = nullptr;
  double lag = 0;
};

/// The diffusion as a true Markov chain: second order, never negative, and exact for the equilibrium of a linear drift.
///
/// Selling's algorithm writes the diffusion as a positive sum of e e' over lattice directions e, and along each the
/// rates are fitted exponentially (Scharfetter-Gummel). A target or an absorbing wall is met where it really lies
/// between two nodes (Shortley-Weller). Nodes inside the target get `arrive` and no jumps.
JumpChain fitted_chain(const GridCoefficients& coefficients, const Legs& legs, const Fitting& fitting, Effort& effort);

/// Whether one of several axes has no noise near a state, up to a time.
bool has_quiet_axis(const DriftDiffusion& model, View state, double end);

/// A node that all but touches the target would set the pace of the time steps. Holding its mass for a moment longer
/// changes no path, and delays it by a small share of the scheme's own error.
JumpChain with_pace_limited(JumpChain chain, double tolerance);

}  // namespace sgdcast
