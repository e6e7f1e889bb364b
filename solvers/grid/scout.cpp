#include "grid/scout.hpp"

#include <optional>

#include "core/schedule.hpp"
#include "grid/frames.hpp"
#include "grid/line.hpp"
#include "grid/natural_bounds.hpp"
#include "grid/swarm.hpp"

namespace sgdcast {
namespace {

constexpr size_t paths = Swarm::paths;
// Of a normal law: the mass beyond one deviation and beyond two, and how many deviations hold all that matters.
constexpr double beyond_one = 0.16;
constexpr double beyond_two = 0.02;
constexpr double whole_reach = 5.5;
constexpr double tail_reach = 3.4;  // Beyond the first two.
constexpr double hair = 1e-9;

double quantile(Vector values, double level) {
  std::erase_if(values, [](double x) { return !std::isfinite(x); });
  if (values.empty()) return std::nan("");
  const auto place = values.begin() + static_cast<size_t>(level * (values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

double half_width(const Vector& values) {
  return (quantile(values, 1 - beyond_one) - quantile(values, beyond_one)) / 2;
}

void cover(std::array<double, 2>& range, double low, double high) {
  if (std::isfinite(low) && std::isfinite(high)) range = {std::min(range[0], low), std::max(range[1], high)};
}

Box with_room(Box box, View start) {
  for (size_t i = 0; i < box.size(); ++i) {
    if (box[i][0] > box[i][1]) box[i] = {start[i] - 1, start[i] + 1};
    const double size = std::max(std::abs(box[i][0]), std::abs(box[i][1]));
    const double width = box[i][1] - box[i][0];
    const double margin = width > hair * size ? 0.02 * width : 1e-3 * (size > 0 ? size : 1);
    box[i] = {box[i][0] - margin, box[i][1] + margin};
  }
  return box;
}

// Whether the drift carries a path straight through the place where it was seen. One that a steep wall has thrown far
// can take so long to return that it seems to stand still.
bool is_passing(const DriftDiffusion& model, size_t axis, const Vector& centre, double width) {
  const double reach = std::max(whole_reach * width, 1e-3 * std::abs(centre[axis]));
  const auto [drift, diffusion] = Line{model, axis, centre, 0}.at(Vector{centre[axis] - reach, centre[axis] + reach});
  return drift[0] * drift[1] > 0 && std::abs(drift[0]) * reach > 20 * diffusion[0] &&
         std::abs(drift[1]) * reach > 20 * diffusion[1];
}

// The width of the densest half of the values, as a normal law's deviation.
double core_width(Vector values) {
  std::erase_if(values, [](double x) { return !std::isfinite(x); });
  std::ranges::sort(values);
  double least = inf;
  for (size_t k = 0, half = values.size() / 2; k < half; ++k) least = std::min(least, values[k + half] - values[k]);
  return least / 1.35;
}

// Where a tail would end if it were a normal law's. A few paths in another well make that far too far, and the tail
// then ends where the drift has made the density negligible.
double tail_end(const DriftDiffusion& model, const Swarm& swarm, size_t axis, size_t side, double time, double reach) {
  const Vector x(swarm.axis(axis).begin(), swarm.axis(axis).end());
  const double outer = quantile(x, side == 0 ? beyond_two : 1 - beyond_two);
  const double gap = outer - quantile(x, side == 0 ? beyond_one : 1 - beyond_one);
  if (!(std::abs(gap) > 2.5 * core_width(x))) return outer + reach * gap;
  constexpr size_t count = 64;
  const double step = reach * gap / count;
  Vector places;
  for (size_t k = 1; k <= count; ++k) places.push_back(outer + k * step);
  const auto [drift, diffusion] =
      Line{model, axis, swarm.point(std::ranges::find(x, outer) - x.begin()), time}.at(places);
  double barrier = 0;
  for (size_t k = 0; k < count && diffusion[k] > 0; ++k) {
    barrier -= drift[k] * step / diffusion[k];
    if (barrier + std::log(diffusion[k] / diffusion[0]) > square(whole_reach) / 2) return places[k];
  }
  return places.back();
}
bool contains(const Condition& target, View point) {
  double inside = 0;
  target(point, {&inside, 1});
  return inside != 0;
}

// The nearest point of the target on a lattice over the box, in units of `scales`.
std::optional<Vector> nearest_on_lattice(const Condition& target, View start, const Box& box, View scales) {
  const size_t d = start.size();
  Grid lattice;
  for (const auto& [low, high] : box) {
    const size_t cells = d == 1 ? 20001 : d == 2 ? 401 : 65;
    const double half = (high - low) / (cells - 1) / 2 * (1 + 1e-12);  // So that the ends are points too.
    lattice.axes.push_back({low - half, high + half, cells});
  }
  Vector points = lattice.points();
  Vector inside(lattice.size());
  for (size_t k = 0; k < points.size(); ++k) {
    const auto [low, high] = box[k / inside.size()];
    points[k] = points[k] < low + hair * (high - low) ? low : points[k] > high - hair * (high - low) ? high : points[k];
  }
  target(points, inside);
  std::optional<Vector> nearest;
  double least = inf;
  for (size_t k = 0; k < inside.size(); ++k) {
    double distance = inside[k] != 0 ? 0 : inf;
    for (size_t i = 0; i < d; ++i) distance += square((points[i * inside.size() + k] - start[i]) / scales[i]);
    if (distance >= least) continue;
    least = distance;
    nearest = Vector(d);
    for (size_t i = 0; i < d; ++i) (*nearest)[i] = points[i * inside.size() + k];
  }
  return nearest;
}

// Shows the swarm to `look` at the start and every few steps, with the time that it has reached and the middle of its
// last step.
void follow_paths(const DriftDiffusion& model, const DensityProblem& problem, double end, const Condition& target,
                  const std::function<void(const Swarm&, double reached, double middle)>& look) {
  Swarm swarm(model, problem);
  look(swarm, 0, 0);
  Vector arrived(paths);
  const std::vector<Piece> all = pieces(0, end, model.breakpoints(0, end));
  const size_t steps = std::clamp<size_t>(4000 / (all.size() + 1), 1, 60);
  for (const Piece piece : all) {
    swarm.pass_breakpoint();
    for (size_t k = 0; k < steps; ++k) {  // Short steps first, to learn the stiffness.
      const auto time = [&](double step) { return piece.from + (piece.to - piece.from) * std::pow(step / steps, 4); };
      Vector lengths(paths, time(k + 1) - time(k));
      if (target) (target.motion ? target.motion->at(time(k)) : target)(swarm.points(), arrived);
      for (size_t p = 0; p < paths; ++p) lengths[p] = arrived[p] != 0 ? 0 : lengths[p];
      const double middle = (time(k) + time(k + 1)) / 2;
      swarm.step(middle, lengths);
      if (k % 3 == 2 || k + 1 == steps) look(swarm, time(k + 1), middle);
    }
  }
}

// From the time `first` on.
std::vector<Spot> bulk_along(const DriftDiffusion& model, const DensityProblem& problem, double first, double end) {
  std::vector<Spot> bulk;
  follow_paths(model, problem, end, {}, [&](const Swarm& swarm, double reached, double /*middle*/) {
    if (reached <= first) bulk.clear();
    Spot& spot = bulk.emplace_back();
    for (size_t i = 0; i < model.dimension(); ++i) {
      const Vector x(swarm.axis(i).begin(), swarm.axis(i).end());
      spot.centre.push_back(quantile(x, 0.5));
      spot.widths.push_back(half_width(x));
    }
  });
  return bulk;
}

// Whether paths of the sketch, which lie about these spots, stay within a fraction of a deviation of the model's.
bool is_faithful(const DriftDiffusion& model, const std::vector<Spot>& bulk, double end) {
  constexpr double fraction = 0.4;
  const double time = end < inf ? end / 2 : 0;
  bool is_seen = false;
  for (const auto& [centre, widths] : bulk) {
    for (size_t i = 0; i < centre.size() && all_finite(centre); ++i) {
      const auto [drift, diffusion] = Line{model, i, centre, time}.at(Vector{centre[i]});
      const auto [rough, rough_noise] = Line{model.sketch(), i, centre, time}.at(Vector{centre[i]});
      const double memory = std::min(end, square(widths[i]) / diffusion[0]);
      const double error = std::abs(rough[0] - drift[0]);
      if (!(error <= hair * std::abs(drift[0]) || error * memory <= fraction * widths[i]) ||
          !(std::abs(rough_noise[0] - diffusion[0]) <= fraction * diffusion[0]))
        return false;
      is_seen = true;
    }
  }
  return is_seen;
}

// What lies beyond a natural bound is never reached from the start, and says nothing of its equilibrium.
Box natural_limits(const DriftDiffusion& model, const DensityProblem& problem, double size) {
  Grid near;
  for (const double x : problem.start) near.axes.push_back({x - size, x + size, 4});
  Box limits(near.dimension(), {-inf, inf});
  for (const NaturalBound& bound : natural_bounds(near, model, problem)) limits[bound.axis][bound.side] = bound.place;
  return limits;
}

const DriftDiffusion& cheapest_guide(const DriftDiffusion& model, const DensityProblem& problem, double end) {
  const DriftDiffusion& sketch = model.sketch();
  return &sketch != &model && is_faithful(model, bulk_along(sketch, problem, 0, end), end) ? sketch : model;
}

}  // namespace

Box scout_paths(const DriftDiffusion& model, const DensityProblem& problem, double end, const Condition& target) {
  const DriftDiffusion& guide = cheapest_guide(model, problem, end);
  // A passage feels the tails little, and in three dimensions spare cells are dear even on a rough grid.
  const double reach = target && model.dimension() == 3 ? tail_reach / 3 : tail_reach;
  Box box(model.dimension(), {inf, -inf});
  follow_paths(guide, problem, end, target, [&](const Swarm& swarm, double /*reached*/, double time) {
    for (size_t i = 0; i < box.size(); ++i)
      cover(box[i], tail_end(guide, swarm, i, 0, time, reach), tail_end(guide, swarm, i, 1, time, reach));
  });
  return with_room(box, problem.start);
}

std::vector<Spot> scout_bulk(const DriftDiffusion& model, const DensityProblem& problem) {
  if (problem.times.empty()) return scout_attractors(model, problem, Paths::jump).bulk;
  const double first = problem.times[starts_singular(problem) && problem.times.size() > 1 ? 1 : 0];
  const double end = problem.times.back();
  return bulk_along(cheapest_guide(model, problem, end), problem, first, end);
}

Attractors scout_attractors(const DriftDiffusion& model, const DensityProblem& problem, Paths kind) {
  if (&model.sketch() != &model) {
    Attractors rough = scout_attractors(model.sketch(), problem, kind);
    if (rough.escaping == 0 && is_faithful(model, rough.bulk, inf)) return rough;
  }
  const size_t d = model.dimension();
  constexpr size_t settling = 300;
  constexpr size_t watching = 100;
  Swarm swarm(model, problem);
  const double size = std::max(1.0, max_abs(problem.start));
  swarm.scatter(size);
  const Box limits = kind == Paths::jump ? Box(d, {-inf, inf}) : natural_limits(model, problem, size);
  Vector lengths(paths, hair);
  std::vector<Vector> visited(d * paths);
  for (size_t k = 0; k < settling + watching; ++k) {
    swarm.confine(limits, problem.start);
    swarm.step(0, lengths);
    for (size_t p = 0; p < paths; ++p) lengths[p] = std::min(1.5 * lengths[p], 0.5 / swarm.stiffness()[p]);
    for (size_t i = 0; k >= settling && i < visited.size(); ++i) visited[i].push_back(swarm.axis(i / paths)[i % paths]);
  }
  Attractors found{.box = Box(d, {inf, -inf}), .bulk = std::vector(paths, Spot{Vector(d, inf), Vector(d)})};
  for (size_t p = 0; p < paths; ++p) {
    bool stays = true;
    for (size_t i = 0; i < d; ++i) stays = stays && std::abs(swarm.axis(i)[p]) < 1e15 * size;
    found.escaping += stays || swarm.is_pulled_back(p) ? 0 : 1.0 / paths;
    Vector centre;
    for (size_t i = 0; i < d; ++i) centre.push_back(quantile(visited[i * paths + p], 0.5));
    for (size_t i = 0; i < d && stays; ++i) stays = !is_passing(model, i, centre, half_width(visited[i * paths + p]));
    for (size_t i = 0; i < d && !stays; ++i) visited[i * paths + p].clear();
  }
  Matrix widths(d, paths);
  std::ranges::transform(visited, widths.values.begin(), half_width);
  Vector usual;
  for (size_t i = 0; i < d; ++i) usual.push_back(quantile(Vector(widths.row(i).begin(), widths.row(i).end()), 0.5));
  for (size_t p = 0; p < paths; ++p) {
    // A path that is still travelling has found no attractor. Its steps may be too short to move it along other axes.
    bool has_settled = true;
    for (size_t i = 0; i < d; ++i) has_settled = has_settled && widths(i, p) <= 5 * usual[i];
    for (size_t i = 0; i < d && has_settled; ++i) {
      const double centre = found.bulk[p].centre[i] = quantile(visited[i * paths + p], 0.5);
      cover(found.box[i], centre - whole_reach * usual[i], centre + whole_reach * usual[i]);
      found.bulk[p].widths[i] = usual[i];
    }
  }
  found.box = with_room(found.box, problem.start);
  return found;
}

Box target_bounds(const GridOptions& options) {
  Box bounds = options.bounds;
  for (size_t i = 0; i < options.walls.size(); ++i) {
    const double beyond = hair * (bounds[i][1] - bounds[i][0]);
    if (options.walls[i][0] == Wall::absorbing) bounds[i][0] -= beyond;
    if (options.walls[i][1] == Wall::absorbing) bounds[i][1] += beyond;
  }
  return bounds;
}

Vector scout_target(const Condition& target, const DensityProblem& problem, const Box& box, const Box& bounds) {
  if (max_abs(problem.covariance) == 0 && contains(target, problem.start)) {
    throw OptionError(Option::target,
                      "the target holds the start, so the passage time is zero; move `start` or shrink the target");
  }
  // A target that is not there at first is sought ever later. It may then hold the start.
  for (double time = 0; target.motion;) {
    try {
      return scout_target(target.motion->at(time), {problem.start, Vector(1, 1)}, box, bounds);
    } catch (const OptionError&) {
      time = std::max(4 * time, problem.times.back() / 4);
      if (!(time > 0 && time < problem.times.back() / hair)) throw;
    }
  }
  Vector scales;
  for (const auto& [low, high] : box) scales.push_back(high - low);
  for (int power = -4; power <= 16; ++power) {
    Box around;
    for (size_t i = 0; i < box.size(); ++i) {
      const double reach = (power > 8 ? std::max(scales[i], 1e-3) : scales[i]) * std::pow(3.0, power);
      around.push_back({problem.start[i] - reach, problem.start[i] + reach});
      if (!bounds.empty()) around[i] = {std::max(around[i][0], bounds[i][0]), std::min(around[i][1], bounds[i][1])};
    }
    if (std::optional<Vector> nearest = nearest_on_lattice(target, problem.start, around, scales)) return *nearest;
    if (const std::vector<Spot> parts = narrow_parts(target, around); !parts.empty()) return parts[0].centre;
    if (around == bounds) break;
  }
  throw OptionError(
      Option::target,
      bounds.empty()
          ? "no state was found that meets it; correct it, or if it is tiny, widen it or give `bounds` around it"
          : "no state within `bounds` meets it; correct it, widen it, or widen the bounds");
}

}  // namespace sgdcast
