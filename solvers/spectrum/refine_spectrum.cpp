#include "spectrum/refine_spectrum.hpp"

#include <numeric>

#include "grid/start.hpp"
#include "refine/bounds.hpp"
#include "refine/distance.hpp"
#include "spectrum/eigenfunctions.hpp"

namespace sgdcast {
namespace {

constexpr double rough_tolerance = 0.03;
constexpr double first_effort = 0.7;   // The share that a scheme may spend if another follows it.
constexpr double density_share = 0.1;  // Beyond one dimension the density settles long after the rates.
constexpr int even_widenings = 4;
constexpr int widenings = 10;

struct Answer {
  ComplexVector values;
  Frames density;
  std::vector<Mode> shapes;  // As the grid gave them.
  Vector masses;             // The same.
};

// For each of the first values of `fine`, the nearest of `coarse` that is not yet taken. Ties may change their order.
ComplexVector matched(ComplexVector coarse, const ComplexVector& fine, size_t count) {
  for (size_t k = 0; k < count; ++k) {
    const auto gap = [&](Complex value) { return std::abs(std::log(value / fine[k])); };
    std::iter_swap(coarse.begin() + k, std::ranges::min_element(coarse.begin() + k, coarse.end(), {}, gap));
  }
  return coarse;
}

class Question {
 public:
  Question(const SpectrumScheme& scheme, const SpectrumProblem& problem, const GridOptions& options, const Grid& first)
      : scheme_(scheme), problem_(problem), options_(options), first_(first) {
    using Spikes = DensityMeasure::Spikes;
    const bool holds_tail =
        std::ranges::any_of(first.axes, [](const Axis& axis) { return axis.holds_tail[0] || axis.holds_tail[1]; });
    // A chain's density jumps at the edge of a target.
    const bool jumps = problem.target && (scheme.discrete || scheme.has_momentum);
    measure_ = {.moments = 0,
                .spikes = holds_tail || jumps ? Spikes::certain
                          : scheme.is_spiky   ? Spikes::possible
                                              : Spikes::none,
                .start = problem.around.start};
  }

  Answer solve(const Grid& grid, Effort& effort) const {
    const GridOperator op = scheme_.build(grid, effort);
    if (problem_.target && max_abs(op.chain.arrive) == 0)
      throw SolverError("the target is not met on the grid; widen it, or tighten `bounds`");
    Vector masses = resting_masses(op, effort);
    std::vector<Mode> shapes = modes_of(op, masses, true, effort);
    if (has_exits(op.chain)) {
      const ComplexVector& shape = shapes[0].vector;
      const Complex total = std::accumulate(shape.begin(), shape.end(), Complex());
      std::ranges::transform(shape, masses.begin(), [&](Complex x) { return (x / total).real(); });
    }
    Answer answer{{}, frames_of(op.grid, masses)};
    for (const Mode& mode : shapes) answer.values.push_back(mode.value);
    if (scheme_.has_momentum) return answer;
    shapes.resize(problem_.modes);
    answer.shapes = std::move(shapes);
    answer.masses = std::move(masses);
    return answer;
  }

  double distance(const Answer& coarse, const Answer& fine) const {
    const ComplexVector before = matched(coarse.values, fine.values, problem_.modes);
    double worst = measure_.distance(coarse.density, fine.density) * (first_.dimension() > 1 ? density_share : 1);
    for (size_t k = 0; k < problem_.modes; ++k) {
      worst = std::max({worst, std::abs(std::log(before[k].real() / fine.values[k].real())),
                        std::abs(before[k] - fine.values[k]) / std::abs(fine.values[k])});
    }
    return std::min(or_inf(worst), 10.0);
  }

