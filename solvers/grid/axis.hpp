#pragma once

#include "core/numbers.hpp"
#include "sgdcast/equations.hpp"

namespace sgdcast {

inline bool absorbs(const std::array<Wall, 2>& walls) {
  return walls[0] == Wall::absorbing || walls[1] == Wall::absorbing;
}

/// A smooth increasing map between the state x and a coordinate
///
///     u = base(x) + the sum over the foci of weight asinh((x - centre) / scale).
///
/// The base is x itself, or asinh((x - centre) / scale), which reaches far tails with few cells. A focus crowds the
/// cells within its scale, and lets them grow in proportion to their distance beyond it. One of negative weight follows
/// a narrower one at the same centre, and takes back its far cells.
struct AxisMap {
  struct Focus {
    double centre;
    double scale;
    double weight;
  };

  double centre = 0;
  double scale = 0;  ///< 0: the base is x.
  std::vector<Focus> foci;

  bool is_stretched() const { return scale != 0; }
  bool is_even() const { return !is_stretched() && foci.empty(); }
  double to_base(double x) const { return is_stretched() ? std::asinh((x - centre) / scale) : x; }
  double from_base(double base) const { return is_stretched() ? centre + scale * std::sinh(base) : base; }
  double to_coordinate(double x) const;
  double to_state(double u) const { return foci.empty() ? from_base(u) : inverted(u); }
  /// du/dx and its derivative.
  std::pair<double, double> slopes(double x) const;

 private:
  double inverted(double u) const;
};

/// How far to move an edge outwards: by a share of the axis where its base is even, and by a factor e^folds of its
/// distance from the centre where it is stretched.
struct Reach {
  double share;
  double folds;
};

/// Cells of equal width in a map's coordinate. A position counts cells: node k, at a cell's centre, has position k.
struct Axis {
  /// A flat side of a target, which ends in right angles.
  struct Face {
    double place;
    bool is_above;  ///< The target is.
  };

  double low = 0;
  double high = 1;
  size_t cells = 1;
  AxisMap map;
  std::array<Wall, 2> walls{Wall::reflecting, Wall::reflecting};
  std::array<bool, 2> is_final{};  ///< Of each edge: nothing lies beyond it, and `widen` leaves it alone.
  /// Of each edge: it stops just short of a wall at which the density is a power of the distance, and the last cell
  /// stands for all that lies between.
  std::array<bool, 2> holds_tail{};
  std::vector<Face> faces;  ///< Two at most; see `align`.

  bool is_periodic() const { return walls[0] == Wall::periodic; }
  bool absorbs() const { return sgdcast::absorbs(walls); }
  double step() const { return (high - low) / cells; }
  double at(double position) const { return map.to_state(low + (position + 0.5) * step()); }
  double position(double x) const { return ((map.is_even() ? x : map.to_coordinate(x)) - low) / step() - 0.5; }
  /// A whole number for a cell, which it keeps when the axis is widened or trimmed.
  double number(size_t cell) const { return cell + std::floor(low / step() + 1 / pi); }
  /// Replaces states by their positions. Those of states that are not finite are off the axis, or NaN.
  void to_positions(Span x) const;
  /// Of a cell at x.
  double width(double x) const { return map.is_even() ? step() : step() / map.slopes(x).first; }
  double edge(size_t side) const { return map.to_state(side == 0 ? low : high); }
  double length() const { return edge(1) - edge(0); }
  /// On a stretched axis, an edge is about e^folds times as far out as the cells stay even.
  double folds(size_t side) const { return std::abs(map.to_base(edge(side))); }
  /// The node that stands for one `back` places before `node`, which may lie beyond a wall: its mirror image, or on a
  /// ring its copy.
  size_t folded(size_t node, size_t back) const;
  Vector nodes() const;
  Vector widths() const;

  /// Keeps the count of cells.
  void set_edge(size_t side, double x) { (side == 0 ? low : high) = map.to_coordinate(x); }
  /// Add cells on one side, or take some away, so that nodes stay nodes.
  void widen(size_t side, Reach reach);
  void extend_to(size_t side, double x);
  void trim(size_t side, size_t count);
  /// Lets the cells of an even axis grow beyond `scale` from the centre. Those at the centre keep their width.
  void stretch(double centre, double scale);
  /// Adds a focus, with so many cells for each factor e in the distance from it. Other cells keep their width.
  void focus(double centre, double scale, double cells_per_fold);
  /// Moves the nodes a little, and the edges outwards, so that each face lies where among them its corners do no harm.
  void align();
  /// Puts a place beyond one end infinitely far away, and ends there `distance` short of it. It keeps the count of
  /// cells.
  void approach(size_t side, double place, double distance);
};

}  // namespace sgdcast
