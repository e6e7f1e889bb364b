#include "markov/passage_bounds.hpp"

#include <utility>

#include "linear/matrix.hpp"
#include "markov/passage_fields.hpp"

namespace sgdcast {
namespace {

constexpr std::array<Reach, max_grid_dimension> reaches{{{0.5, 1.5}, {0.25, 0.5}, {0.25, 0.5}}};

// The enclosure of the target over one side of a grid.
Extremes held_on_side(const Condition& target, const Grid& grid, size_t axis, size_t side) {
  Box face = grid.box();
  face[axis][1 - side] = face[axis][side];
  return target.enclose && !target.motion ? target.enclose(face) : Extremes{0, 1};
}

}  // namespace

std::optional<Grid> widened_for_passage(const Solved<PassageLaw>& solved) {
  if (!solved.answer.sees_target) return std::nullopt;
  Grid grid = solved.grid;
  if (grid.quadrature_cells == 0) grid.quadrature_cells = grid.longest();
  for (size_t i = 0; i < grid.dimension(); ++i) {
    const Reach reach = reaches[grid.dimension() - 1];
    grid.axes[i].widen(0, reach);
    grid.axes[i].widen(1, {reach.share / (1 + reach.share), reach.folds});
  }
  return grid;
}

Grid padded(Grid grid, const DriftDiffusion& model, const Condition& target) {
  const size_t d = grid.dimension();
  for (size_t k = 0; k < 2 * d; ++k) {
    if (held_on_side(target, grid, k / 2, k % 2).low > 0) continue;
    Grid wider = grid;
    wider.axes[k / 2].widen(k % 2, reaches[1]);
    Matrix drift(d, wider.size());
    Matrix diffusion(d * d, wider.size());
    model.coefficients(0, wider.points(), drift.values, diffusion.values);
    if (all_finite(drift.values) && all_finite(diffusion.values) &&
        std::ranges::min(diffusion.row(k / 2 * (d + 1))) >= 0)
      grid = std::move(wider);
  }
  return grid;
}

Grid trimmed(const Scheme<PassageLaw>& scheme, Grid grid, const Box& core, const Condition& target, double tolerance,
             Effort effort) {
  const double slight = tolerance / 20;
  grid.quadrature_cells = grid.longest();
  try {
    const PassageLaw whole = scheme.solve(grid, effort);
    const auto change = [&](const Grid& narrower) { return scheme.distance(whole, scheme.solve(narrower, effort)); };
    // A side that crosses the target's edge may cut a cap off it that lies between the rough nodes. The cap's effect is
    // a small part of that of cutting one cell deeper.
    const auto is_harmless = [&](const Grid& narrower, size_t axis, size_t side) {
      if (const Extremes held = held_on_side(target, narrower, axis, side); held.low == held.high)
        return change(narrower) < slight;
      Grid deeper = narrower;
      deeper.axes[axis].trim(side, 1);
      const double bound = change(deeper);
      return bound < slight || (bound < 2 * tolerance && change(narrower) < slight);
    };
    for (size_t k = 0; k < 2 * grid.dimension(); ++k) {
      const size_t side = k % 2;
      for (int parts = 2; parts <= 4;) {
        Grid narrower = grid;
        Axis& axis = narrower.axes[k / 2];
        const auto [low, high] = std::minmax({axis.position(core[k / 2][0]), axis.position(core[k / 2][1])});
        const double cut = std::floor((side == 0 ? low : axis.cells - 1 - high) / parts);
        if (cut < 1 || axis.cells - cut < 7) break;
        axis.trim(side, static_cast<size_t>(cut));
        if (is_harmless(narrower, k / 2, side)) {
          grid = narrower;
        } else {
          parts *= 2;
        }
      }
    }
  } catch (const SolverError&) {  // What has been cut so far stands.
    return grid;
  }
  return grid;
}

PassageLaw FarField::corrected(PassageLaw law) const {
  const bool forgives = loss_ == Loss::forgiven || loss_ == Loss::doubted;
  if (loss_ == Loss::endless) {
    law.mean_time = inf;
    std::ranges::fill(law.conditional_time, inf);
  }
  if (law.miss < tolerance_ && forgives) {
    law.mean_time = law.arriving_mean;
    law.hit_probability = 1;
  }
  for (size_t node = 0; law.fields && node < law.fields->time.size(); ++node) {
    if (law.fields->miss[node] > (forgives ? tolerance_ : slight_loss)) law.fields->time[node] = inf;
  }
  return law;
}

bool FarField::is_settled(const PassageLaw& narrow, const PassageLaw& wider, double change) {
  const bool fades = wider.miss <= narrow.miss / 2;
  // Under a power law the mean time gains much from all the widenings that are still to come.
  constexpr double slowest_fall = 0.8;
  const double gain = narrow.mean_time < inf && wider.mean_time < inf ? wider.mean_time / narrow.mean_time - 1 : 0;
  const double before = std::exchange(last_gain_, gain);
  const double fall = gain > 0 && before > 0 ? std::min(gain / before, slowest_fall) : 0;
  if (std::max(change, gain / square(1 - fall)) > tolerance_ / 2 ||
      (loss_ == Loss::doubted && fades && narrow.mean_time == inf))
    return false;
  if (loss_ == Loss::doubted) loss_ = fades ? Loss::forgiven : Loss::counted;
  return true;
}

bool FarField::opens(Grid& grid, double growth) {
  constexpr double growing = 1.4;
  constexpr double trapped = 100;
  constexpr double trapped_on_line = 1e30;
  growths_ = growth > growing ? growths_ + 1 : 0;
  // Growth in proportion to the bounds may yet level off under a weak drift, and on a line that is cheap to see.
  const bool is_line = grid.dimension() == 1;
  const bool was_trapped = growth < 1 / growing && growth > 0 && !grid.absorbs();
  if (!was_trapped && !(growth > (is_line ? trapped_on_line : trapped)) &&
      growths_ < (is_line && !grid.absorbs() ? 12 : 3))
    return false;
  loss_ = grid.absorbs() ? Loss::endless : Loss::doubted;
  growths_ = 0;
  for (Axis& axis : grid.axes) {
    for (size_t side = 0; side < 2; ++side) axis.walls[side] = axis.is_final[side] ? axis.walls[side] : Wall::absorbing;
  }
  return true;
}

}  // namespace sgdcast