  Answer extrapolated(const Answer& coarse, const Answer& fine, double gain) const {
    const Grid& grid = fine.density.grid();
    Vector masses = fine.density.masses(0);
    const Vector rough = resample(coarse.density.grid(), coarse.density.masses(0), grid);
    for (size_t node = 0; node < masses.size() && measure_.spikes == DensityMeasure::Spikes::none; ++node)
      masses[node] = std::max(masses[node] / 2, masses[node] + gain * (masses[node] - rough[node]));
    scale(masses, 1 / sum(masses));
    Answer sharp{fine.values, frames_of(grid, masses), fine.shapes, fine.masses};
    const ComplexVector before = matched(coarse.values, fine.values, problem_.modes);
    for (size_t k = 0; k < std::min(before.size(), fine.values.size()); ++k) {
      const Complex own = fine.values[k];
      if (std::abs(own - before[k]) > std::abs(own) / 2) continue;
      sharp.values[k] = {own.real() * std::pow(own.real() / before[k].real(), gain),
                         own.imag() == 0 ? 0 : own.imag() + gain * (own.imag() - before[k].imag())};
    }
    return sharp;
  }

  // A mode can live where there is no mass, so every side is tried.
  std::optional<Grid> widened(Grid grid, int round) const {
    if (grid.quadrature_cells == 0) grid.quadrature_cells = grid.longest();
    const double before = grid.volume();
    for (size_t i = 0; i < grid.dimension(); ++i) {
      const Axis& core = first_.axes[i];
      if (round >= even_widenings) grid.axes[i].stretch(std::midpoint(core.edge(0), core.edge(1)), core.length() / 2);
      const double share = grid.dimension() == 1 ? 0.2 : 0.1;
      for (size_t side = 0; side < 2; ++side) grid.axes[i].widen(side, {share / (1 + side * share), 4 * share});
    }
    return grid.volume() > 1.001 * before ? std::optional(grid) : std::nullopt;
  }

  SpectrumSolution solution_of(Solved<Answer> solved, Effort& effort) const {
    Answer& answer = solved.answer;
    const Grid& grid = answer.density.grid();
    SpectrumSolution solution{.density = answer.density.masses(0), .summary = std::move(solved.summary)};
    std::vector<size_t> order(problem_.modes);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t k) { return answer.values[k].real(); });
    for (const size_t k : order) solution.values.push_back(answer.values[k]);
    for (const Axis& axis : grid.axes) solution.axes.push_back(axis.nodes());
    const Vector volumes = grid.volumes();
    Vector inside(grid.size());
    if (problem_.target) problem_.target(grid.points(), inside);
    if (!scheme_.has_momentum) {
      const GridOperator op = scheme_.build(solved.grid, effort);
      const std::vector<ComplexVector> left =
          paired_observables(modes_of(op, op.balanced.empty() ? answer.masses : op.balanced, false, effort),
                             answer.shapes, solution.density);
      for (const size_t k : order) {
        const ComplexVector right = op.free ? continued(*op.free, answer.shapes[k]) : answer.shapes[k].vector;
        for (size_t node = 0; node < grid.size(); ++node) {
          solution.left.push_back(inside[node] != 0 ? 0 : left[k][node]);
          solution.right.push_back(inside[node] != 0 ? 0 : right[node] / volumes[node]);
        }
      }
      if (op.free) {
        const ComplexVector smooth =
            continued(*op.free, {answer.shapes[0].value, {answer.masses.begin(), answer.masses.end()}});
        std::ranges::transform(smooth, solution.density.begin(), [](Complex x) { return x.real(); });
      }
    }
    for (size_t node = 0; node < grid.size(); ++node)
      solution.density[node] = inside[node] != 0 ? 0 : std::max(0.0, solution.density[node]) / volumes[node];
    return solution;
  }

 private:
  // With exits, these are where the mass from the start spends its time.
  Vector resting_masses(const GridOperator& op, Effort& effort) const {
    if (!op.balanced.empty()) return op.balanced;
    Vector start = problem_.around.start;
    start.resize(op.grid.dimension());
    return stationary_masses(op.chain, op.grid, gaussian_masses(op.grid, start, {}, 2), effort);
  }

