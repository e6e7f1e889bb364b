#include "grid/scout.hpp"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "core/schedule.hpp"
#include "ensemble/random.hpp"
#include "grid/start.hpp"

namespace sgdcast {
namespace {

constexpr size_t paths = 256;

double quantile(Vector values, double level) {
  std::erase_if(values, [](double x) { return !std::isfinite(x); });
  if (values.empty()) return std::nan("");
  const auto place = values.begin() + static_cast<size_t>(level * (values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

double half_width(const Vector& values) { return (quantile(values, 0.84) - quantile(values, 0.16)) / 2; }

void cover(std::array<double, 2>& range, double low, double high) {
  if (std::isfinite(low) && std::isfinite(high)) range = {std::min(range[0], low), std::max(range[1], high)};
}

Box with_room(Box box, View start) {
  for (size_t i = 0; i < box.size(); ++i) {
    if (box[i][0] > box[i][1]) box[i] = {start[i] - 1, start[i] + 1};
    const double size = std::max(std::abs(box[i][0]), std::abs(box[i][1]));
    const double width = box[i][1] - box[i][0];
    const double margin = width > 1e-9 * size ? 0.02 * width : 1e-3 * (size > 0 ? size : 1);
    box[i] = {box[i][0] - margin, box[i][1] + margin};
  }
  return box;
}

// Linearly implicit Euler steps, with each path's stiffness measured along its last step, so that any step is stable.
class Swarm {
 public:
  Swarm(const DriftDiffusion& model, const DensityProblem& problem)
      : model_(model),
        d_(model.dimension()),
        x_(d_, paths),
        drift_(d_, paths),
        diffusion_(d_ * d_, paths),
        stiffness_(paths) {
    random_.fill_normal(x_.values);
    x_ = multiply(cholesky(square_matrix(problem.covariance, d_)), x_);
    for (size_t i = 0; i < d_; ++i) {
      for (double& x : x_.row(i)) x += problem.start[i];
    }
  }

  View points() const { return x_.values; }
  View axis(size_t i) const { return x_.row(i); }
  View stiffness() const { return stiffness_; }
  /// Where it was last seen. A path that is lost all the same was thrown by a crude step.
  bool is_pulled_back(size_t path) const { return is_pulled_back_[path]; }

  void scatter(double scale) {
    const Matrix before = x_;
    for (size_t p = 0; p < paths; ++p) {
      for (size_t i = 0; i < d_; ++i) x_(i, p) += scale * std::pow(10.0, 7.0 * p / paths - 2) * random_.normal();
    }
    for (int round = 0; round < 12;
         ++round) {  // Back towards the start, from where the model overflows or is undefined.
      model_.coefficients(0, x_.values, drift_.values, diffusion_.values);
      for (size_t k = 0; k < x_.values.size(); ++k) {
        if (std::abs(drift_.values[k]) < 1e50 && std::abs(diffusion_(k / paths * (d_ + 1), k % paths)) < 1e50) continue;
        for (size_t i = 0; i < d_; ++i) x_(i, k % paths) = (3 * before(i, k % paths) + x_(i, k % paths)) / 4;
      }
    }
    reach_ = scale;
  }

  /// After `scatter`, it shortens any step in which the drift would more than double a path's distance.
  void step(double time, Span lengths) {
    const Matrix drift_before = drift_;
    const Matrix diffusion_before = diffusion_;
    model_.coefficients(time, x_.values, drift_.values, diffusion_.values);
    const Matrix before = std::exchange(last_, x_);
    Matrix local(d_, d_);
    for (size_t p = 0; p < paths; ++p) {
      double moved = 0;
      double pulled = 0;
      double spread = 0;
      for (size_t i = 0; i < d_ && !before.empty(); ++i) {
        moved += square(x_(i, p) - before(i, p));
        pulled += square(drift_(i, p) - drift_before(i, p));
        spread += square(std::sqrt(std::abs(diffusion_(i * (d_ + 1), p))) -
                         std::sqrt(std::abs(diffusion_before(i * (d_ + 1), p))));
      }
      double outward = 0;
      for (size_t i = 0; i < d_; ++i) outward += drift_(i, p) * x_(i, p);
      if (!std::isnan(outward)) is_pulled_back_[p] = outward < 0;
      if (moved > 0 && is_smooth_) stiffness_[p] = std::sqrt(pulled / moved) + 2 * spread / moved;
      for (size_t i = 0; i < d_; ++i)
        lengths[p] = std::min(lengths[p], std::max(reach_, std::abs(x_(i, p))) / std::abs(drift_(i, p)));
      const double load = stiffness_[p] * lengths[p];
      for (size_t k = 0; k < d_ * d_; ++k) local.values[k] = 2 * diffusion_(k, p) * lengths[p] * (1 + load / 2);
      const Matrix factor = cholesky(local);
      std::array<double, max_grid_dimension> noise{};
      for (size_t i = 0; i < d_; ++i) {
        noise[i] = random_.normal();
        x_(i, p) += (drift_(i, p) * lengths[p] + dot(factor.row(i), noise)) / (1 + load);
        if (!(std::abs(x_(i, p)) < 1e30)) x_(i, p) = std::nan("");
      }
    }
    is_smooth_ = true;
  }

  /// A jump in time says nothing of stiffness.
  void pass_breakpoint() { is_smooth_ = false; }

 private:
  const DriftDiffusion& model_;
  size_t d_;
  Random random_{0, 0};
  Matrix x_, last_, drift_, diffusion_;
  Vector stiffness_;
  std::array<bool, paths> is_pulled_back_{};
  double reach_ = inf;
  bool is_smooth_ = true;
};

// Whether the drift carries a path straight through the place where it was seen. One that a steep wall has thrown far
// can take so long to return that it seems to stand still.
bool is_passing(const DriftDiffusion& model, size_t axis, View centre, double width) {
  const size_t d = centre.size();
  const double reach = std::max(5.5 * width, 1e-3 * std::abs(centre[axis]));
  Matrix points(d, 2);
  for (size_t i = 0; i < d; ++i) std::ranges::fill(points.row(i), centre[i]);
  points(axis, 0) -= reach;
  points(axis, 1) += reach;
  Matrix drift(d, 2);
  Matrix diffusion(d * d, 2);
  model.coefficients(0, points.values, drift.values, diffusion.values);
  const auto is_swept = [&](size_t side) {
    return std::abs(drift(axis, side)) * reach > 20 * diffusion(axis * (d + 1), side);
  };
  return drift(axis, 0) * drift(axis, 1) > 0 && is_swept(0) && is_swept(1);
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
    points[k] = points[k] < low + 1e-9 * (high - low) ? low : points[k] > high - 1e-9 * (high - low) ? high : points[k];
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

}  // namespace

Box scout_paths(const DriftDiffusion& model, const DensityProblem& problem, double end, const Condition& target) {
  Swarm swarm(model, problem);
  Box box(model.dimension(), {inf, -inf});
  const auto look = [&] {
    for (size_t i = 0; i < box.size(); ++i) {
      const Vector x(swarm.axis(i).begin(), swarm.axis(i).end());
      const double low = quantile(x, 0.02);
      const double high = quantile(x, 0.98);
      cover(box[i], low - 3.4 * (quantile(x, 0.16) - low), high + 3.4 * (high - quantile(x, 0.84)));
    }
  };
  look();
  Vector arrived(paths);
  const std::vector<Piece> all = pieces(0, end, model.breakpoints(0, end));
  const size_t steps = std::clamp<size_t>(4000 / (all.size() + 1), 1, 60);
  for (const Piece piece : all) {
    swarm.pass_breakpoint();
    for (size_t k = 0; k < steps; ++k) {  // Short steps first, to learn the stiffness.
      const auto time = [&](double step) { return piece.from + (piece.to - piece.from) * std::pow(step / steps, 4); };
      Vector lengths(paths, time(k + 1) - time(k));
      if (target) target(swarm.points(), arrived);
      for (size_t p = 0; p < paths; ++p) lengths[p] = arrived[p] != 0 ? 0 : lengths[p];
      swarm.step((time(k) + time(k + 1)) / 2, lengths);
      if (k % 3 == 2 || k + 1 == steps) look();
    }
  }
  return with_room(box, problem.start);
}

Attractors scout_attractors(const DriftDiffusion& model, const DensityProblem& problem) {
  const size_t d = model.dimension();
  constexpr size_t settling = 300;
  constexpr size_t watching = 100;
  Swarm swarm(model, problem);
  const double size = std::max(1.0, max_abs(problem.start));
  swarm.scatter(size);
  Vector lengths(paths, 1e-9);
  std::vector<Vector> visited(d * paths);
  for (size_t k = 0; k < settling + watching; ++k) {
    swarm.step(0, lengths);
    for (size_t p = 0; p < paths; ++p) lengths[p] = std::min(1.5 * lengths[p], 0.5 / swarm.stiffness()[p]);
    for (size_t i = 0; k >= settling && i < visited.size(); ++i) visited[i].push_back(swarm.axis(i / paths)[i % paths]);
  }
  Attractors found{Box(d, {inf, -inf})};
  for (size_t p = 0; p < paths; ++p) {
    bool stays = true;
    for (size_t i = 0; i < d; ++i) stays = stays && std::abs(swarm.axis(i)[p]) < 1e15 * size;
    found.escaping += stays || swarm.is_pulled_back(p) ? 0 : 1.0 / paths;
    Vector centre;
    for (size_t i = 0; i < d; ++i) centre.push_back(quantile(visited[i * paths + p], 0.5));
    for (size_t i = 0; i < d && stays; ++i) stays = !is_passing(model, i, centre, half_width(visited[i * paths + p]));
    for (size_t i = 0; i < d && !stays; ++i) visited[i * paths + p].clear();
  }
  for (size_t i = 0; i < d; ++i) {
    Vector centres;
    Vector widths;
    for (size_t p = 0; p < paths; ++p) {
      const Vector& x = visited[i * paths + p];
      centres.push_back(quantile(x, 0.5));
      widths.push_back(half_width(x));
    }
    const double width = quantile(widths, 0.5);
    for (size_t p = 0; p < paths; ++p) {  // A path that is still travelling has found no attractor.
      if (widths[p] <= 5 * width) cover(found.box[i], centres[p] - 5.5 * width, centres[p] + 5.5 * width);
    }
  }
  found.box = with_room(found.box, problem.start);
  return found;
}

Vector scout_target(const Condition& target, const DensityProblem& problem, const Box& box, const Box& bounds) {
  if (max_abs(problem.covariance) == 0 && contains(target, problem.start)) {
    throw InputError("question.target",
                     "the target holds the start, so the passage time is zero; move start.at or shrink the target");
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
    if (around == bounds) break;
  }
  throw InputError(
      "question.target",
      bounds.empty()
          ? "no state was found that meets it; correct it, or if it is tiny, widen it or give grid.bounds around it"
          : "no state within grid.bounds meets it; correct it, widen it, or widen the bounds");
}

void check_grid_problem(size_t dimension, const DensityProblem& problem, const GridOptions& options) {
  if (dimension == 0 || dimension > max_grid_dimension)
    throw InputError("model", fmt::format("grids serve one to three dimensions, not {}", dimension));
  const auto fits = [&](size_t size, size_t wanted) { return size == 0 || size == wanted; };
  if (problem.start.size() != dimension || !fits(problem.covariance.size(), dimension * dimension) ||
      !fits(problem.names.size(), dimension)) {
    throw InputError("start", fmt::format("the start and the names must have the model's dimension, {}", dimension));
  }
  if (!fits(options.bounds.size(), dimension) || !fits(options.walls.size(), dimension) ||
      !fits(options.cells.size(), dimension)) {
    throw InputError("grid", fmt::format("bounds, walls and cells need one entry for each of the {} axes", dimension));
  }
  if (!std::ranges::is_sorted(problem.times, std::less_equal()) || !all_finite(problem.times) ||
      (!problem.times.empty() && problem.times[0] < 0)) {
    throw InputError("question.times", "the times must increase from zero or later");
  }
  if (!(options.tolerance > 0)) throw InputError("grid.tolerance", "the tolerance must be positive");
  if (!options.walls.empty() && options.bounds.empty())
    throw InputError("grid.walls", "walls stand at the bounds; give grid.bounds too");
  for (const std::array<Wall, 2>& walls : options.walls) {
    if (problem.times.empty() && std::ranges::count(walls, Wall::absorbing) > 0) {
      throw InputError("grid.walls",
                       "an absorbing wall leaves no mass at equilibrium; ask for the density or a passage");
    }
  }
  double cells = 1;
  for (const size_t count : options.cells) cells *= count;
  if (cells > max_grid_cells || std::ranges::any_of(options.cells, [](size_t count) { return count < 8; })) {
    throw InputError(
        "grid.cells",
        fmt::format("a grid needs 8 cells on each axis, and fits in memory up to {} in all; this one has {:.0f}. "
                    "Change it, or remove grid.cells to have it chosen",
                    max_grid_cells, cells));
  }
  for (size_t i = 0; i < options.bounds.size(); ++i) {
    const auto [low, high] = options.bounds[i];
    if (!(high - low > 1e-9 * std::abs(high) && high - low > 1e-100 && high - low < 1e100))
      throw InputError("grid.bounds", "each pair must be [low, high] with low below high");
    if (!options.walls.empty() && (options.walls[i][0] == Wall::periodic) != (options.walls[i][1] == Wall::periodic)) {
      throw InputError("grid.walls", "an axis is periodic at both ends or at neither");
    }
    if (!problem.times.empty() && (problem.start[i] < low || problem.start[i] > high)) {
      throw InputError(
          "start.at",
          fmt::format("the start {} is outside grid.bounds [{}, {}]; move it, or widen or remove the bounds",
                      problem.start[i], low, high));
    }
  }
}

Grid first_grid(const Box& box, const GridOptions& options) {
  Grid grid;
  for (size_t i = 0; i < box.size(); ++i) {
    const size_t coarse = box.size() == 1 ? 36 : box.size() == 2 ? 24 : 14;
    grid.axes.push_back({box[i][0], box[i][1], options.cells.empty() ? coarse : options.cells[i]});
    if (!options.walls.empty()) grid.axes[i].walls = options.walls[i];
  }
  return grid;
}

Grid seeing_features(Grid grid, const DriftDiffusion& model, const DensityProblem& problem) {
  if (grid.dimension() > 1) return grid;
  const Vector points = grid.refined(1024.0 / grid.size()).points();
  Matrix values(2, points.size());
  model.coefficients(problem.times.empty() ? 0 : problem.times.back() / 2, points, values.row(0), values.row(1));
  const auto hides = [](View fine, size_t step) {
    const double floor = 0.03 * sum_abs(fine) / fine.size();
    for (size_t k = 0; k + step < fine.size(); ++k) {
      const auto [low, high] = std::minmax(fine[k], fine[k + step]);
      const double allowed = 0.1 * (std::abs(low) + std::abs(high)) + floor;
      if (fine[k + step / 2] < low - allowed || fine[k + step / 2] > high + allowed) return true;
    }
    return false;
  };
  for (size_t step = points.size() / grid.size(); step > 1; step = points.size() / grid.size()) {
    if (!hides(values.row(0), step) && !hides(values.row(1), step)) break;
    grid = grid.refined(1.5);
  }
  return grid;
}

}  // namespace sgdcast
