#include "ensemble/arrival.hpp"

namespace sgdcast {
namespace {

constexpr int halvings = 8;
// In deviations of a step. A bridge passes so far beyond both its ends with chance exp(-8).
constexpr double stray = 2;
// The last pieces end in two opposite probes of this deviation. A flat face then absorbs, on average, at the face
// itself, whichever way it lies: the constant zeroes the extrapolation length of Milne's problem for such a walk.
constexpr double probe_spread = 0.5626674;

using Point = std::array<double, 3>;  // A passage has no more dimensions.

SGDCAST_KERNEL void cover(const Bridge& bridge, size_t lanes, Span margins, Span low, Span high) {
  const size_t d = margins.size() / lanes;
  std::ranges::fill(margins, 0);
  for (size_t i = 0; i < d; ++i) {
    for (size_t j = 0; j <= i; ++j) {
      for (size_t k = 0; k < lanes; ++k) margins[i * lanes + k] += square(bridge.factor[(i * d + j) * lanes + k]);
    }
  }
  for (size_t k = 0; k < margins.size(); ++k) {
    margins[k] = stray * std::sqrt(margins[k]);
    low[k] = (bridge.from[k] < bridge.to[k] ? bridge.from[k] : bridge.to[k]) - margins[k];
    high[k] = (bridge.from[k] > bridge.to[k] ? bridge.from[k] : bridge.to[k]) + margins[k];
  }
}

// Searches the last step of one run for the first part of the target that it met.
class Search {
 public:
  Search(const Condition& target, Bridge& bridge, View margins, size_t lanes, size_t lane)
      : target_(target),
        bridge_(bridge),
        d_(margins.size() / lanes),
        lanes_(lanes),
        lane_(lane),
        margins_(own(margins)) {}

  double first_met() {
    const Point from = own(bridge_.from);
    const Point to = own(bridge_.to);
    return all_finite(from) && all_finite(to) ? on_bridge(from, to, 1, halvings) : at(to);
  }

 private:
  Point own(View all) const {
    Point point{};
    for (size_t i = 0; i < d_; ++i) point[i] = all[i * lanes_ + lane_];
    return point;
  }

  double at(const Point& point) const {
    double value = 0;
    target_(View(point).first(d_), {&value, 1});
    return value;
  }

  bool is_near(const Point& from, const Point& to, double size) {
    for (size_t i = 0; i < d_; ++i)
      box_[i] = {std::min(from[i], to[i]) - size * margins_[i], std::max(from[i], to[i]) + size * margins_[i]};
    return target_.enclose(box_).high > 0;
  }

  // The step's noise, drawn afresh.
  Point kick() {
    Point normals{};
    Point kick{};
    bridge_.random.fill_normal(Span(normals).first(d_));
    for (size_t i = 0; i < d_; ++i) {
      for (size_t j = 0; j <= i; ++j) kick[i] += bridge_.factor[(i * d_ + j) * lanes_ + lane_] * normals[j];
    }
    return kick;
  }

  static Point moved(Point point, double size, const Point& by) {
    for (size_t i = 0; i < point.size(); ++i) point[i] += size * by[i];
    return point;
  }

  static Point midway(const Point& from, const Point& to) { return moved(moved({}, 0.5, from), 0.5, to); }

  // `size` is the piece's deviation over the step's.
  double on_bridge(const Point& from, const Point& to, double size, int levels) {
    if (levels == 0) {
      const Point probe = kick();
      const double one = on_chord(from, moved(to, size * probe_spread, probe));
      return one != 0 ? one : on_chord(from, moved(to, -size * probe_spread, probe));
    }
    if (levels < halvings && !is_near(from, to, size)) return 0;
    const Point middle = moved(midway(from, to), size / 2, kick());
    const double earlier = on_bridge(from, middle, size / std::numbers::sqrt2, levels - 1);
    return earlier != 0 ? earlier : on_bridge(middle, to, size / std::numbers::sqrt2, levels - 1);
  }

  double on_chord(const Point& from, const Point& to) {
    size_t budget = 64;
    return between(from, to, budget);
  }

  double between(const Point& from, const Point& to, size_t& budget) {
    if (budget == 0 || !is_near(from, to, 0)) return 0;
    --budget;
    const Point middle = midway(from, to);
    double met = between(from, middle, budget);
    if (met == 0) met = between(middle, to, budget);
    return met != 0 ? met : at(to);
  }

  const Condition& target_;
  Bridge& bridge_;
  size_t d_, lanes_, lane_;
  Point margins_;
  Box box_ = Box(d_);
};

}  // namespace

Arrivals::Arrivals(const Condition& target, size_t dimension, size_t lanes, double step)
    : target_(target),
      d_(dimension),
      lanes_(lanes),
      step_(step),
      arrived_(lanes),
      margins_(dimension * lanes),
      low_(margins_),
      high_(margins_),
      clear_low_(margins_),
      clear_high_(margins_),
      clear_until_(lanes, -inf) {}

View Arrivals::test(Tile& tile, double time, std::span<const char> going) {
  const Condition moved = target_.motion ? target_.motion->at(time) : Condition();
  const Condition& target = target_.motion ? moved : target_;
  Bridge* bridge = tile.bridge();
  if (bridge == nullptr) {
    target(tile.state(), arrived_);
    return arrived_;
  }
  cover(*bridge, lanes_, margins_, low_, high_);
  std::ranges::fill(arrived_, 0);
  for (size_t lane = 0; lane < going.size(); ++lane) {
    bool is_clear = time <= clear_until_[lane];
    for (size_t k = lane; k < low_.size(); k += lanes_)
      is_clear = is_clear && low_[k] >= clear_low_[k] && high_[k] <= clear_high_[k];
    if (is_clear || going[lane] == 0 || clear_around(target, lane, time)) continue;
    arrived_[lane] = Search(target, *bridge, margins_, lanes_, lane).first_met();
  }
  return arrived_;
}

// A run takes about r^2 steps to leave a box of r steps' length, so a clear box spares it that many enclosures.
bool Arrivals::clear_around(const Condition& target, size_t lane, double time) {
  Box box(d_);
  bool is_clear = false;
  for (const double lengths : {0, 1, 3, 9, 27}) {
    for (size_t i = 0, k = lane; i < d_; ++i, k += lanes_)
      box[i] = {low_[k] - lengths * (high_[k] - low_[k]), high_[k] + lengths * (high_[k] - low_[k])};
    const double until = target_.motion ? time + square(2 * stray * lengths) * step_ : inf;
    if (target.enclose(box).high > 0 || (target_.motion && lengths > 0 && target_.motion->changes(box, time, until)))
      break;
    for (size_t i = 0, k = lane; i < d_; ++i, k += lanes_) {
      clear_low_[k] = box[i][0];
      clear_high_[k] = box[i][1];
    }
    clear_until_[lane] = until;
    is_clear = true;
  }
  return is_clear;
}

}  // namespace sgdcast
