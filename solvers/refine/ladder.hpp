#pragma once

#include "grid/effort.hpp"
#include "refine/policy.hpp"

namespace sgdcast {

/// What an answer tells of itself, with no other grid to compare it with.
struct Quality {
  double time_error = 0;      ///< The error that does not come from the cells.
  double order = inf;         ///< A limit on the scheme's own.
  double ripple = 0;          ///< The depth of values that should not be negative, over the highest.
  bool shows_bounds = false;  ///< Finer cells would be wasted on judging the bounds.
  double hidden = 0;          ///< An error that the next few grids may share, so that no change shows it.
};

/// One way to answer a question on a given grid.
template <class Answer>
struct Scheme {
  std::function<Answer(const Grid& grid, Effort& effort)> solve;
  /// In the units of the tolerance. The two may also differ in their bounds.
  std::function<double(const Answer& coarse, const Answer& fine)> distance;
  double order = 2;  ///< The highest to trust; see `refinement_error`.
  /// Optional: fine + gain (fine - coarse).
  std::function<Answer(const Answer& coarse, const Answer& fine, double gain)> extrapolate;
  std::function<Quality(const Answer&)> quality;  ///< Optional.
};

template <class Answer>
struct Solved {
  Answer answer;
  Grid grid;
  Summary summary;
};

/// Ever finer grids within the same bounds. The scheme, the policy and the effort must outlive it.
template <class Answer>
class Ladder {
 public:
  Ladder(const Scheme<Answer>& scheme, Grid first, const Policy& policy, Effort& effort)
      : scheme_(scheme),
        policy_(policy),
        effort_(effort),
        first_(std::move(first)),
        level_(policy.is_fixed ? -3 : -1) {}

  /// Goes on from where it stopped. A rough answer is never extrapolated, so that single solves compare with it.
  /// Throws SolverError if no grid could be solved, or not the one that is fixed.
  Solved<Answer> climb(bool is_rough = false) {
    const Stop stop = ascend(is_rough);
    if (stop == Stop::out_of_effort && !is_rough && !policy_.is_fixed) descend();
    Solved<Answer> solved = is_rough ? latest_.back() : best();
    solved.summary.stop = stop;
    solved.summary.rungs = rungs_;
    return solved;
  }

 private:
  Stop ascend(bool is_rough) {
    for (;;) {
      if (const std::optional<Stop> stop = reason_to_stop(is_rough)) return *stop;
      if (!policy_.is_fixed && !rungs_.empty()) {
        // What is left may still pay for a short step. An extrapolation needs nearly whole ones.
        if (is_too_dear() && order_ > 0 && &best() == &latest_.back() && plain_error() > policy_.tolerance)
          step_ = closing_step(plain_error(), order_, policy_);
        while (is_too_dear() && step_ - Policy::step_grain / 2 >= Policy::nearly_whole) step_ -= Policy::step_grain / 2;
        if (is_too_dear()) return Stop::out_of_effort;
      }
      try {
        level_ += step_;
        if (!add_rung(grid_at(first_, level_))) return Stop::stalled;
      } catch (const OutOfEffort&) {
        if (latest_.empty() || policy_.is_fixed) throw;
        return Stop::out_of_effort;
      } catch (const SolverError&) {
        const bool gives_up = policy_.is_fixed ? level_ >= 0 : ++failures_ > Policy::failures;
        if (gives_up && (latest_.empty() || policy_.is_fixed)) throw;
        if (gives_up) return Stop::failed;
        changes_.clear();
        step_ = 1;
      }
    }
  }

  std::optional<Stop> reason_to_stop(bool is_rough) const {
    const std::optional<Stop> stop = verdict(rungs_, is_rough, policy_);
    if (!policy_.is_fixed) return stop;
    return level_ >= 0 ? stop.value_or(Stop::out_of_effort) : is_rough ? stop : std::nullopt;
  }

  bool is_too_dear() const {
    const size_t d = first_.dimension();
    return foreseen_effort(rungs_, step_, d) > effort_.left() || foreseen_fullness(rungs_, step_) > 1 ||
           rungs_.back().cells * std::pow(Policy::growth, d * step_) > policy_.most_cells;
  }

