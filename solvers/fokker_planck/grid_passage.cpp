#include "fokker_planck/grid_passage.hpp"

#include <utility>

#include "core/schedule.hpp"
#include "fokker_planck/balance.hpp"
#include "fokker_planck/creases.hpp"
#include "fokker_planck/fitted.hpp"
#include "fokker_planck/solve.hpp"
#include "fokker_planck/time_probe.hpp"
#include "grid/regions.hpp"
#include "grid/start.hpp"
#include "markov/passage.hpp"

namespace sgdcast {
namespace {

// A start is interpolated by cubics, unless they would reach across the corner that the target's edge makes.
Vector start_masses(const Grid& grid, const DensityProblem& problem, View inside, Stencils stencils) {
  Vector masses = gaussian_masses(grid, problem.start, problem.covariance, stencils == Stencils::rough ? 2 : 4);
  for (size_t node = 0; node < masses.size(); ++node) {
    if (inside[node] != 0 && masses[node] != 0) return gaussian_masses(grid, problem.start, problem.covariance, 2);
  }
  return masses;
}

constexpr double slight = 1e-9;      // A change of the coefficients that is none.
constexpr double far_future = 1e12;  // In windows.
// Windows in which something changes, each as long as all before it. Fewer are followed if each costs more than the
// last.
constexpr int most_windows = 24;
constexpr int dear_windows = 11;

// One passage on one grid.
class Passage {
 public:
  Passage(const GridPassage& asked, const Grid& grid, Stencils stencils, double tolerance, Effort& effort)
      : model_(asked.model),
        problem_(asked.problem),
        target_(asked.target),
        targets_(std::max<size_t>(1, asked.splitting.targets.size())),
        grid_(grid),
        stencils_(stencils),
        tolerance_(tolerance),
        effort_(effort),
        coefficients_(model_, grid, effort),
        peclets_(is_fine(stencils) ? Matrix() : link_peclets(model_, grid, tolerance, effort)),
        now_(target_),
        legs_(std::in_place, grid, now_),
        creases_(stencils == Stencils::rough || target_.motion ? Creases() : nearest_creases(grid, *legs_)),
        masses_(start_masses(grid, problem_, legs_->inside(), stencils)),
        tracker_(grid, problem_.times, asked.splitting, tolerance, false, swept(masses_), effort) {}

  PassageLaw run(TimeIntegrator integrator) {
    tracker_.use(integrator);
    const bool overlaps =
        problem_.times[0] == 0 && sum(masses_) < 1 - slight && has_density(problem_.covariance, grid_.dimension());
    // Counting the nodes in the target errs by half a cell's mass, which shows at time zero only.
    const double within =
        overlaps ? dot(region_weights(grid_, target_), gaussian_masses(grid_, problem_.start, problem_.covariance, 8))
                 : 0;
    PassageLaw law = follow();
    if (overlaps && !law.survival.empty()) law.survival[0] = std::clamp(1 - within, 0.0, 1.0);
    return law;
  }

  std::pair<JumpChain, Vector> beginning() { return {chain_at(0), masses_}; }

  PassageLaw frozen_at(double time) {
    const JumpChain chain = chain_at(time);
    legs_.reset();
    return max_abs(chain.arrive) > 0 ? tracker_.finish(chain, std::move(masses_)) : PassageLaw{.sees_target = false};
  }

  bool has_jumps() const { return coefficients_.interfaces().any(); }

 private:
  PassageLaw follow() {
    if (!model_.depends_on_time() && !target_.motion) return frozen_at(0);
    const double window = std::max(problem_.times.back(), slight);
    const double began = effort_.spent();
    const double horizon = far_future * window;
    for (int windows = 0; windows < most_windows && tracker_.time() < horizon / 2;) {
      const Piece next{tracker_.time(), std::max(window, 2 * tracker_.time())};
      if (changes(next)) ++windows;
      const double before = effort_.spent();
      moves(next) ? follow_target(next) : follow_slabs(next);
      if (windows >= dear_windows && effort_.spent() - before > (before - began) / 2) windows = most_windows;
      if (tracker_.has_drained(masses_) && !is_empty()) break;
      if (const Piece rest{next.to, horizon}; is_empty() || !changes(rest)) {
        aim(2 * next.to);
        return tracker_.finish(chain_at(2 * next.to), std::move(masses_));
      }
    }
    return tracker_.close(masses_);
  }

  bool is_empty() const { return max_abs(masses_) == 0; }

  // Takes out the masses in each target.
  Vector swept(Vector& masses) const {
    Vector arrived(targets_);
    for (size_t node = 0; node < masses.size(); ++node) {
      if (legs_->is_inside(node))
        arrived[target_index(legs_->inside()[node], targets_)] += std::exchange(masses[node], 0);
    }
    return arrived;
  }

