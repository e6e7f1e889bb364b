#pragma once

#include <map>

#include "grid/interfaces.hpp"
#include "grid/start.hpp"
#include "markov/edges.hpp"
#include "markov/jump_chain.hpp"
#include "markov/occupancy.hpp"
#include "markov/plane_spread.hpp"
#include "markov/plane_target.hpp"

namespace sgdcast {

constexpr double lattice_density = 1.7;  ///< Points to a cell. Any fewer would leave ripples.
constexpr double fewer_draws = 4;        ///< At each level of quadrature, than at the one before.

/// The chance of draws that each update may leave out, if so many updates may leave out this much together.
inline double rarest_draw(double negligible, double updates) {
  constexpr double fewest_updates = 100;  // The moments feel such draws more than the mass does.
  return negligible / std::max(updates, fewest_updates);
}

/// What is asked of a chain.
struct ChainNeeds {
  size_t power = 0;  ///< The moment of the jumps that `report_spill` judges.
  /// The law is in a plane and has a density. Each node then reaches most others, so that the work goes as the square
  /// of the nodes, and they are kept few by weights of high order.
  bool is_plane = false;
  size_t labels = 0;   ///< Of the targets that are told apart.
  double rarest = 0;   ///< See `UpdateChain::bulk_draws`.
  Box walls;           ///< If they are the problem's own. A lattice ends short of them, or beyond.
  double draws = 0;    ///< For a node that holds much.
  bool turns = false;  ///< Each node has draws of its own, whose errors cancel; see `Draws::turn`.
  PlaneSpread::Weights weights = PlaneSpread::Weights::lagrange;
  /// On a line: the draws are so many times the usual, where jumps land among cells that are far finer than the rest.
  double thickening = 1;
  Vector start;  ///< Its masses. If given, nodes that a target buries get no jumps unless they hold some.
  std::optional<Occupancy> foreseen;  ///< Nodes that hold little take fewer draws, and keep fewer of their jumps.
  std::optional<Occupancy> visited;   ///< Of a passage: the shares of its time. They only keep fewer jumps.
  std::vector<int> levels;            ///< Of each node's draws, if the answer has a `Kink`; see `RowGround::draws`.

  bool has_kink() const { return !levels.empty(); }
};

/// What all who build the rows of one chain share. They write only to their own nodes' columns of `spill`.
struct RowGround {
  const UpdateChain& chain;
  const Grid& grid;
  Condition target;  ///< Safe to call from any thread.
  ChainNeeds needs;
  size_t width;  ///< Of the weights.
  Vector points;
  std::optional<PlaneTarget> shares;
  std::optional<LineEdges> line;
  std::map<size_t, Interfaces::Split> splits;  ///< By node.
  std::vector<Cloud> tables;  ///< For each node after `compress`; the points are (axis, atom), at a rate of one.
  Matrix spill;               ///< (axis x {all, below, above}, node): the moments of the jumps.
  Matrix cloud_spill;         ///< The same for all clouds together.
  bool is_short = false;      ///< See `has_short_jumps`.

  Vector state_at(size_t node) const;
  /// Each level has `fewer_draws` than the one before.
  Draws draws(double level) const;
  /// The flow between two nodes that a matrix leaves out.
  double slight_flow() const { return 1e-6 * needs.rarest; }
};

/// Some rows of a chain.
struct Rows {
  JumpChain jumps;
  JumpChain links;  ///< By linear weights, from the nodes that do not meet the target.
  Vector meets;     ///< One for each node that does.
};

/// Lands the draws from one state after another, for one thread.
class RowBuilder {
 public:
  /// The ground must outlive it.
  explicit RowBuilder(RowGround& ground);

  /// The work that follows is counted here.
  RowBuilder& charging(Effort& effort) {
    effort_ = &effort;
    return *this;
  }
  Draws& atoms() { return atoms_; }
  size_t draws() const { return atoms_.weights.size(); }

  /// Adds the row of a node, and its links if `prunes`.
  void add_row(size_t node, double rate, bool prunes, Rows& rows);
  /// Whether most jumps are far shorter than a cell.
  bool has_short_jumps(double rate);
  /// Adds to `next` what one update makes of a point that holds this share of a cloud, and to `arrived` the rest.
  void advance(Draws& atoms, View state, double share, double rate, Cloud& next, Span arrived);

  /// In a plane: the masses that one update makes of those at some nodes. The less a node has of the `summit`, the
  /// fewer draws it takes.
  Vector carry(std::span<const size_t> nodes, View masses, double summit, double rate);
  /// In a plane: see `NextUpdate`.
  using Take = std::function<void(RowSums& masses, Departure departure)>;
  void update_from(const EdgePoint& point, double rate, const Take& take);
  void update_from(size_t node, double rate, const Take& take);

 private:
  // The fates of a landing. Any other value means that it has arrived.
  static constexpr double stays = 0;
  static constexpr double absorbed = -inf;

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
  Exits spread_node(Draws& atoms, size_t node, double rate, double part, double mass, JumpChain& chain);
  /// The same with the quadratures of the two levels about this one.
  Exits spread_by_level(double level, size_t node, double rate, double mass, JumpChain& chain);
  /// The same for a batch in a plane, from the jumps of `source`. Nothing if it does not apply.
  std::optional<Exits> spread_batch(Draws& atoms, View source, size_t node, double rate, double share,
                                    JumpChain& chain);
  /// All of a node's jumps in a plane.
  Exits plane_row(size_t node, double rate, JumpChain& chain);
  /// Notes the exits among the `fates_` of the landings. In a plane, those that meet the target within the grid stay,
  /// and are left to its shares, unless the row is sharp.
  Exits sort_fates(View weights, JumpChain& chain);
  /// Adds a share of the weights of the landings that have arrived, for each target.
  void add_arrivals(View weights, double share, Span arrived) const;
  /// In a plane, links a node that does not meet the target to the corners of the cells in which it lands.
  void link_cells();
  /// Replaces the landings by their positions on the grid.
  void to_positions();
  /// If they are turned, each point near a node has its own too.
  Draws& atoms_at(int level, size_t node, size_t point = 0);
  /// In a plane, the probability of a jump from this node that may be left out.
  double slight_jump(size_t node) const;
  /// The same for the finished row, whose entries are far fewer than the terms of a batch.
  double slight_entry(size_t node) const;
  /// Adds the last jumps' moment along each axis, and the parts of it beyond each edge, to a column of `sums`.
  void add_spill(View state, View weights, double factor, Matrix& sums, size_t column) const;
  /// Applies the walls; false if one absorbs the point.
  bool confine(size_t axis, double& x) const;

  RowGround& ground_;
  const Grid& grid_;
  const Condition& target_;
  const ChainNeeds& needs_;
  Effort* effort_ = nullptr;
  size_t batch_;
  bool is_discrete_;
  std::optional<PlaneSpread> plane_;
  Draws atoms_;
  std::map<int, Draws> other_atoms_;  ///< By level.
  std::array<std::array<double, 2>, max_grid_dimension> edges_{};

  // Of the row that is being built.
  RowSums sums_;
  std::optional<RowSums> links_;
  bool is_sharp_ = false;      ///< Each draw tells whether it arrives.
  bool meets_target_ = false;  ///< By some draw.

  Vector weights_;  ///< Of the landings, where they are not those of the atoms.
  Vector shared_;
  Vector landings_;
  Vector fates_;
};

}  // namespace sgdcast
