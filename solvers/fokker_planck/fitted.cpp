#include "fokker_planck/fitted.hpp"

#include <Eigen/LU>
#include <utility>

#include "fokker_planck/directions.hpp"
#include "fokker_planck/tilt.hpp"
#include "fokker_planck/wedge_fit.hpp"

namespace sgdcast {
namespace {

using Point = Eigen::Vector3d;
using Tensor = Eigen::Matrix3d;

constexpr double highest_peclet = 50;
constexpr double sharpest_bend = 2;  // Beyond it the cells are too coarse for a parabola.
constexpr double least_diffusion = 1e-90;
constexpr double least_rate = 1e-100;

double bernoulli(double z) {
  constexpr double smallest = 1e-258;
  return z == 0 ? 1 : z > 600 ? smallest : z / std::expm1(z);
}

// Missing axes are padded with a unit diffusion and no drift, so that one code serves every dimension.
struct Local {
  Point drift = Point::Zero();
  Tensor diffusion = Tensor::Identity();
  bool is_raised = false;

  // Diffusion is raised where the cell Peclet number is too high, and correlations are held off one by an amount that
  // vanishes with the cells. Both keep every rate positive and every stencil short.
  Local(const GridCoefficients& c, size_t node, double least_determinant, bool raises) {
    const auto d = static_cast<int>(c.grid().dimension());
    for (int i = 0; i < d; ++i) {
      drift[i] = c.drift(i)[node];
      for (int j = 0; j < d; ++j) diffusion(i, j) = c.diffusion(i, j)[node];
      const double least = std::max(raises ? std::abs(drift[i]) / highest_peclet : 0, least_diffusion);
      is_raised = is_raised || diffusion(i, i) < least;
      diffusion(i, i) = std::max(diffusion(i, i), least);
    }
    const double shortfall = d == 1 ? 0 : least_determinant - diffusion.determinant() / diffusion.diagonal().prod();
    if (shortfall > 0) diffusion -= shortfall / 2 * (diffusion - Tensor(diffusion.diagonal().asDiagonal()));
  }

  /// diffusion^-1 drift, midway to the other node.
  Point slope(const Local& other) const {
    return Tensor(diffusion + other.diffusion).inverse() * (drift + other.drift);
  }
};

Position position_of(const Point& step, double sign) { return {sign * step[0], sign * step[1], sign * step[2]}; }

class Assembler {
 public:
  Assembler(const GridCoefficients& coefficients, const Legs& legs, const Fitting& fitting)
      : coefficients_(coefficients),
        grid_(coefficients.grid()),
        legs_(legs),
        is_fine_(is_fine(fitting.stencils)),
        may_be_compact_(fitting.may_go_negative && legs.has_target()),
        is_upwind_(fitting.stencils == Stencils::differences ||
                   (fitting.may_go_negative && coefficients.has_inertia())),
        peclets_(fitting.peclets != nullptr && !fitting.peclets->empty() && coefficients.is_diagonal() ? fitting.peclets
                                                                                                       : nullptr),
        least_determinant_(1.0 / grid_.longest()),
        creases_(fitting.creases),
        earlier_(fitting.earlier),
        lag_(fitting.lag) {}

  JumpChain run() {
    for (size_t node = 0; node < grid_.size() && !is_upwind_; ++node) {
      const Local here(coefficients_, node, least_determinant_, true);
      slopes_.push_back({here.slope(here), here.is_raised});
    }
    std::vector<Direction> directions;
    for (node_ = 0; node_ < grid_.size(); ++node_) {
      if (legs_.is_inside(node_)) {
        chain_.enter(legs_.inside()[node_], least_rate);
        chain_.finish_node(least_rate);
        continue;
      }
      const Local here(coefficients_, node_, least_determinant_, !is_upwind_);
      position_ = legs_.position(node_);
      exits_ = {};
      if (creases_ != nullptr && creases_->contains(node_) && !here.is_raised)
        wedge_ = WedgeFit::at(grid_, Point(legs_.state(node_).data()), creases_->at(node_), here.drift, here.diffusion);
      is_compact_ = takes_compact(here.diffusion, directions);
      if (!is_compact_) selling_directions(here.diffusion, grid_.dimension(), directions);
      for (const Direction& direction : directions) diffuse(here, direction);
      for (int axis = 0; is_upwind_ && axis < static_cast<int>(grid_.dimension()); ++axis)
        carry(axis, here.drift[axis], here.diffusion(axis, axis));
      if (wedge_) add({.end = End::target, .label = creases_->at(node_).label}, std::exchange(wedge_, {})->arrival());
      chain_.finish_node(exits_[0], exits_[1]);
    }
    return std::move(chain_);
  }

