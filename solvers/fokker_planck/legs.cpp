#include "fokker_planck/legs.hpp"

#include "core/scalar_search.hpp"

namespace sgdcast {
namespace {

constexpr double shortest_leg = 1e-4;
constexpr double hair = 1e-9;
constexpr double rounding = 1e-11;  // Of the edge of an uneven axis.
constexpr int located = 24;         // Halvings.
constexpr int thinnest = 46;
constexpr size_t tabulated = 32;  // Points in a cell. Cubics then err by 1e-8 of it.

}  // namespace

Legs::Legs(const Grid& grid, const Condition& target) : grid_(grid), target_(target), inside_(grid.size()) {
  if (!target) return;
  edges_ = grid.box();
  std::vector<std::array<size_t, 2>> whole;
  for (const Axis& axis : grid.axes) {
    if (grid.dimension() > 1 && !axis.map.foci.empty()) {
      auto& [fine, states] = tables_.at(nodes_.size());
      fine = axis;
      fine.cells *= tabulated;
      states = fine.nodes();
    }
    nodes_.push_back(axis.nodes());
    whole.push_back({0, axis.cells});
  }
  target(product_points(nodes_), inside_);
  if (!target.enclose) return;
  is_near_.resize(grid.size());
  mark_near(whole);
}

void Legs::mark_near(std::vector<std::array<size_t, 2>> part) {
  Box box;
  size_t longest = 0;
  size_t corner = 0;
  for (size_t i = 0; i < part.size(); ++i) {
    const auto [first, end] = part[i];
    const Axis& axis = grid_.axes[i];
    const bool wraps = axis.is_periodic() && (first == 0 || end == axis.cells);
    box.push_back({first == 0 || wraps ? edges_[i][0] : nodes_[i][first - 1],
                   end == axis.cells || wraps ? edges_[i][1] : nodes_[i][end]});
    if (end - first > part[longest][1] - part[longest][0]) longest = i;
    corner = corner * axis.cells + first;
  }
  if (const Extremes inside = target_.enclose(box); inside.low == inside.high) return;
  const auto [first, end] = part[longest];
  if (end - first == 1) return void(is_near_[corner] = 1);
  for (const std::array half : {std::array{first, (first + end) / 2}, {(first + end) / 2, end}}) {
    part[longest] = half;
    mark_near(part);
  }
}

Position Legs::position(size_t node) const {
  Position position{};
  for (size_t axis = grid_.dimension(); axis-- > 0; node /= grid_.axes[axis].cells)
    position[axis] = node % grid_.axes[axis].cells;
  return position;
}

double Legs::state_on(size_t axis, double position) const {
  const auto& [fine, states] = tables_.at(axis);
  if (states.empty()) return grid_.axes[axis].at(position);
  const Stencil near = stencil(fine, (position + 0.5) * tabulated - 0.5, 4, Edges::extrapolate);
  double x = 0;
  for (size_t k = 0; k < near.count; ++k) x += near.weights[k] * states[near.nodes[k]];
  return x;
}

Position Legs::state(const Position& from, const Position& step, double length) const {
  Position x{};
  for (size_t i = 0; i < grid_.dimension(); ++i) {
    const Axis& axis = grid_.axes[i];
    if (length * step[i] == 0) {
      x[i] = nodes_[i][static_cast<size_t>(from[i] - axis.cells * std::floor(from[i] / axis.cells))];
      continue;
    }
    double face = from[i] + length * step[i] + 0.5;
    if (axis.is_periodic()) face -= axis.cells * std::floor(face / axis.cells);
    const size_t side = face < hair ? 0 : 1;
    const double beyond = (side == 0 ? -1 : 1) * (axis.walls[side] == Wall::absorbing ? hair
                                                  : axis.map.is_even()                ? 0
                                                                                      : rounding);
    x[i] = face < hair || face > axis.cells - hair ? edges_[i][side] + beyond * (edges_[i][1] - edges_[i][0])
                                                   : state_on(i, face - 0.5);
  }
  return x;
}

double Legs::label(const Position& state) const {
  double inside = 0;
  target_(View(state).first(grid_.dimension()), {&inside, 1});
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

Leg Legs::met(Leg leg, const Position& from, const Position& step, bool may_pass_through) const {
  std::optional<double> length = may_pass_through ? first_meeting(from, step, leg.length) : std::nullopt;
  if (!length && (leg.end == Leg::End::node ? is_inside(leg.node) : holds(state(from, step, leg.length)))) {
    length = narrowed({leg.length, 0}, located, [&](double way) { return holds(state(from, step, way)); }).inside;
  }
  if (!length) return leg;
  const Position end = state(from, step, *length);
  const double value = label(end);
  return {Leg::End::target, 0, std::max(*length, shortest_leg), value != 0 ? value : inside_[leg.node], end};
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
  if (!is_near_.empty() && (is_near(node) || is_long)) {
    const auto [entry, is_new] = known_.try_emplace({node, step});
    if (is_new) entry->second = met(leg, position, step, true);
    leg = entry->second;
  } else if (target_ && (is_near_.empty() || leg.end != End::node)) {
    leg = met(leg, position, step, false);
  }
  if (leg.end == End::blocked) leg.length = 1;
  return leg;
}

}  // namespace sgdcast
