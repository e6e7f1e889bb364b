#include "fokker_planck/legs.hpp"

namespace sgdcast {
namespace {

constexpr double shortest_leg = 1e-4;
constexpr double hair = 1e-9;
constexpr double rounding = 1e-11;  // Of the edge of an uneven axis.
constexpr int located = 24;         // Halvings.
constexpr int thinnest = 46;

}  // namespace

Legs::Legs(const Grid& grid, const Condition& target) : grid_(grid), target_(target), inside_(grid.size()) {
  if (!target) return;
  std::vector<Vector> nodes;
  std::vector<std::array<size_t, 2>> whole;
  for (const Axis& axis : grid.axes) {
    nodes.push_back(axis.nodes());
    whole.push_back({0, axis.cells});
  }
  target(product_points(nodes), inside_);
  if (!target.enclose) return;
  is_near_.resize(grid.size());
  mark_near(nodes, whole);
}

void Legs::mark_near(const std::vector<Vector>& nodes, std::vector<std::array<size_t, 2>> part) {
  Box box;
  size_t longest = 0;
  size_t corner = 0;
  for (size_t i = 0; i < part.size(); ++i) {
    const auto [first, end] = part[i];
    const Axis& axis = grid_.axes[i];
    const bool wraps = axis.is_periodic() && (first == 0 || end == axis.cells);
    box.push_back({first == 0 || wraps ? axis.edge(0) : nodes[i][first - 1],
                   end == axis.cells || wraps ? axis.edge(1) : nodes[i][end]});
    if (end - first > part[longest][1] - part[longest][0]) longest = i;
    corner = corner * axis.cells + first;
  }
  if (const Extremes inside = target_.enclose(box); inside.low == inside.high) return;
  const auto [first, end] = part[longest];
  if (end - first == 1) return void(is_near_[corner] = 1);
  for (const std::array half : {std::array{first, (first + end) / 2}, {(first + end) / 2, end}}) {
    part[longest] = half;
    mark_near(nodes, part);
  }
}

Position Legs::position(size_t node) const {
  Position position{};
  for (size_t axis = grid_.dimension(); axis-- > 0; node /= grid_.axes[axis].cells)
    position[axis] = node % grid_.axes[axis].cells;
  return position;
}

Position Legs::state(const Position& from, const Position& step, double length) const {
  Position x{};
  for (size_t i = 0; i < grid_.dimension(); ++i) {
    const Axis& axis = grid_.axes[i];
    double face = from[i] + length * step[i] + 0.5;
    if (axis.is_periodic()) face -= axis.cells * std::floor(face / axis.cells);
    const size_t side = face < hair ? 0 : 1;
    const double beyond = (side == 0 ? -1 : 1) * (axis.walls[side] == Wall::absorbing ? hair
                                                  : axis.map.is_even()                ? 0
                                                                                      : rounding);
    x[i] = face < hair || face > axis.cells - hair ? axis.edge(side) + beyond * axis.length() : axis.at(face - 0.5);
  }
  return x;
}

double Legs::label(const Position& x) const {
  double inside = 0;
  target_(View(x).first(grid_.dimension()), {&inside, 1});
  return inside;
}

// Halves the way, the nearer part first, and drops each part that the enclosure clears.
std::optional<double> Legs::first_meeting(const Position& from, const Position& step, double length) const {
  struct Part {
    double end;
    Position state;
    int depth;
  };
  std::vector<Part> waiting{{length, state(from, step, length), 0}};
  Part clear{0, state(from, step, 0)};
  Box box(grid_.dimension());
  for (int visits = 0; !waiting.empty() && visits < 10 * thinnest; ++visits) {
    Part& part = waiting.back();
    for (size_t i = 0; i < box.size(); ++i) std::tie(box[i][0], box[i][1]) = std::minmax(clear.state[i], part.state[i]);
    const bool is_clear = target_.enclose(box).high == 0;
    if (!is_clear && part.depth >= located && holds(part.state)) return part.end;
    if (is_clear || part.depth == thinnest) {
      clear = part;
      waiting.pop_back();
    } else {
      const double middle = (clear.end + part.end) / 2;
      const int depth = ++part.depth;
      waiting.push_back({middle, state(from, step, middle), depth});
    }
  }
  return std::nullopt;
}

Leg Legs::from(size_t node, const Position& position, const Position& step) const {
  using End = Leg::End;
  Leg leg;
  bool is_long = false;
  for (size_t i = 0; i < grid_.dimension(); ++i) {
    const Axis& axis = grid_.axes[i];
    const double cells = axis.cells;
    double to = position[i] + step[i];
    if (axis.is_periodic()) to -= cells * std::floor(to / cells);
    is_long = is_long || std::abs(step[i]) > 1;
    if (to < 0 || to >= cells) {
      const double length = ((to < 0 ? 0 : cells) - 0.5 - position[i]) / step[i];
      if (length < leg.length)
        leg = {axis.walls[to < 0 ? 0 : 1] == Wall::absorbing ? End::lost : End::blocked, 0, length};
    } else if (leg.end == End::node) {
      leg.node = leg.node * axis.cells + static_cast<size_t>(to);
    }
  }
  std::optional<double> met;
  if (!is_near_.empty() && (is_near_[node] != 0 || is_long)) met = first_meeting(position, step, leg.length);
  const bool may_end_inside = target_ && (is_near_.empty() || is_near_[node] != 0 || is_long || leg.end != End::node);
  if (!met && may_end_inside &&
      (leg.end == End::node ? is_inside(leg.node) : holds(state(position, step, leg.length)))) {
    met = leg.length;
    double low = 0;
    for (int halving = 0; halving < located; ++halving) {
      const double middle = (low + *met) / 2;
      (holds(state(position, step, middle)) ? *met : low) = middle;
    }
  }
  const double value = met ? label(state(position, step, *met)) : 0;
  if (met) return {End::target, 0, std::max(*met, shortest_leg), value != 0 ? value : inside_[leg.node]};
  if (leg.end == End::blocked) leg.length = 1;
  return leg;
}

}  // namespace sgdcast