 private:
  using End = Leg::End;

  struct Way {
    std::array<Leg, 3> legs;
    size_t count = 0;  ///< Of those that end at nodes.

    std::span<const Leg> first(size_t some) const { return std::span(legs).first(some); }
    bool meets_target() const { return count < legs.size() && legs[count].end == End::target; }
  };

  struct Slope {
    Point peclets;
    bool is_raised;
  };

  // In the thin cells of a focus, correlated noise would take a step across many, over which the axis is far from even.
  // Compact differences serve there, unless a target cuts short a step of negative weight that nothing outweighs.
  bool takes_compact(const Tensor& diffusion, std::vector<Direction>& directions) const {
    constexpr double long_step = 1.5;
    const size_t d = grid_.dimension();
    bool is_long = false;
    for (size_t k = 0; may_be_compact_ && k < d * d; ++k) {
      const auto [i, j] = std::div(static_cast<int>(k), static_cast<int>(d));
      is_long = is_long || (!grid_.axes[i].map.foci.empty() && std::abs(diffusion(i, j)) > long_step * diffusion(j, j));
    }
    if (!is_long) return false;
    compact_directions(diffusion, d, directions);
    double outflow = 0;
    for (const auto& [step, weight] : directions) {
      outflow += weight * (weight < 0 ? 1.2 : 1) / legs_.from(node_, position_, position_of(step, 1)).length /
                 legs_.from(node_, position_, position_of(step, -1)).length;
    }
    return outflow > 0;
  }

  void add(const Leg& leg, double rate) {
    if (leg.end == End::lost) wedge_.reset();
    if (wedge_)
      wedge_->add(Point((leg.end == End::node ? legs_.state(leg.node) : leg.state).data()), rate,
                  leg.end == End::target);
    if (leg.end == End::target || leg.end == End::lost) exits_[leg.end == End::target ? 0 : 1] += rate;
    if (leg.end == End::target) chain_.enter(leg.label, rate);
    if (leg.end != End::node || leg.node == node_) return;
    for (size_t k = chain_.starts.back(); is_upwind_ && k < chain_.targets.size(); ++k) {
      if (chain_.targets[k] == leg.node) return void(chain_.rates[k] += rate);  // Drift and noise share their nodes.
    }
    chain_.add(leg.node, rate);
  }

  void diffuse(const Local& here, const Direction& direction) {
    const Point& e = direction.step;
    if (is_upwind_ && std::abs(direction.weight) < 2 * least_diffusion) return;
    if ((is_upwind_ || (is_fine_ && !is_compact_)) && diffuse_finely(direction)) return;
    const std::array legs{legs_.from(node_, position_, position_of(e, 1)),
                          legs_.from(node_, position_, position_of(e, -1))};
    for (size_t side = 0; side < 2; ++side) {
      const Leg& leg = legs[side];
      if (leg.end == End::blocked) {
        wedge_.reset();
        continue;
      }
      const Point step = side == 0 ? e : -e;
      // The potential along the leg is a parabola, whose sag eases the way in both directions.
      const double bend = leg.end == End::node ? bend_along(leg, step) : bend_along(legs[1 - side], -step);
      const double peclet = is_upwind_ ? 0 : peclet_along(here, leg, step, bend);
      const double rate = direction.weight * 2 / (leg.length * (legs[0].length + legs[1].length)) *
                          bernoulli(-peclet * leg.length) * (1 + bend * square(leg.length) / 12);
      add(leg, legs[1 - side].end == End::blocked ? rate * share_at_edge(leg, step, peclet) : rate);
    }
  }

  // The next legs in one direction, for as long as they end at nodes.
  Way walk(const Point& step, size_t most) const {
    Way way;
    Position position = position_;
    for (size_t node = node_; way.count < most; node = way.legs[way.count++].node) {
      way.legs[way.count] = legs_.from(node, position, position_of(step, 1));
      if (way.legs[way.count].end != End::node) break;
      for (int i = 0; i < 3; ++i) position[i] += step[i];
    }
    return way;
  }

