#pragma once

#include "core/aligned.hpp"
#include "core/parallel.hpp"
#include "fokker_planck/coefficients.hpp"
#include "fokker_planck/quad_stencil.hpp"
#include "linear/chebyshev.hpp"

namespace sgdcast {

/// The central differences along one axis.
struct AxisDerivatives {
  AxisOperator first, second;             ///< Conservative.
  std::optional<AxisOperator> pointwise;  ///< For cross terms, which a line has not.
};

/// The drift and diffusion terms of the forward equation in two or three dimensions, in one sweep along the first axis.
/// What its stencils need is kept for a few slabs only, and so stays in the cache. On a large grid each thread sweeps a
/// stretch of the axis.
class FluxSweep {
 public:
  /// The coefficients must outlive it.
  FluxSweep(const GridCoefficients& coefficients, const std::vector<AxisDerivatives>& derivatives, int threads);

  /// See `PiecewiseMap`.
  double apply(View masses, const PieceUse& use);

 private:
  struct Stencils {
    Stencils(const AxisOperator& once, const AxisOperator& twice) : first(once), second(twice) {}
    QuadStencil first, second;
  };

  /// What one thread works in.
  struct Room {
    /// Rings of the last slabs: of the first axis' flow, of the masses, and of them times each diffusion (0, j) that
    /// varies. Where the rings would hold all the masses, those are read in place.
    AlignedVector flows, masses;
    std::array<AlignedVector, max_grid_dimension> diffused;
    AlignedVector flow, product, piece;
  };

  /// Values to be taken times a factor.
  struct Scaled {
    const double* values;
    double factor;
  };

  /// Slabs that lie end to end, and are taken together.
  struct Run {
    size_t first;  ///< Node.
    size_t count;  ///< Of nodes.
  };

  template <class Base>
  void across_middle(const QuadStencil& stencil, Scaled in, Base base, double* out, size_t count) const;
  template <class Base>
  void add_slope(size_t axis, Scaled in, Base base, double* out, size_t count) const;
  template <class Base>
  void add_divergence(size_t axis, const double* masses, Run run, Room& room, Base base, double* out) const;
  Scaled diffused(size_t i, size_t j, const double* masses, Run run, double* spare) const;
  void fill_flow(size_t axis, const double* masses, Run run, bool is_begun, Room& room, double* flow) const;
  void take_in(const double* masses, size_t from, size_t to, Room& room) const;
  void give_out(const double* masses, size_t from, size_t to, Room& room, double* out) const;
  void sweep_slabs(const double* masses, size_t from, size_t to, bool is_first, Room& room) const;

  const GridCoefficients& coefficients_;
  size_t dimension_;
  size_t slab_;         ///< Its nodes.
  size_t slabs_;        ///< Of the grid.
  size_t piece_slabs_;  ///< Of a piece of the product.
  size_t run_slabs_;    ///< The most in a run: one, unless the grid is so small that the rings hold all of it.
  Aligned<Stencils> stencils_;
  Aligned<QuadStencil> slopes_;  ///< Pointwise.
  /// For each axis but the last, entry k is where node k - reach begins; beyond a wall, where the last one does.
  std::array<std::vector<size_t>, max_grid_dimension - 1> places_;
  std::vector<size_t> slots_;  ///< The same along the first axis, within a ring.
  Vector results_;             ///< Of each piece.
  Crew crew_;
  std::vector<Room> rooms_;
};

}  // namespace sgdcast
