#include "grid/features.hpp"

#include <map>
#include <queue>
#include <utility>

#include "grid/boxes.hpp"
#include "grid/sampling.hpp"
#include "grid/thickness.hpp"
#include "grid/tips.hpp"

namespace sgdcast {
namespace {

constexpr double levelled = 0.7;     // A bump has levelled off where twice the distance adds no more than this leaves.
constexpr double heaviest = 1e9;     // Keeps an enclosure that is not finite from outranking all others for ever.
constexpr double narrowest = 1e-12;  // Of the box.
constexpr int bump_scales = 36;
constexpr double steep = 0.8;  // A half that keeps this share of the spread holds a step.

// The time is the last axis of every box here.
class Search {
 public:
  Search(const DriftDiffusion& model, Box whole, double threshold, bool is_sampled, Paths paths)
      : model_(model),
        d_(model.dimension()),
        whole_(std::move(whole)),
        threshold_(threshold),
        is_sampled_(is_sampled),
        jumps_(paths == Paths::jump) {}

  std::vector<Spot> run() {
    lay_out();
    for (int splits = is_sampled_ ? 60 : 400; splits > 0 && !waiting_.empty(); --splits) {
      for (Cell& half : split(take())) keep(std::move(half));
    }
    if (!is_sampled_) dive();
    return jumps_ ? without_tips(spots_, model_, states(), middle_time()) : spots_;
  }

  // Those of an excerpt that the model has too, at about their width. One that a single draw makes is smoothed away.
  std::vector<Spot> confirmed(std::vector<Spot> spots) const {
    constexpr int scales = 6;
    for (auto& [centre, widths] : spots) {
      for (size_t i = 0; i < d_; ++i) {
        if (widths[i] < inf)
          widths[i] =
              width_at(centre, i, middle_time(), std::min(length(i) / 8, std::ldexp(widths[i], scales)), scales);
      }
    }
    std::erase_if(spots, [](const Spot& spot) { return std::ranges::min(spot.widths) == inf; });
    return without_tips(spots, model_, states(), middle_time());
  }

 private:
  struct Cell {
    Box box;
    size_t tile = 0;    // The first box that it is a part of.
    double excess = 0;  // Of the enclosure over the corners, in units that do not depend on the cell.
    double weight = 0;  // What a feature of that height and the cell's width would change.
    double spread = 0;  // Of the corners, in the units of the excess.
    bool operator<(const Cell& other) const { return weight < other.weight; }
  };

  Box states() const { return {whole_.begin(), whole_.end() - 1}; }
  double length(size_t axis) const { return whole_[axis][1] - whole_[axis][0]; }
  double middle_time() const { return (whole_[d_][0] + whole_[d_][1]) / 2; }
  double share(const Box& box, size_t axis) const {
    return length(axis) > 0 ? (box[axis][1] - box[axis][0]) / length(axis) : 0;
  }

  Cell take() {
    Cell cell = waiting_.top();
    waiting_.pop();
    return cell;
  }

  void keep(Cell cell) {
    if (cell.weight > threshold_) return waiting_.push(std::move(cell));
    if (!is_sampled_) close_in(std::move(cell));
  }

  static std::vector<Vector> ends_of(const Box& box) {
    std::vector<Vector> ends;
    for (const auto& [low, high] : box) ends.push_back(low < high ? Vector{low, high} : Vector{low});
    return ends;
  }

  // The potential that a drift builds up across the whole box. Without noise, it is judged against the drift itself.
  double potential(double drift, double usual, double diffusion, size_t axis) const {
    return drift == 0 ? 0 : drift * length(axis) / std::max(diffusion, usual * length(axis) / heaviest);
  }

  Cell weighed(Box box, size_t tile) const {
    std::vector<Vector> ends = ends_of(box);
    const Vector times = std::move(ends.back());
    ends.pop_back();
    std::vector<Extremes> seen(2 * d_, {inf, -inf});
    for (const double time : times) {
      const Matrix values = values_at(model_, product_points(ends), time);
      for (size_t c = 0; c < seen.size(); ++c) {
        for (const double value : values.row(c))
          seen[c] = {std::min(seen[c].low, value), std::max(seen[c].high, value)};
      }
    }
    const Enclosure all = model_.enclose({box.begin(), box.end() - 1}, times.front(), times.back());
    Cell cell{std::move(box), tile};
    for (size_t i = 0; i < d_; ++i) {
      const Extremes drift = seen[i];
      const Extremes noise = seen[d_ + i];
      if (!(drift.low <= drift.high && noise.low >= 0 && share(cell.box, i) > narrowest)) continue;
      const double push = std::max({all.drift[i].high - drift.high, drift.low - all.drift[i].low, 0.0});
      const Extremes own = all.diffusion[i * (d_ + 1)];
      const double rise = jumps_ ? own.high / noise.high - 1 : 1 - noise.high / own.high;
      const double excess =
          std::min(heaviest, or_inf(potential(push, std::max(-drift.low, drift.high), noise.low, i)) +
                                 (noise.low > 0 ? std::max(rise, noise.low / std::max(own.low, 0.0) - 1) : 0));
      const double spread = potential(drift.high - drift.low, std::max(-drift.low, drift.high), noise.low, i) +
                            (noise.high > 0 ? noise.high / noise.low - 1 : 0);
      cell.spread = std::max(cell.spread, std::min(heaviest, spread));
      cell.excess = std::max(cell.excess, excess);
      cell.weight = std::max(cell.weight, excess * share(cell.box, i));
    }
    return cell;
  }

