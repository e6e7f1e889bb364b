#pragma once

#include "grid/start.hpp"
#include "markov/chain_stepper.hpp"
#include "markov/edges.hpp"
#include "markov/walk.hpp"
#include "phase/equations.hpp"

namespace sgdcast {

/// When the rate and the momentum of a chain stay as they are, as far as the update `last`.
class BallHistory {
 public:
  BallHistory(HeavyBall ball, double last)
      : shifted_(ball.momentum), rates(*ball.chain, last), momenta(shifted_, last) {}

 private:
  // The momentum in the place of a rate, which must be positive.
  struct Shifted final : UpdateChain {
    explicit Shifted(const Schedule& own) : momentum(own) {}
    size_t dimension() const override { return 1; }
    Draws draws(double /*count*/, size_t /*longest*/) const override { return {}; }
    double rate(double update) const override { return 2 + momentum.at(update); }
    bool has_constant_rate() const override { return momentum.is_constant(); }
    Vector breakpoints(double from, double to) const override { return momentum.breakpoints(from, to); }
    const Schedule& momentum;
  } shifted_;

 public:
  const RateHistory rates, momenta;
};

/// The chain on a grid of the weight and its step. An update is three operators along one axis each, all by Lagrange
/// weights of order 6: the step is damped, the kick is added to it, and the weight moves by it. The target is met where
/// the kick lands, so what is carried on is smooth.
class PhaseWalk final : public Walk {
 public:
  /// The problem and the target are of the weight alone. Everything must outlive it.
  PhaseWalk(HeavyBall ball, const BallHistory& history, const DensityProblem& problem, const Condition& target,
            const Grid& grid, Effort& effort);

  const Grid& grid() const override { return grid_; }
  double holds_until(double update) const override;
  double settles() const override { return std::max(history_.rates.settles(), history_.momenta.settles()); }
  double short_stretch() const override { return 4000; }

  bool has_cloud(double update) const override { return update == 1 && max_abs(problem_.covariance) == 0; }
  void step_cloud(double update, Span arrived) override;
  Vector masses() const override;

  void step(double update, double last, Span masses, Span arrived) override;
  JumpChain build(double update, bool prunes) override;
  void aim(double update) override;

 private:
  /// Fills `kicks_` and `chances_`, finely enough for cells of this width, and with at most about `most` of them.
  void draw_kicks(Draws& draws, double weight, double rate, double cell, double most);
  /// Fills `landings_`, `shares_` and `labels_`, for those kicks from a weight.
  void land(double from);
  /// For `links`, by positive weights on the two nearest nodes.
  JumpChain kick_chain(double rate, bool links);
  JumpChain composed(double update, bool links);
  std::vector<Stencil> dampings(double momentum, size_t width) const;
  /// It has no nodes if an edge absorbs.
  Stencil move(size_t node, size_t width) const;

  HeavyBall ball_;
  const BallHistory& history_;
  const DensityProblem& problem_;
  const Condition& target_;
  Condition now_;
  LineEdges edges_;
  const Grid& grid_;
  Effort& effort_;
  Vector weights_, steps_;  ///< The nodes.
  Draws draws_;
  ChainStepper kicker_;
  std::optional<Cloud> cloud_;
  std::vector<Stencil> moves_;
  Vector kicks_, chances_;
  size_t fewest_in_order_ = 0;  ///< See `split_at_edges`.
  Vector landings_, shares_, labels_, spare_;
};

}  // namespace sgdcast
