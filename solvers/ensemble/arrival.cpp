#include "ensemble/arrival.hpp"

namespace sgdcast {
namespace {

SGDCAST_KERNEL void cover(View points, Span low, Span high) {
  for (size_t first = 0; first < points.size(); first += low.size()) {
    for (size_t k = 0; k < low.size(); ++k) {
      low[k] = points[first + k] < low[k] ? points[first + k] : low[k];
      high[k] = points[first + k] > high[k] ? points[first + k] : high[k];
    }
  }
}

}  // namespace

Arrivals::Arrivals(const Condition& target, size_t dimension, size_t lanes, double step)
    : target_(target),
      d_(dimension),
      lanes_(lanes),
      step_(step),
      arrived_(lanes),
      inside_(lanes),
      clear_low_(dimension * lanes),
      clear_high_(clear_low_),
      clear_until_(lanes, -inf) {}

View Arrivals::test(Tile& tile, double time, std::span<const char> going) {
  const Condition moved = target_.motion ? target_.motion->at(time) : Condition();
  const Condition& target = target_.motion ? moved : target_;
  const View probes = tile.probes();
  const size_t size = d_ * lanes_;
  target(probes.first(size), arrived_);
  for (size_t first = size; first < probes.size(); first += size) {
    target(probes.subspan(first, size), inside_);
    for (size_t lane = 0; lane < lanes_; ++lane) arrived_[lane] = arrived_[lane] != 0 ? arrived_[lane] : inside_[lane];
  }
  const View origins = tile.origins();
  if (origins.empty() || !target.enclose) return arrived_;

  low_.assign(origins.begin(), origins.end());
  high_ = low_;
  cover(probes, low_, high_);
  for (size_t lane = 0; lane < going.size(); ++lane) {
    bool is_clear = time <= clear_until_[lane];
    for (size_t k = lane; k < size; k += lanes_)
      is_clear = is_clear && low_[k] >= clear_low_[k] && high_[k] <= clear_high_[k];
    if (is_clear || going[lane] == 0 || clear_around(target, lane, time)) continue;
    const Vector from = Snapshot{origins, {}, lanes_}.lane(lane);
    for (size_t first = 0; first < probes.size(); first += size) {
      const Vector to = Snapshot{probes.subspan(first, size), {}, lanes_}.lane(lane);
      size_t budget = 64;
      const double met = all_finite(from) && all_finite(to) ? meets(target, from, to, budget) : 0;
      if (met == 0) continue;
      arrived_[lane] = met;  // It may lie before the one in which the step ends.
      break;
    }
  }
  return arrived_;
}

// A run takes about r^2 steps to leave a box of r steps' length, so a clear box spares it that many enclosures.
bool Arrivals::clear_around(const Condition& target, size_t lane, double time) {
  Box box(d_);
  for (const double lengths : {64, 16, 4, 1, 0}) {
    for (size_t i = 0, k = lane; i < d_; ++i, k += lanes_)
      box[i] = {low_[k] - lengths * (high_[k] - low_[k]), high_[k] + lengths * (high_[k] - low_[k])};
    const double until = target_.motion ? time + square(lengths) * step_ : inf;
    if (target.enclose(box).high > 0 || (target_.motion && lengths > 0 && target_.motion->changes(box, time, until)))
      continue;
    for (size_t i = 0, k = lane; i < d_; ++i, k += lanes_) {
      clear_low_[k] = box[i][0];
      clear_high_[k] = box[i][1];
    }
    clear_until_[lane] = until;
    return true;
  }
  return false;
}

double Arrivals::meets(const Condition& target, const Vector& from, const Vector& to, size_t& budget) const {
  Box box(d_);
  Vector middle(d_);
  for (size_t i = 0; i < d_; ++i) {
    box[i] = {std::min(from[i], to[i]), std::max(from[i], to[i])};
    middle[i] = (from[i] + to[i]) / 2;
  }
  if (budget == 0 || target.enclose(box).high == 0) return 0;
  --budget;
  double inside = 0;
  target(middle, {&inside, 1});
  const double earlier = meets(target, from, middle, budget);
  return earlier != 0 ? earlier : inside != 0 ? inside : meets(target, middle, to, budget);
}

}  // namespace sgdcast