  std::array<Cell, 2> halves(const Cell& cell, size_t axis) const {
    const Box& box = cell.box;
    std::array<Box, 2> boxes{box, box};
    boxes[0][axis][1] = boxes[1][axis][0] = std::lerp(box[axis][0], box[axis][1], off_middle);
    return {weighed(std::move(boxes[0]), cell.tile), weighed(std::move(boxes[1]), cell.tile)};
  }

  // Across the axis that leaves the least excess, or else the longest.
  std::array<Cell, 2> split(const Cell& cell) {
    std::array<Cell, 2> best;
    size_t chosen = 0;
    double least = inf;
    for (size_t axis = 0; axis <= d_; ++axis) {
      if (!(share(cell.box, axis) > narrowest)) continue;
      std::array parts = halves(cell, axis);
      const double left = (parts[0].excess + parts[1].excess) / cell.excess - std::log(share(cell.box, axis)) / 100;
      if (left < least) std::tie(least, chosen, best) = std::tuple(left, axis, std::move(parts));
    }
    if (least == inf) return best;
    std::vector<Vector> face = ends_of(best[0].box);
    face[chosen] = {best[0].box[chosen][1]};
    if (!is_sampled_ || std::max(best[0].excess, best[1].excess) < cell.excess / 2) look_at(face);
    return best;
  }

  // A ridge can be too thin for any of those corners to have met it, so some boxes are followed to the end. The tiles
  // take turns, or a region where the enclosure is merely loose could use all dives up.
  void dive() {
    constexpr size_t dives = 32;
    std::map<size_t, size_t> turns;
    std::multimap<size_t, Cell> by_turn;
    while (!waiting_.empty()) {
      Cell cell = take();
      const size_t turn = turns[cell.tile]++;
      by_turn.emplace(turn, std::move(cell));
    }
    auto entry = by_turn.begin();
    for (size_t k = 0; k < dives && entry != by_turn.end(); ++k, ++entry) {
      for (Cell cell = entry->second; cell.weight > threshold_;)
        cell = std::ranges::max(split(cell), {}, &Cell::weight);
    }
  }

  void lay_out() {
    for (size_t tile = 0; Box & box : tiles_of(states())) {
      box.push_back(whole_[d_]);
      keep(weighed(std::move(box), tile++));
    }
    std::vector<Vector> cuts = cuts_of(states());
    cuts.push_back(ends_of(whole_).back());
    if (!is_sampled_) look_at(cuts);
  }

  // The corners about a step show both its levels, so nothing between those would be an excess. Halving the box down to
  // the step leaves what lies beside it in boxes of its own.
  void close_in(Cell cell) {
    for (size_t turn = 0; cell.spread * share(cell.box, turn % d_) > threshold_; ++turn) {
      std::array<Cell, 2> parts = halves(cell, turn % d_);
      if (parts[0].spread < parts[1].spread) std::swap(parts[0], parts[1]);
      if (parts[0].spread < steep * cell.spread) return;
      if (parts[1].weight > threshold_) waiting_.push(std::move(parts[1]));
      if (parts[0].weight > threshold_) return waiting_.push(std::move(parts[0]));
      cell = std::move(parts[0]);
    }
  }

  // A corner may have met a feature, which the enclosures then no longer show.
  void look_at(const std::vector<Vector>& places) {
    const Vector points = product_points(places);
    const size_t count = points.size() / (d_ + 1);
    for (size_t p = 0; p < count; ++p) {
      Spot spot{Vector(d_), Vector(d_)};
      for (size_t i = 0; i < d_; ++i) spot.centre[i] = points[i * count + p];
      for (size_t i = 0; i < d_; ++i)
        spot.widths[i] = width_at(spot.centre, i, points[d_ * count + p], length(i) / 8, bump_scales);
      if (std::ranges::min(spot.widths) < inf) spots_.push_back(std::move(spot));
    }
  }

