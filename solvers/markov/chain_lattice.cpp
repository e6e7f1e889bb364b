#include "markov/chain_lattice.hpp"

#include <optional>
#include <utility>

namespace sgdcast {
namespace {

constexpr double rounding = 1e-9;  // Of a step.
constexpr size_t fewest_cells = 8;
// On a finer lattice the atoms are too light to matter.
constexpr std::array<double, max_grid_dimension> most_nodes{30'000, 250'000, 250'000};

// The longest step of which both are whole multiples; any below `shortest` stands for none.
double common_step(double step, double jump, double shortest) {
  const double first = step;
  for (jump = std::abs(std::remainder(jump, step));
       jump > rounding * std::min(first, 1e4 * shortest) && step >= shortest;)
    jump = std::abs(std::remainder(std::exchange(step, jump), jump));
  return first == inf || step == first ? step : first / std::round(first / step);
}

// The nodes start + k step within the edges. Walls of the problem's own hold no others.
std::optional<Grid> nodes_within(const Grid& grid, View start, View steps, const GridOptions& options) {
  Grid lattice{.quadrature_cells = static_cast<size_t>(grid.fineness()), .is_lattice = true};
  double nodes = 1;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Axis& axis = grid.axes[i];
    double step = steps[i] < inf ? steps[i] : axis.length();
    while (axis.length() / step < fewest_cells) step /= 2;
    const double slack = options.bounds.empty() ? 0.5 : 1e3 * rounding;
    const double first = std::ceil((axis.edge(0) - start[i]) / step - slack);
    const double count = axis.is_periodic() ? std::round(axis.length() / step)
                                            : std::floor((axis.edge(1) - start[i]) / step + slack) - first + 1;
    nodes *= count;
    if (!(nodes <= most_nodes[steps.size() - 1])) return std::nullopt;
    const double low = start[i] + (first - 0.5) * step;
    lattice.axes.push_back({low, low + count * step, static_cast<size_t>(count), {}, axis.walls, axis.is_final});
  }
  return lattice;
}

}  // namespace

Grid lattice_for(const UpdateChain& chain, View rates, const DensityProblem& problem, const GridOptions& options,
                 Grid grid, Effort& effort) {
  grid.is_lattice = false;
  if (!chain.is_discrete() || rates.empty() || !options.cells.empty() || max_abs(problem.covariance) > 0) return grid;
  const size_t d = grid.dimension();
  Vector steps(d, inf);
  Vector shortest;
  for (const Axis& axis : grid.axes) shortest.push_back(axis.length() / most_nodes[d - 1]);
  const auto admit = [&](size_t i, double jump) { steps[i] = common_step(steps[i], jump, shortest[i]); };
  for (size_t k = 0; k < 2 * options.walls.size(); ++k) {
    const Box::value_type& bounds = options.bounds[k / 2];
    const Wall wall = options.walls[k / 2][k % 2];
    if (wall == Wall::reflecting) admit(k / 2, 2 * (bounds[k % 2] - problem.start[k / 2]));
    if (wall == Wall::periodic) admit(k / 2, bounds[1] - bounds[0]);
  }
  const Draws draws = chain.draws(100, 32);
  Vector jumps;
  Vector state(d);
  // Each round reads the jumps from the nodes of the lattice that those before have made.
  std::optional<Grid> lattice;
  for (Vector points = problem.start;; points = lattice->points()) {
    const Vector before = steps;
    const size_t count = points.size() / d;
    for (size_t node = 0; node < count && steps == before; ++node) {
      for (size_t i = 0; i < d; ++i) state[i] = points[i * count + node];
      for (const double rate : rates) {
        effort.spend(draws.weights.size() * (draws.cost + 20 * d));
        const View weights = draws.at(rate, state, jumps);
        if (!all_finite(jumps)) return grid;
        for (size_t k = 0; k < jumps.size(); ++k) admit(k / weights.size(), jumps[k] / chain.batch());
      }
    }
    if (lattice && steps == before) return std::move(*lattice);
    lattice = nodes_within(grid, problem.start, steps, options);
    if (!lattice) return grid;
  }
}

}  // namespace sgdcast