  void place_target(double time) {
    now_ = target_.motion->at(time);
    legs_.emplace(grid_, now_);
  }

  // For a target that stands still for a while, and may have jumped there.
  void aim(double time) {
    if (!target_.motion) return;
    place_target(time);
    tracker_.record(tracker_.time(), swept(masses_), 0);
  }

  // With a `lag`, over which the target does not jump, its motion counts too.
  JumpChain chain_at(double time, double lag = 0) {
    coefficients_.set_time(time);
    const Condition before = lag > 0 && grid_.dimension() == 1 ? target_.motion->at(time - lag) : Condition();
    const std::unique_ptr<Legs> earlier = before ? std::make_unique<Legs>(grid_, before) : nullptr;
    JumpChain chain =
        fitted_chain(coefficients_, *legs_, {&peclets_, true, stencils_, &creases_, earlier.get(), lag}, effort_);
    if (grid_.dimension() == 1) return chain;
    return with_pace_limited(std::move(chain), tolerance_);
  }

  bool moves(Piece piece) const {
    return target_.motion && target_.motion->changes(grid_.box(), piece.inside(piece.from), piece.inside(piece.to));
  }

  // A change is judged against the coefficient's size over the grid, and also at the start, where that is far less.
  bool varies(Piece piece) const try {
    if (!model_.depends_on_time()) return false;
    const auto moves = [](Extremes each) {
      return !(each.change <= slight * std::max(-each.low, each.high)) || each.change == inf;
    };
    Box start;
    for (size_t i = 0; i < grid_.dimension(); ++i) {
      const double cell = grid_.axes[i].width(problem_.start[i]);
      start.push_back({std::max(problem_.start[i] - cell, grid_.axes[i].edge(0)),
                       std::min(problem_.start[i] + cell, grid_.axes[i].edge(1))});
    }
    bool is_sampled = false;
    for (const Box& box : {start, grid_.box()}) {
      const Enclosure all = model_.enclose(box, piece.inside(piece.from * (1 + slight)), piece.inside(piece.to));
      if (std::ranges::any_of(all.drift, moves) || std::ranges::any_of(all.diffusion, moves)) return true;
      is_sampled = all.is_sampled;
    }
    return is_sampled && !model_.breakpoints(piece.from, piece.to).empty();
  } catch (const InputError&) {  // It is not defined for so long, or jumps without end.
    return true;
  }

  bool changes(Piece piece) const { return moves(piece) || varies(piece); }

  // Even cuts, and more of them wherever the coefficients move too fast for those. All shrink with the cells. Beyond a
  // line slabs are dear, so it is the root of time that is cut evenly, and a small rest of the mass gets fewer.
  Vector slab_cuts(Piece window) const {
    if (!varies(window)) return {};
    const bool is_line = grid_.dimension() == 1;
    const double slabs =
        is_line ? grid_.fineness() / 8 + 4 : grid_.fineness() * 0.7 * std::cbrt(std::max(sum_abs(masses_), tolerance_));
    const auto clock = [&](double time) { return is_line ? time : std::sqrt(time); };
    TimeProbe probe(model_, grid_, window.to);
    const std::vector<Piece> all = pieces(window.from, window.to, model_.breakpoints(window.from, window.to));
    Vector cuts;
    for (const Piece piece : all) {
      cuts.push_back(piece.from);
      if (!varies(piece)) continue;
      const std::vector<Piece> parts = probe.resolved_parts(piece);
      const double fewest = slabs / (is_line ? 4 : 8) / (parts.size() == 1 ? std::max(1.0, all.size() / 16.0) : 1);
      for (const Piece part : parts) {
        const double share = (clock(part.to) - clock(part.from)) / (clock(window.to) - clock(window.from));
        const size_t count = ceil_size(std::max(fewest, slabs * share - slight));
        for (size_t k = 0; k < count; ++k) {
          const double reading = std::lerp(clock(part.from), clock(part.to), 1.0 * k / count);
          cuts.push_back(is_line ? reading : k == 0 ? part.from : square(reading));
        }
      }
    }
    return cuts;
  }

  // The coefficients are frozen at Radau's two points of each slab of time, for its weights. The slab then ends with
  // its own coefficients, and the flow into the target, which remembers a change as one over the root of its age, is
  // right to first order in the change. So slabs end at the output times.
  void follow_slabs(Piece window) {
    aim((window.from + window.to) / 2);
    for (const Piece slab : pieces(window.from, window.to, slab_cuts(window))) {
      const bool is_steady = !varies(slab);
      for (const Piece piece : pieces(slab.from, slab.to, is_steady ? Vector() : problem_.times)) {
        if (tracker_.has_drained(masses_)) return;
        const auto part = [&](double share) { return std::lerp(piece.from, piece.to, share); };
        tracker_.follow(chain_at(part(1.0 / 3)), masses_, is_steady ? piece.to : part(0.75));
        if (!is_steady) tracker_.follow(chain_at(piece.inside(piece.to)), masses_, piece.to);
      }
    }
  }