  // A point stands out from a neighbour at a distance s by an amount that grows at least as s does, on one side or the
  // other, unless it lies on a feature narrower than s.
  double width_at(const Vector& point, size_t axis, double time, double farthest, int scales) const {
    const auto distance = [&](int k) { return std::ldexp(farthest, -k); };
    std::vector<Vector> places;
    for (const double x : point) places.push_back({x});
    for (int k = 0; k < scales; ++k)
      places[axis].insert(places[axis].end(), {point[axis] - distance(k), point[axis] + distance(k)});
    const Matrix values = values_at(model_, product_points(places), time);
    double width = inf;
    for (size_t c = 0; c < 2 * d_; ++c) {
      const double own = values(c, 0);
      const auto rise = [&](int k, int side) { return own - values(c, 2 * k + side); };
      for (int k = 1; k < scales; ++k) {
        const auto is_level = [&](int side) {
          const double ratio = rise(k, side) / rise(k - 1, side);
          return ratio > levelled && ratio < 2;
        };
        if (!is_level(1) || !is_level(2) || (rise(k, 1) > 0) != (rise(k, 2) > 0)) continue;
        const double height = std::min(std::abs(rise(k, 1)), std::abs(rise(k, 2)));
        const View noises = values.row(d_ + c % d_);
        const double noise = jumps_ ? std::min({noises[0], noises[2 * k + 1], noises[2 * k + 2]}) : noises[0];
        const double change = c < d_ ? potential(height, std::abs(own), noise, c) : height / std::max(noise, 0.0);
        if (std::min(change, heaviest) * distance(k) > threshold_ * length(axis))
          width = std::min(width, distance(k) / 2);
      }
    }
    return width;
  }

  const DriftDiffusion& model_;
  size_t d_;
  Box whole_;
  double threshold_;
  bool is_sampled_;
  bool jumps_;
  std::priority_queue<Cell> waiting_;
  std::vector<Spot> spots_;
};

// A target as a model whose drift is as high as any inside it, and zero outside.
class Plateau final : public DriftDiffusion {
 public:
  Plateau(const Condition& target, size_t dimension) : target_(target), d_(dimension) {}

  size_t dimension() const override { return d_; }

  void coefficients(double /*time*/, View points, Span drift, Span diffusion) const override {
    const Span inside = drift.first(points.size() / d_);
    target_(points, inside);
    for (double& label : inside) label = label != 0 ? 1 : 0;
    for (size_t i = 1; i < d_; ++i) std::ranges::copy(inside, drift.subspan(i * inside.size()).begin());
    std::ranges::fill(diffusion, 0);
  }

  Enclosure enclose(const Box& box, double /*from*/, double /*to*/) const override {
    return {std::vector(d_, target_.enclose(box)), std::vector<Extremes>(d_ * d_)};
  }

 private:
  const Condition& target_;
  size_t d_;
};

// On a line, all that the enclosure leaves open can be halved, so that no part hides beside a wider one.
std::vector<Spot> parts_on_line(const Condition& target, std::array<double, 2> whole) {
  constexpr size_t most_open = 4096;
  constexpr double widest = 1.0 / 8;
  const double length = whole[1] - whole[0];
  std::map<std::array<double, 2>, bool> decided;
  std::vector open{whole};
  for (double share = 1; share > narrowest && open.size() < most_open; share /= 2) {
    for (const auto& [low, high] : std::exchange(open, {})) {
      const Extremes inside = target.enclose({{low, high}});
      const double middle = std::lerp(low, high, off_middle);
      if (inside.low < inside.high) {
        open.insert(open.end(), {{low, middle}, {middle, high}});
      } else {
        decided[{low, high}] = inside.low > 0;
      }
    }
  }
  std::vector<Spot> spots;
  std::optional<std::array<double, 2>> part;
  for (const auto& [ends, is_inside] : decided) {
    if (is_inside) {
      part = {part ? (*part)[0] : ends[0], ends[1]};
    } else if (part) {
      const auto [low, high] = *std::exchange(part, std::nullopt);
      if (low > whole[0] && high - low < widest * length) spots.push_back({{(low + high) / 2}, {(high - low) / 2}});
    }
  }
  return spots;
}

}  // namespace

std::vector<Spot> narrow_features(const DriftDiffusion& model, const Box& box, double end, double tolerance,
                                  Paths paths) {
  const Enclosure all = model.enclose(box, 0, 0);
  if (all.is_plain) return {};
  Box whole = box;
  whole.push_back(all.is_sampled || !model.depends_on_time() ? std::array{end / 2, end / 2} : std::array{0.0, end});
  Search search(model, whole, tolerance / 4, all.is_sampled, paths);
  std::vector<Spot> spots;
  const std::unique_ptr<DriftDiffusion> few = all.is_sampled ? model.excerpt(tiles_of(box)) : nullptr;
  if (few) spots = search.confirmed(narrow_features(*few, box, end, tolerance, paths));
  if (!few || box.size() == 1) std::ranges::move(search.run(), std::back_inserter(spots));
  return spots;
}

std::vector<Spot> narrow_parts(const Condition& target, const Box& box) {
  if (!target.enclose || target.enclose(box).high == 0) return {};
  if (box.size() == 1) return parts_on_line(target, box[0]);
  std::vector<Spot> spots = narrow_features(Plateau(target, box.size()), box, 0, narrowest * heaviest);
  std::erase_if(spots, [&](const Spot& spot) {
    double inside = 0;
    target(spot.centre, {&inside, 1});
    return inside == 0;
  });
  for (Spot& spot : spots) spot = thickest_near(std::move(spot), target, box);
  std::erase_if(spots, [](const Spot& spot) { return std::ranges::min(spot.widths) == inf; });
  return spots;
}

}  // namespace sgdcast
