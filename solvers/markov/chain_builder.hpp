#pragma once

#include <map>

#include "grid/frames.hpp"
#include "grid/interfaces.hpp"
#include "grid/start.hpp"
#include "markov/edges.hpp"
#include "markov/jump_chain.hpp"
#include "markov/occupancy.hpp"
#include "markov/plane_spread.hpp"
#include "markov/plane_target.hpp"

namespace sgdcast {

constexpr double fewer_draws = 4;  ///< At each level of quadrature, than at the one before.

/// What is asked of a chain.
struct ChainNeeds {
  size_t power = 0;  ///< The moment of the jumps that `report_spill` judges.
  /// The law is in a plane and has a density. Each node then reaches most others, so that the work goes as the square
  /// of the nodes, and they are kept few by weights of high order.
  bool is_plane = false;
  size_t labels = 0;                  ///< Of the targets that are told apart.
  double rarest = 0;                  ///< See `UpdateChain::bulk_draws`.
  double draws = 0;                   ///< For a node that holds much.
  std::optional<Occupancy> foreseen;  ///< Nodes that hold little take fewer draws, and keep fewer of their jumps.
};

/// Turns an UpdateChain into the probabilities of one step between the nodes of a grid.
class ChainBuilder {
 public:
  /// `target` may be empty. Everything but `needs` must outlive the builder.
  ChainBuilder(const UpdateChain& chain, const Grid& grid, const Condition& target, Effort& effort,
               const ChainNeeds& needs = {});

  size_t width() const { return width_; }

  /// With a target, nodes from which it cannot be reached lose their mass at once if `prunes`. Reach is judged by
  /// linear weights, because wider ones connect what the chain does not.
  JumpChain build(double rate, bool prunes = false);

  /// Call it when the target has changed.
  void aim();

  /// Whether `carry` is on offer.
  bool carries() const { return needs_.is_plane && batch_ == 1 && !target_; }
  /// One update with no matrix, for a part of the work of building one: the less mass a node has, the fewer
  /// draws it takes.
  void carry(double rate, Span masses);

  /// Replaces each node's atoms by a few on a lattice with the same low moments, fine enough for rates up to this one.
  /// It makes building again at every update affordable, for jumps in proportion to the rate.
  void compress(double highest_rate);

  /// Whether `advance` would leave the cloud small enough to keep.
  bool can_advance(const Cloud& cloud) const;
  /// One update of a cloud, with no grid. Takes out the mass that arrives in each target, and adds it to `arrived`.
  void advance(Cloud& cloud, double rate, Span arrived);

  /// Tells the frames how much of the jumps' moment the edges fold back, from these masses under the last chain that
  /// was built, or from the clouds so far. A rare long jump passes an edge and leaves no mass near it.
  void report_spill(View masses, Frames& frames) const;

 private:
  // The fates of a landing. Any other value means that it has arrived.
  static constexpr double stays = 0;
  static constexpr double absorbed = -inf;
  /// In units of `rarest`: the flow between two nodes that a matrix leaves out.
  static constexpr double slight_flow = 1e-6;

  struct Row {
    RowSums sums;
    RowSums* links = nullptr;
    bool is_short = false;
    bool is_sharp = false;      ///< Each draw tells whether it arrives.
    bool meets_target = false;  ///< By some draw.
  };

  /// What leaves the grid.
  struct Exits {
    double arrive = 0;
    double lost = 0;

    void operator+=(const Exits& more) {
      arrive += more.arrive;
      lost += more.lost;
    }
  };

  /// Fills `landings_` (axis, atom), within the walls, and their `fates_`; returns the atoms' weights.
  /// The state is a node, or else a point that holds this share of a cloud.
  /// The jumps are those of `source`, which is mostly the state itself.
  View land(Draws& atoms, View state, View source, std::optional<size_t> node, double rate, double share);
  /// Shares this part of a node's mass among the sums. Notes what arrives in the chain's next node.
  Exits spread_node(Draws& atoms, size_t node, double rate, double part, double mass, Row& row, JumpChain& chain);
  /// The same with the quadratures of the two levels about this one.
  Exits spread_by_level(double level, size_t node, double rate, double mass, Row& row, JumpChain& chain);
  /// The same for a batch in a plane, from the jumps of `source`. Nothing if it does not apply.
  std::optional<Exits> spread_batch(Draws& atoms, View source, size_t node, double rate, double share, Row& row,
                                    JumpChain& chain);
  /// All of a node's jumps in a plane.
  Exits plane_row(size_t node, double rate, Row& row, JumpChain& chain);
  /// Notes the exits among the `fates_` of the landings. In a plane, those that meet the target within the grid stay,
  /// and are left to its shares, unless the row is sharp.
  Exits sort_fates(View weights, Row& row, JumpChain& chain);
  /// In a plane, links a node that does not meet the target to the corners of the cells in which it lands.
  void link_cells(Row& row) const;
  /// Replaces the landings by their positions on the grid.
  void to_positions();
  Draws& atoms_at(int level);
  /// In a plane, the probability of a jump from this node that may be left out.
  double slight_jump(size_t node) const;
  Vector state_at(size_t node) const;
  /// Adds the last jumps' moment along each axis, and the parts of it beyond each edge, to a column of `sums`.
  void add_spill(View state, View weights, double factor, Matrix& sums, size_t column) const;
  bool has_short_jumps(double rate);
  /// Applies the walls; false if one absorbs the point.
  bool confine(size_t axis, double& x) const;

  const UpdateChain& chain_;
  const Grid& grid_;
  const Condition& target_;
  Effort& effort_;
  size_t width_;
  size_t batch_;
  bool is_discrete_;
  ChainNeeds needs_;
  std::optional<PlaneSpread> plane_;
  std::optional<PlaneTarget> shares_;
  std::optional<LineEdges> line_;
  Vector points_;
  Draws atoms_;
  std::map<int, Draws> other_atoms_;            ///< By level.
  std::map<size_t, Interfaces::Split> splits_;  ///< By node.
  std::vector<Cloud> tables_;  ///< For each node after `compress`; the points are (axis, atom), at a rate of one.
  std::array<std::array<double, 2>, max_grid_dimension> edges_{};
  Matrix spill_, cloud_spill_;  ///< (axis x {all, below, above}, node), and the same for all clouds together.
  Vector weights_;              ///< Of the landings, where they are not those of the atoms.
  Vector shared_;
  Vector landings_;
  Vector fates_;
};

}  // namespace sgdcast