  std::vector<Mode> modes_of(const GridOperator& op, View masses, bool forward, Effort& effort) const {
    return slow_modes(op.chain, op.grid,
                      {problem_.modes, scheme_.discrete, forward, options_.tolerance / 4, op.is_real, masses}, effort);
  }

  Frames frames_of(const Grid& grid, View masses) const {
    Frames frames(scheme_.has_momentum ? Grid{{grid.axes[0]}} : grid, problem_.around, {}, 0);
    scheme_.has_momentum ? frames.record(marginal(grid, masses, 0)) : frames.record(masses);
    return frames;
  }

  static ComplexVector continued(const JumpChain& free, const Mode& mode) {
    ComplexVector next = mode.vector;
    Vector part(next.size());
    Vector change(next.size());
    for (const Complex unit : {Complex(1), Complex(0, 1)}) {
      std::ranges::transform(mode.vector, part.begin(), [&](Complex x) { return (x / unit).real(); });
      free.forward(part, change);
      for (size_t node = 0; node < next.size(); ++node) next[node] += unit * change[node];
    }
    for (Complex& x : next) x /= std::exp(mode.value);
    return next;
  }

  const SpectrumScheme& scheme_;
  const SpectrumProblem& problem_;
  const GridOptions& options_;
  const Grid& first_;
  DensityMeasure measure_;
};

Solved<Answer> refined(const Question& question, const SpectrumScheme& scheme, const Grid& first,
                       const GridOptions& options, Effort& effort) {
  Scheme<Answer> steps{.solve = [&](const Grid& grid, Effort& effort) { return question.solve(grid, effort); },
                       .distance = [&](const Answer& a, const Answer& b) { return question.distance(a, b); },
                       .order = scheme.order};
  if (scheme.order == 2 && !scheme.discrete)
    steps.extrapolate = [&](const Answer& a, const Answer& b, double gain) {
      return question.extrapolated(a, b, gain);
    };
  using Kind = Bounds<Answer>::Kind;
  const Bounds<Answer> bounds{
      .kind = options.bounds.empty()  ? Kind::guessed
              : options.walls.empty() ? Kind::given
                                      : Kind::walls,
      .widen = [&](const Solved<Answer>& solved, int round) { return question.widened(solved.grid, round); },
      .goes_on =
          [&](const Answer& narrow, Solved<Answer>& wider) {
            return question.distance(narrow, wider.answer) > options.tolerance / 4;
          }};
  const Policy policy{.tolerance = options.tolerance,
                      .is_fixed = !options.cells.empty(),
                      .rough_tolerance = rough_tolerance,
                      .widenings = widenings};
  return refine(steps, bounds, first, policy, effort);
}

}  // namespace

SpectrumSolution refine_spectrum(const std::vector<SpectrumScheme>& schemes, const Grid& first,
                                 const SpectrumProblem& problem, const GridOptions& options, const Observer& observer) {
  const FlushSubnormals flush;
  const bool is_line = first.dimension() == 1 && !schemes[0].has_momentum;
  double left = options.cells.empty() ? refining_effort / (is_line ? 4 : 1) : fixed_grid_effort;
  std::optional<Solved<Answer>> best;
  const SpectrumScheme* chosen = nullptr;
  for (const SpectrumScheme& scheme : schemes) {
    const bool is_last = &scheme == &schemes.back();
    Effort effort(is_last ? left : first_effort * left, observer, options.threads);
    try {
      Solved<Answer> next = refined({scheme, problem, options, first}, scheme, first, options, effort);
      if (!best || next.summary.error < best->summary.error) {
        best = std::move(next);
        chosen = &scheme;
      }
    } catch (const SolverError&) {
      if (!best && is_last) throw;
    }
    left -= effort.spent();
    if (best && (best->summary.error <= options.tolerance || !options.cells.empty())) break;
  }
  Effort last(fixed_grid_effort, observer, options.threads);
  return Question(*chosen, problem, options, first).solution_of(std::move(*best), last);
}

}  // namespace sgdcast