  // An error needs three grids. If the work ran out before that, coarser ones make up the number, for a small part of
  // the work of the first. They may hardly resolve anything, and so vouch for no more than the second order.
  void descend() try {
    if (rungs_.size() > 2 || failures_ > 0 || plain_error() < inf) return;
    Effort effort = effort_.with_limit(2 * rungs_.front().effort);
    for (int level = -1; changes_.size() < 2; --level) {
      const Grid grid = grid_at(first_, level);
      latest_.insert(latest_.begin(), {scheme_.solve(grid, effort), grid});
      changes_.insert(changes_.begin(), scheme_.distance(latest_[0].answer, latest_[1].answer));
    }
    auto& [answer, grid, summary] = latest_.back();
    summary.error =
        refinement_error(changes_, std::min(order_, 2.0), {1, rungs_.back().step}) + quality_of(answer).time_error;
  } catch (const SolverError&) {  // The error stays unknown.
    return;
  }

  // False if finer cells only add rounding, which high derivatives amplify.
  bool add_rung(const Grid& grid) {
    // The faces of a target can undo a short step.
    if (grid.size() > max_grid_cells || (step_ < 1 && grid.size() <= rungs_.back().cells)) throw OutOfEffort();
    const double before = effort_.spent();
    effort_.take_fullness();
    Solved<Answer> next{scheme_.solve(grid, effort_), grid};
    const Quality quality = quality_of(next.answer);
    if (!policy_.is_fixed && quality.time_error > plain_error() + policy_.tolerance) return false;
    const double change = latest_.empty() ? inf : scheme_.distance(latest_.back().answer, next.answer);
    if (!latest_.empty()) changes_.push_back(change);
    const LastSteps steps{rungs_.empty() ? 1 : rungs_.back().step, step_};
    order_ = std::min(scheme_.order, quality.order);
    next.summary.error = refinement_error(changes_, order_, steps, policy_) + quality.time_error;
    if (change < policy_.conclusive) next.summary.error = std::min(next.summary.error, change + quality.time_error);
    next.summary.error = std::max(next.summary.error, quality.hidden);
    latest_.push_back(std::move(next));
    // Extrapolation needs four answers for two changes of its own, and `descend` the first of two.
    const size_t kept = scheme_.extrapolate ? 4 : rungs_.size() == 1 ? 2 : 1;
    latest_.erase(latest_.begin(), latest_.end() - std::min(kept, latest_.size()));
    rungs_.push_back({grid.size(), change, inf, effort_.spent() - before, quality.ripple, quality.shows_bounds, step_,
                      effort_.take_fullness()});
    sharpen(quality.time_error);
    rungs_.back().error = best().summary.error;
    step_ = quality.order < scheme_.order ? 1 : next_step(rungs_, scheme_.order, policy_);
    return true;
  }

  // Richardson's extrapolation makes a second sequence, with an error of its own.
  void sharpen(double time_error) {
    sharp_.reset();
    const std::optional<double> order = shown_order(changes_, scheme_.order);
    if (!scheme_.extrapolate || !order || step_ < Policy::nearly_whole) return;
    const Grid& finest = latest_.back().grid;
    Vector gaps;
    for (size_t k = 1; k < latest_.size(); ++k) {
      if (rungs_[rungs_.size() + k - latest_.size()].change == inf) continue;
      const double cells = static_cast<double>(latest_[k].grid.size()) / latest_[k - 1].grid.size();
      const double gain = 1 / (std::pow(cells, *order / finest.dimension()) - 1);
      Solved<Answer> sharp{scheme_.extrapolate(latest_[k - 1].answer, latest_[k].answer, gain), finest};
      if (sharp_) {  // What the time steps may account for is counted once, below.
        const double gap = scheme_.distance(sharp_->answer, sharp.answer);
        gaps.push_back(std::max(gap - time_error, gap / 4));
      }
      sharp.summary.error = refinement_error(gaps, *order, {1, step_}, policy_) + (1 + gain) * time_error;
      sharp_ = std::move(sharp);
    }
  }

  Quality quality_of(const Answer& answer) const { return scheme_.quality ? scheme_.quality(answer) : Quality(); }
  double plain_error() const { return latest_.empty() ? inf : latest_.back().summary.error; }
  const Solved<Answer>& best() const {
    return sharp_ && sharp_->summary.error < plain_error() ? *sharp_ : latest_.back();
  }

  const Scheme<Answer>& scheme_;
  const Policy& policy_;
  Effort& effort_;
  Grid first_;
  double level_;      ///< Of the last grid that was tried.
  double step_ = 1;   ///< To the next.
  double order_ = 0;  ///< That the last grid can have.
  int failures_ = 0;
  std::vector<Solved<Answer>> latest_;  ///< The last few answers, as they were solved.
  std::optional<Solved<Answer>> sharp_;
  Vector changes_;
  std::vector<Rung> rungs_;
};

}  // namespace sgdcast
