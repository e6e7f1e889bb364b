#include "phase/space.hpp"

#include "grid/effort.hpp"
#include "grid/targets.hpp"

namespace sgdcast {
namespace {

constexpr size_t samples = 400;       // Along the weight's axis.
constexpr double first_cells = 36;    // Of the weight, at level 1.
constexpr double first_step = 0.19;   // The width of a cell of the step there, in its stretched coordinate.
constexpr double steady_level = 3;    // From which the step's cells shrink half as fast.
constexpr double step_growth = 0.4;   // The power of the level by which the step's cells shrink,
constexpr double reach_growth = 0.1;  // and by which its bounds grow.
constexpr double even_deviations = 2.5;
constexpr double edge_cells = 2.5;  // To a factor e in the distance from a target's edge, at level 1.

// The places that paths visit: from the start to each well and to the target, and on until the climb is too high.
// `heights` are in units of the temperature.
std::array<size_t, 2> visited(View heights, View inside, std::array<size_t, 2> range, double rarest) {
  for (const int way : {-1, 1}) {
    size_t& end = range[way > 0 ? 1 : 0];
    double lowest = heights[end];
    for (size_t k = end + way; k < heights.size(); k += way) {
      const bool is_well = k > 0 && k + 1 < heights.size() && heights[k] < std::min(heights[k - 1], heights[k + 1]);
      if (is_well || inside[k] != 0) lowest = heights[k];
      lowest = std::min(lowest, heights[k]);
      if (heights[k - way] <= lowest + rarest || heights[k] == lowest) end = k;
      if (inside[k] != 0) break;
    }
  }
  return range;
}

}  // namespace

PhaseSpace::PhaseSpace(HeavyBall ball, const DensityProblem& problem, const Condition& target, double tolerance)
    : ball_(ball), problem_(problem), target_(target), rarest_((problem.times.empty() ? 12 : 6) - std::log(tolerance)) {
  if (ball.chain == nullptr) return;
  Draws draws = ball.chain->draws(1024, 128);
  Vector kicks(draws.weights.size());
  draws.fill(1, problem.start, kicks);
  const double mean = dot(kicks, draws.weights);
  double variance = 0;
  for (size_t q = 0; q < kicks.size(); ++q) {
    variance += draws.weights[q] * square(kicks[q] - mean);
    if (std::log(draws.weights[q]) > -rarest_) longest_kick_ = std::max(longest_kick_, std::abs(kicks[q] - mean));
  }
  longest_kick_ = variance > 0 ? longest_kick_ / std::sqrt(variance * ball.chain->batch()) : 0;
}

// A path is no faster than the steepest slope drives it against the friction, nor than a free fall makes it.
PhaseSpace::Speeds PhaseSpace::speeds(const Axis& axis, double time) const {
  Axis fine = axis;
  fine.cells = samples;
  const Vector x = fine.nodes();
  Vector force(samples);
  Vector noise(samples);
  Vector inside(samples);
  ball_.kick.coefficients(time, x, force, noise);
  if (!all_finite(force) || !all_finite(noise))
    throw OptionError(Option::model,
                      "the update is not a number at some states; give `bounds` within which it is defined");
  if (target_ && !target_.motion) target_(x, inside);
  const bool ends = !target_ && !problem_.times.empty();  // The step then has only so long to build up.
  const double friction = std::max(ball_.friction(time), ends ? 1 / (2 * problem_.times.back() + 1) : 0);
  const double mass = 1 - friction / 2;
  Vector energy(samples);
  Vector heights(samples);
  for (size_t k = 1; k < samples; ++k) {
    const double rise = -(force[k - 1] + force[k]) / 2 * (x[k] - x[k - 1]);
    energy[k] = energy[k - 1] + rise;
    heights[k] = heights[k - 1] + std::clamp(2 * rise * friction / (noise[k - 1] + noise[k] + 1e-300), -1e3, 1e3);
  }
  const auto place = [&](double deviations) {
    const double start = problem_.start[0] + deviations * std::sqrt(max_abs(problem_.covariance));
    return std::min<size_t>(std::ranges::lower_bound(x, start) - x.begin(), samples - 1);
  };
  const auto part = [](View all, std::array<size_t, 2> range) {
    return all.subspan(range[0], range[1] - range[0] + 1);
  };
  const auto driven = [&](std::array<size_t, 2> range) {
    const auto [lowest, highest] = std::ranges::minmax(part(energy, range));
    return std::pair(max_abs(part(force, range)) / std::min(friction, 1.0), std::sqrt(2 * (highest - lowest) / mass));
  };
  const auto deviation = [&](double diffusion) { return std::sqrt(diffusion / (friction * mass)); };

  const std::array range = visited(heights, inside, {place(-4), place(4)}, rarest_);
  const double loudest = max_abs(part(noise, range));
  const double random = std::max(std::sqrt(2 * rarest_) * deviation(loudest),
                                 longest_kick_ * std::sqrt(2 * loudest) + 2 * deviation(loudest));
  const auto [terminal, falling] = driven(range);
  Speeds found{.reach = std::min(terminal + random, 1.1 * std::hypot(falling, random)),
               .kick = std::sqrt(2 * noise[place(0)])};
  size_t rest = place(0);
  while (rest > range[0] && energy[rest - 1] < energy[rest]) --rest;
  while (rest < range[1] && energy[rest + 1] < energy[rest]) ++rest;
  const auto [steady, sudden] = driven({std::min(place(-1), rest), std::max(place(1), rest)});
  found.scale =
      std::max(even_deviations * deviation(noise[rest]), problem_.times.empty() ? 0 : std::min(steady, sudden));
  return found;
}

Axis PhaseSpace::graded(Axis axis, double level) const {
  if (!target_ || target_.motion) return axis;
  const Vector edges = edges_of(target_, axis, 8);
  if (edges.empty()) return axis;
  // The chain is smooth over a kick. Kramers' equation is singular where a path meets the edge at rest.
  // A spectrum, which has no times, cannot afford the pace of the finest cells.
  const double kicks = ball_.chain != nullptr ? 2 : problem_.times.empty() ? 1 : 1.0 / 30;
  const double width = std::max(kicks * first_->kick, 1e-5 * span_);
  const Axis plain = axis;
  const double step = plain.step();
  for (const double edge : edges) {
    if (width < edge_cells * level * plain.width(edge))
      axis.map.foci.push_back({edge, width, edge_cells * level * step});
  }
  const double face = axis.map.to_coordinate(
      std::ranges::min(edges, {}, [&](double edge) { return std::abs(edge - problem_.start[0]); }));
  const double below = std::floor((face - axis.map.to_coordinate(plain.edge(0))) / step + 0.49);
  const double above = std::floor((axis.map.to_coordinate(plain.edge(1)) - face) / step + 0.49);
  axis.low = face - std::max(below, 1.0) * step;
  axis.high = face + std::max(above, 1.0) * step;
  axis.cells = static_cast<size_t>(std::max(below, 1.0) + std::max(above, 1.0));
  return axis;
}

Grid PhaseSpace::around(const Grid& weights) {
  const Axis& axis = weights.axes[0];
  Speeds all = speeds(axis, 0);
  for (int k = 1; k <= 16 && ball_.depends_on_time(); ++k) {
    const double end = problem_.times.back();
    const Speeds own = speeds(axis, k <= 8 ? end * k / 8 : end * std::pow(3, 7 - k));
    all = {std::max(all.reach, own.reach), std::max(all.scale, own.scale), std::max(all.kick, own.kick)};
  }
  all.reach = std::clamp(all.reach, 1e-9 * axis.length(), axis.length());
  if (!first_) {
    first_ = all;
    first_->scale = std::clamp(all.scale, all.reach / 100, all.reach);
    span_ = axis.cells * axis.width(problem_.start[0]);
  }
  const double level = span_ / axis.width(problem_.start[0]) / first_cells;
  const double step = first_step / std::pow(level * std::min(level, steady_level), step_growth);
  const double half =
      std::max(4.0, std::ceil(std::asinh(all.reach * std::pow(level, reach_growth) / first_->scale) / step));
  Grid grid{
      {graded(axis, level), {-(half + 0.5) * step, (half + 0.5) * step, 2 * ceil_size(half) + 1, {0, first_->scale}}},
      ceil_size(first_cells * level - 0.5)};
  if (grid.size() > max_grid_cells) throw OutOfEffort();
  return grid;
}

}  // namespace sgdcast