  // Adds a multiple of the first or second derivative of the polynomial through the node and the ends of these legs.
  void differentiate(int order, double weight, std::span<const Leg> ahead, std::span<const Leg> behind,
                     const Tilt& tilt = {}) {
    const size_t count = ahead.size() + behind.size();
    std::array<double, 5> places{};
    for (size_t k = 0; k < ahead.size(); ++k) places[k] = k + ahead[k].length;
    for (size_t k = 0; k < behind.size(); ++k) places[ahead.size() + k] = -(k + behind[k].length);
    for (size_t j = 0; j < count; ++j) {
      double above = weight;
      double below = places[j];
      double turn = 0;
      for (size_t k = 0; k < count; ++k) {
        if (k == j) continue;
        above *= places[k];
        below *= places[k] - places[j];
        if (order == 2) turn -= 2 / places[k];
      }
      add(j < ahead.size() ? ahead[j] : behind[j - ahead.size()],
          above / below * (order == 2 ? turn : 1) * tilt.at(places[j]));
    }
  }

  // Differences of fourth order, which lean away from a target. False where the fitted rates must serve.
  bool diffuse_finely(const Direction& direction) {
    Way near = walk(direction.step, 3);
    Way far = walk(-direction.step, 3);
    const bool is_turned = near.count > far.count;
    if (is_turned) std::swap(near, far);
    const bool leans = near.count < 2;
    if (leans && !(is_fine_ && near.meets_target() && far.count >= 2)) return false;
    const std::span ahead = near.first(leans ? 1 : 2);
    const std::span behind = far.first(leans ? far.count : 2);
    Tilt tilt;
    for (int k = -static_cast<int>(behind.size());
         !is_upwind_ && k <= static_cast<int>(std::min(near.count, ahead.size())); ++k) {
      const size_t node = k == 0 ? node_ : k < 0 ? behind[-k - 1].node : ahead[k - 1].node;
      const double peclet = (is_turned ? -1 : 1) * direction.step.dot(slopes_[node].peclets);
      if (!(std::abs(peclet) < Tilt::steepest)) return false;
      tilt.add(k, peclet);
    }
    differentiate(2, direction.weight, ahead, behind, tilt);
    return true;
  }

  // The drift by differences of fifth order that lean upwind, or of lower order where a wall or the target is near. The
  // target's edge counts as a node only if the noise makes the solution smooth up to it. Before a target they
  // lean the other way, since the error of the last cells is carried to every start.
  void carry(int axis, double drift, double diffusion) {
    constexpr double leaning_peclet = 3;  // Beyond 4, noise no longer damps a difference that leans downwind.
    if (drift == 0) return;
    const Point step = Point::Unit(axis) * (drift > 0 ? 1 : -1);
    const Way ahead = walk(step, 3);
    const Way behind = walk(-step, 2);
    const bool is_smooth = is_fine_ && std::abs(drift) < 2 * diffusion;
    const size_t back = std::max<size_t>(behind.count, is_smooth && behind.meets_target() ? 1 : 0);
    const size_t forth = std::clamp<size_t>(ahead.count, 1, back == 2 ? 3 : 2);
    const size_t closing = !is_fine_ || !ahead.meets_target()             ? 0
                           : std::abs(drift) < leaning_peclet * diffusion ? 2
                                                                          : 1;
    differentiate(1, std::abs(drift), ahead.first(forth), behind.first(std::min(back, std::max(forth - 1, closing))));
  }

  // Where the last cell holds a geometric tail, only its own share of that mass can leave it.
  double share_at_edge(const Leg& inward, const Point& step, double peclet) const {
    Eigen::Index axis = 0;
    if (step.cwiseAbs().maxCoeff(&axis) != step.lpNorm<1>() || inward.end != End::node ||
        !grid_.axes[axis].holds_tail[step[axis] > 0 ? 0 : 1])
      return 1;
    const View diffusion = coefficients_.diffusion(axis, axis);
    return std::max(0.0, 1 - diffusion[inward.node] / diffusion[node_] * std::exp(-peclet));
  }

