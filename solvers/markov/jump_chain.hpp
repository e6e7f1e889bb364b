#pragma once

#include <cstdint>
#include <memory>

#include "grid/effort.hpp"
#include "grid/grid.hpp"
#include "markov/packed_rows.hpp"

namespace sgdcast {

/// Jumps between the nodes of a grid: rates in continuous time, or the probabilities of one step. Staying put is
/// implied, so that probability is conserved by construction. Interpolation weights may make entries negative.
///
/// Its generator is (A f)_i = sum_j rate_ij (f_j - f_i) - (arrive_i + lost_i) f_i. Masses follow the transpose.
struct JumpChain {
  std::vector<size_t> starts{0};  ///< Where each node's jumps begin.
  std::vector<std::uint32_t> targets;
  Vector rates;
  /// If not empty it stands for the three above.
  PackedRows packed;
  double idle = 0;  ///< A share of the mass; see `step`.
  Vector arrive;    ///< Into the passage's target.
  Vector lost;      ///< Out of the problem.
  Vector outflow;   ///< Everything that leaves a node.

  /// A part of a node's `arrive`, by the value that the target has where it is met.
  struct Entry {
    size_t node;
    double label;
    double rate;
  };
  std::vector<Entry> entries;
  /// If given, nodes have no jumps until it has been called with masses of which they hold more than the `idle` share.
  std::function<void(JumpChain& chain, View masses)> grow;

  size_t size() const { return outflow.size(); }
  double cost() const { return 4.0 * rates.size() + packed.entries() + 10.0 * size(); }
  /// Gershgorin's bound on the eigenvalues.
  double radius() const;

  void add(size_t target, double rate) {
    targets.push_back(static_cast<std::uint32_t>(target));
    rates.push_back(rate);
  }
  /// Notes a part of the next node's `arrive`.
  void enter(double label, double rate);
  /// Ends the jumps of the next node.
  void finish_node(double arrive_rate = 0, double lost_rate = 0);
  /// The same for a chain that is packed; see `PackedRows::add_row`.
  void finish_node(RowSums& jumps, size_t node, double slight, double arrive_rate, double lost_rate);
  /// Takes over the rows of a later part of the same chain.
  void append_rows(JumpChain part);

  /// Calls visit(target, rate) for the jumps of a node.
  template <class Visit>
  void for_each_jump(size_t node, Visit visit) const {
    if (!packed.empty()) return packed.for_each(node, visit);
    for (size_t k = starts[node]; k < starts[node + 1]; ++k) visit(targets[k], rates[k]);
  }

  /// A copy in which one node also loses its mass at this rate, which makes the generator regular.
  JumpChain pinned(size_t node, double rate) const;

  /// The flow from these masses into each of so many targets; see `first_of`.
  Vector arrivals(View masses, size_t count) const;

  void backward(View f, Span out) const;                                   ///< A f
  void forward(View masses, Span out) const { step(masses, out, false); }  ///< A' masses
  /// The same, but a node with less than the `idle` share may wait. Returns the cost.
  double step(View masses, Span out, bool may_wait = true) const;
  /// The same for a chain that may have to `grow` first.
  double growing_step(View masses, Span out) {
    if (grow) grow(*this, masses);
    return step(masses, out);
  }
};

/// The nodes from which `links` do not lead to one that `arrives` lose their mass at once.
JumpChain without_dead_ends(JumpChain chain, const JumpChain& links, Vector arrives);

/// Solves with (shift - A) or its transpose.
///
/// Where it is affordable this is elimination, in a band or by nested dissection, in the form of Grassmann, Taksar and
/// Heyman: each pivot is a sum of what leaves its node, never a difference, so that a mean time of 1e22 keeps its
/// digits. Otherwise it is GMRES on an incomplete factorisation, which throws SolverError if it cannot converge.
class Resolvent {
 public:
  virtual ~Resolvent() = default;
  virtual void backward(Span f) const = 0;
  virtual void forward(Span masses) const = 0;
  /// One cheap pass towards `forward`, as a preconditioner.
  virtual void roughly_forward(Span masses) const { forward(masses); }
  /// An iteration may give way to elimination in any solve.
  virtual bool is_direct() const { return true; }
};

/// The chain and the effort must outlive the result. `uses` is about how many solves will follow.
std::unique_ptr<Resolvent> make_resolvent(const JumpChain& chain, const Grid& grid, double shift, Effort& effort,
                                          double uses = 3);

/// The masses, of total one, in which a chain with no exits settles from `start`.
Vector stationary_masses(const JumpChain& chain, const Grid& grid, View start, Effort& effort);

}  // namespace sgdcast