  // As the target passes a node that has all but drained, the mass of the next node has a kink in time, and the sum of
  // the two has none. So that node takes over the mass and its last change.
  void hand_over(Vector& change) {
    constexpr double drained = 0.25;
    for (size_t k = 1; k < masses_.size(); ++k) {
      if (legs_->is_inside(k) == legs_->is_inside(k - 1)) continue;
      const auto [passed, next] = legs_->is_inside(k) ? std::pair(k, k - 1) : std::pair(k - 1, k);
      if (!(masses_[passed] < drained * masses_[next])) continue;
      for (Vector* values : {&masses_, &change}) (*values)[next] += std::exchange((*values)[passed], 0);
    }
  }

  // A target that is frozen over slabs advances in jumps, and the flow into it rings after each. So this takes implicit
  // steps of second order (BDF2), each with the target where it is at the step's end. They shrink with the cells, and
  // begin short after the start and after each jump.
  void follow_target(Piece window) {
    const Vector jumps =
        merge_times(target_.motion->breakpoints(window.from, window.to), model_.breakpoints(window.from, window.to));
    const Vector stops = merge_times(slab_cuts(window), problem_.times);
    const double pace = 4 / grid_.fineness();
    for (const Piece piece : pieces(window.from, window.to, jumps)) {
      aim(piece.inside(piece.from));
      const double span = piece.to - piece.from;
      Vector change(masses_.size());
      Vector arrived(targets_);
      double last = inf;
      for (double now = piece.from; now < piece.to && !tracker_.has_drained(masses_);) {
        const auto stop = std::ranges::upper_bound(stops, now + slight * span);
        const double until = stop == stops.end() || *stop > piece.to - slight * span ? piece.to : *stop;
        const double wanted = std::min(2 * last, pace * std::min(span / 4, 2 * (now - piece.from) + span / 1000));
        const double count = std::ceil((until - now) / wanted);
        const double h = (until - now) / count;
        now = count > 1 ? now + h : until;
        const double ratio = h / std::exchange(last, h);
        const double shift = (1 + 2 * ratio) / (1 + ratio) / h;
        const double memory = square(ratio) / (1 + 2 * ratio);
        place_target(piece.inside(now));
        const JumpChain chain = chain_at(piece.inside(now), h / 16);
        if (grid_.dimension() == 1) hand_over(change);
        Vector next = masses_;
        add_scaled(next, memory, change);
        Vector flows = swept(next);
        scale(next, shift);
        make_resolvent(chain, grid_, shift, effort_, 1)->forward(next);
        add_scaled(flows, 1 / shift, chain.arrivals(next, targets_));
        scale(arrived, memory);
        add_scaled(arrived, 1, flows);
        change = next;
        add_scaled(change, -1, masses_);
        masses_ = std::move(next);
        tracker_.record(now, arrived, shift * sum(flows));
      }
    }
  }

  const DriftDiffusion& model_;
  const DensityProblem& problem_;
  const Condition& target_;
  size_t targets_;
  const Grid& grid_;
  Stencils stencils_;
  double tolerance_;
  Effort& effort_;
  GridCoefficients coefficients_;
  Matrix peclets_;
  Condition now_;  ///< The target as `legs_` knows it.
  std::optional<Legs> legs_;
  Creases creases_;
  Vector masses_;
  PassageTracker tracker_;
};

}  // namespace

PassageLaw GridPassage::law(const Grid& grid, Stencils stencils, double tolerance, TimeIntegrator integrator,
                            Effort& effort) const {
  return Passage(*this, grid, stencils, tolerance, effort).run(integrator);
}

GridPassage::Sketch GridPassage::sketch(const Grid& grid, double tolerance, Effort& effort) const {
  Passage passage(*this, grid, Stencils::rough, tolerance, effort);
  return {passage.frozen_at(problem.times.back()), passage.has_jumps()};
}

std::pair<JumpChain, Vector> GridPassage::beginning(const Grid& grid, double tolerance, Effort& effort) const {
  return Passage(*this, grid, Stencils::rough, tolerance, effort).beginning();
}

PassageLaw diffusion_passage_on(const Grid& grid, const DriftDiffusion& model, const DensityProblem& problem,
                                const Condition& target, const Splitting& splitting, const GridOptions& options,
                                Effort& effort) {
  return GridPassage{model, problem, target, splitting}.law(grid, Stencils::fitted, options.tolerance,
                                                            options.integrator, effort);
}

}  // namespace sgdcast