  // In cells for each unit of time.
  double closing_speed(const Leg& leg, const Point& step) const {
    if (earlier_ == nullptr || leg.end != End::target || earlier_->is_inside(node_)) return 0;
    const Leg before = earlier_->from(node_, position_, position_of(step, 1));
    return before.end == End::target ? (before.length - leg.length) / lag_ : 0;
  }

  bool meets_jump(const Leg& leg) const {
    return coefficients_.interfaces().lies_in(node_) || coefficients_.interfaces().lies_in(leg.node);
  }

  // The potential's second difference.
  double bend_along(const Leg& leg, const Point& step) const {
    if (is_upwind_ || is_compact_ || leg.end != End::node || meets_jump(leg)) return 0;
    return std::clamp(step.dot(slopes_[node_].peclets - slopes_[leg.node].peclets), -sharpest_bend, sharpest_bend);
  }

  // Across a jump in the diffusion, the mean of the ratios is right and the ratio of the means is not.
  double peclet_along(const Local& here, const Leg& leg, const Point& step, double bend) const {
    // The drift that an uneven axis adds has no potential under such noise, so each axis carries its own.
    if (is_compact_) return step.lpNorm<1>() > 1 ? 0 : step.dot(here.drift) / step.dot(here.diffusion * step);
    const double own = step.dot(slopes_[node_].peclets);
    if (leg.end != End::node)
      return own - bend * leg.length / 2 + std::clamp(closing_speed(leg, step) / here.diffusion(0, 0), -1.0, 1.0);
    if (peclets_ != nullptr && !here.is_raised && !slopes_[leg.node].is_raised) {
      Eigen::Index axis = 0;
      step.cwiseAbs().maxCoeff(&axis);
      const double integral = step[axis] > 0 ? (*peclets_)(axis, node_) : -(*peclets_)(axis, leg.node);
      if (std::abs(integral) < 2 * highest_peclet) return integral;
    }
    return meets_jump(leg) ? (own + step.dot(slopes_[leg.node].peclets)) / 2
                           : step.dot(here.slope({coefficients_, leg.node, least_determinant_, true}));
  }

  const GridCoefficients& coefficients_;
  const Grid& grid_;
  const Legs& legs_;
  bool is_fine_;
  bool may_be_compact_;
  bool is_upwind_;
  const Matrix* peclets_;
  double least_determinant_;
  const Creases* creases_;
  const Legs* earlier_;
  double lag_;
  std::vector<Slope> slopes_;
  JumpChain chain_;
  // Of the node at hand.
  size_t node_ = 0;
  Position position_{};
  bool is_compact_ = false;
  std::array<double, 2> exits_{};
  std::optional<WedgeFit> wedge_;
};

}  // namespace

bool has_quiet_axis(const DriftDiffusion& model, View state, double end) {
  Box around;
  for (const double x : state) around.push_back({x, x + 1 + std::abs(x)});
  const Enclosure near = model.enclose(around, 0, end);
  for (size_t i = 0, d = around.size(); d > 1 && i < d; ++i) {
    if (near.diffusion[i * (d + 1)].high == 0) return true;
  }
  return false;
}

JumpChain with_pace_limited(JumpChain chain, double tolerance) {
  double usual = 0;
  for (size_t i = 0; i < chain.size(); ++i) usual = std::max(usual, chain.outflow[i] - chain.arrive[i]);
  const double fastest = usual * std::max(8.0, 0.25 / std::sqrt(tolerance));
  for (JumpChain::Entry& entry : chain.entries)
    entry.rate *= usual > 0 ? fastest / std::max(fastest, chain.outflow[entry.node]) : 1;
  for (size_t i = 0; i < chain.size() && usual > 0; ++i) {
    if (chain.outflow[i] <= fastest) continue;
    const double factor = fastest / chain.outflow[i];
    scale(Span(chain.rates).subspan(chain.starts[i], chain.starts[i + 1] - chain.starts[i]), factor);
    for (Vector* rates : {&chain.arrive, &chain.lost, &chain.outflow}) (*rates)[i] *= factor;
  }
  return chain;
}

JumpChain fitted_chain(const GridCoefficients& coefficients, const Legs& legs, const Fitting& fitting, Effort& effort) {
  effort.spend(500.0 * coefficients.grid().size() * square(coefficients.grid().dimension()));
  return Assembler(coefficients, legs, fitting).run();
}

}  // namespace sgdcast
