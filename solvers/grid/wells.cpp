#include "grid/wells.hpp"

#include <queue>

#include "grid/boxes.hpp"
#include "grid/line.hpp"
#include "grid/potential.hpp"

namespace sgdcast {
namespace {

constexpr double farthest = 1e9;
constexpr double finest = 1e-13;    // Of the box.
constexpr double flat = 0.01;       // A box across which the potential changes by less is a point.
constexpr double collapsed = 1e-4;  // Of the box: the width that a well without noise is given.
constexpr double whole_rise = 15;   // Above it lies no mass.
constexpr double most_widths = 8;   // Heavier tails are left to the widening.
constexpr size_t most_wells = 24;
constexpr size_t most_visits = 20'000;

struct Slope {
  double width = inf;  // To where the potential has risen by two, as it has two deviations from a normal law's mean.
  double reach = 0;
};

// Climbs from the line's point. There is no width if the potential falls first, or never rises enough.
Slope climbed(const Line& line, double direction, double length) {
  constexpr double growth = 1.3;
  constexpr double dip = 0.1;
  const double centre = line.through[line.axis];
  Vector places;
  for (double distance = finest * length; distance < 100 * length; distance *= growth)
    places.push_back(centre + direction * distance);
  const auto [drift, diffusion] = line.at(places);
  Slope slope;
  double rise = 0;
  double highest = 0;
  for (size_t k = 1; k < places.size(); ++k) {
    slope.reach = std::abs(places[k - 1] - centre);
    if (!(diffusion[k] > 0) || rise > whole_rise) {  // The model ends here.
      slope.width = std::min(slope.width, slope.reach);
      break;
    }
    rise -= (drift[k - 1] + drift[k]) / (diffusion[k - 1] + diffusion[k]) * (places[k] - places[k - 1]);
    if (rise > 2) slope.width = std::min(slope.width, slope.reach);
    highest = std::max(highest, rise);
    if (!(rise > highest - dip)) break;
  }
  slope.reach = std::min(slope.reach, most_widths * slope.width);
  return slope;
}

// The model about a point, by central differences over these steps.
struct Linearised {
  Vector drift;
  Matrix jacobian;
  Vector diffusion;

  Linearised(const DriftDiffusion& model, View centre, View steps) : jacobian(centre.size(), centre.size()) {
    const size_t d = centre.size();
    Matrix points(d, 2 * d + 1);
    for (size_t i = 0; i < d; ++i) {
      std::ranges::fill(points.row(i), centre[i]);
      points(i, 2 * i) -= steps[i];
      points(i, 2 * i + 1) += steps[i];
    }
    Matrix drifts(d, points.columns);
    Matrix diffusions(d * d, points.columns);
    model.coefficients(0, points.values, drifts.values, diffusions.values);
    for (size_t i = 0; i < d; ++i) drift.push_back(drifts(i, 2 * d));
    for (size_t k = 0; k < d * d; ++k) {
      jacobian.values[k] = (drifts(k / d, k % d * 2 + 1) - drifts(k / d, k % d * 2)) / (2 * steps[k % d]);
      diffusion.push_back(diffusions(k, 2 * d));
    }
  }
};

// The deviations of the normal law to which the drift, linearised over these steps, would settle. Nothing if it
// is unstable. Only this tells the width along an axis with no noise of its own.
std::optional<Vector> linear_deviations(const DriftDiffusion& model, View centre, Vector steps) {
  const size_t d = centre.size();
  auto [drift, jacobian, noise] = Linearised(model, centre, steps);
  scale(noise, -2);
  const auto grows = [](std::complex<double> value) { return value.real() >= 0; };
  if (!all_finite(jacobian.values) || std::ranges::any_of(eigenvalues(jacobian), grows)) return std::nullopt;
  Matrix lyapunov(d * d, d * d);
  for (size_t k = 0; k < d * d; ++k) {
    for (size_t m = 0; m < d; ++m) {
      lyapunov(k, m * d + k % d) += jacobian(k / d, m);
      lyapunov(k, k / d * d + m) += jacobian(k % d, m);
    }
  }
  std::optional<Vector> covariance = solve(lyapunov, noise);
  for (size_t i = 0; covariance && i < d; ++i) steps[i] = std::sqrt(std::abs((*covariance)[i * (d + 1)]));
  return covariance ? std::optional(steps) : std::nullopt;
}

std::optional<Well> well_at(const DriftDiffusion& model, const Vector& centre, const Box& box) {
  Well well{{centre, Vector(centre.size(), inf)}};
  size_t quiet = 0;  // Axes whose noise vanishes here.
  for (size_t i = 0; i < centre.size(); ++i) {
    const Line line{model, i, centre, 0};
    const double length = std::max(box[i][1], centre[i]) - std::min(box[i][0], centre[i]);
    well.reach.push_back({centre[i], centre[i]});
    const Vector noise = line.at(Vector{centre[i], centre[i] - length / 100, centre[i] + length / 100}).second;
    if (max_abs(noise) == 0) continue;
    const std::array slopes{climbed(line, -1, length), climbed(line, 1, length)};
    // A shallow side does not keep it from being a well, but one down which the drift leads at once does.
    const double width = std::min(slopes[0].width, slopes[1].width);
    const double reach = std::min(slopes[0].reach, slopes[1].reach);
    const auto [push, unused] = line.at(Vector{centre[i] - reach / 4, centre[i] + reach / 4});
    if (!(width < inf && noise[0] >= -square(collapsed) * max_abs(noise)) || !(push[0] > 0 && push[1] < 0))
      return std::nullopt;
    const bool collapses = noise[0] < collapsed * flat * max_abs(noise);
    quiet += collapses ? 1 : 0;
    well.widths[i] = collapses ? collapsed * length : width;
    well.reach[i] = {centre[i] - slopes[0].reach, centre[i] + slopes[1].reach};
  }
  if (std::ranges::min(well.widths) == inf) return std::nullopt;
  well.has_inertia = std::ranges::max(well.widths) == inf;
  well.collapses = quiet + std::ranges::count(well.widths, inf) == centre.size();
  // Otherwise the noise along another axis carries the state to where these have some too.
  for (size_t i = 0; !well.collapses && i < centre.size(); ++i) {
    if (quiet > 0 && well.widths[i] < flat * (box[i][1] - box[i][0]) / 10) well.widths[i] = inf;
  }
  if (!well.has_inertia) return well;
  Vector steps;
  for (const auto& [low, high] : box) steps.push_back(collapsed * (high - low));
  std::optional<Vector> deviations = linear_deviations(model, centre, steps);
  if (!deviations) return std::nullopt;
  // The steps close in on the deviations, since a flat well has no width by its slope alone.
  for (int round = 0; round < 20; ++round) {
    for (size_t i = 0; i < steps.size(); ++i)
      steps[i] *= (*deviations)[i] > 0 ? std::cbrt((*deviations)[i] / steps[i]) : 1;
    deviations = linear_deviations(model, centre, steps).value_or(*deviations);
  }
  for (size_t i = 0; i < centre.size(); ++i) {
    if (!((*deviations)[i] > 0)) continue;
    well.widths[i] = 2 * (*deviations)[i];
    well.reach[i] = {centre[i] - 3 * well.widths[i], centre[i] + 3 * well.widths[i]};
  }
  return well;
}

bool holds(const Box& box, View point) {
  for (size_t i = 0; i < box.size(); ++i) {
    if (point[i] < box[i][0] || point[i] > box[i][1]) return false;
  }
  return true;
}

// Splits boxes until the enclosure of some drift leaves zero out. They are cut near their middle, which far from the
// given box is the geometric mean of their ends' distances.
class Zeros {
 public:
  Zeros(const DriftDiffusion& model, const Box& box, std::span<const Box> firsts, View widest, bool is_outward)
      : model_(model), home_(box), widest_(widest), is_outward_(is_outward) {
    for (const Box& first : firsts) waiting_.emplace(-distance(first), first);
  }

  bool is_done() const { return waiting_.empty(); }

  std::optional<Vector> next() {
    while (!waiting_.empty() && ++visits_ < most_visits) {
      const Box box = waiting_.top().second;
      waiting_.pop();
      const Enclosure all = model_.enclose(box, 0, 0);
      const auto keeps_sign = [](Extremes drift) { return drift.low > 0 || drift.high < 0; };
      if (std::ranges::any_of(all.drift, keeps_sign) || is_gentle(box)) continue;
      Vector centre;
      Vector folds;
      bool is_point = true;
      for (size_t i = 0; i < box.size(); ++i) {
        const auto [low, high] = box[i];
        const double below = off_middle * std::sqrt(remoteness(i, low));
        const double above = (1 - off_middle) * std::sqrt(remoteness(i, high));
        centre.push_back(low + (high - low) * below / (below + above));
        folds.push_back((high - low) / remoteness(i, std::clamp(middle(i), low, high)));
        const double change = (all.drift[i].high - all.drift[i].low) * (high - low);
        is_point = is_point && change <= flat * all.diffusion[i * (box.size() + 1)].low;
      }
      const size_t longest = std::ranges::max_element(folds) - folds.begin();
      if (is_point || box[longest][1] - box[longest][0] < finest * (length(longest) + std::abs(centre[longest])))
        return centre;
      for (size_t side = 0; side < 2; ++side) {
        Box half = box;
        half[longest][side] = centre[longest];
        const double priority = is_outward_ ? -distance(half) : folds[longest];
        waiting_.emplace(priority, std::move(half));
      }
    }
    return std::nullopt;
  }

 private:
  double middle(size_t axis) const { return (home_[axis][0] + home_[axis][1]) / 2; }
  double length(size_t axis) const { return home_[axis][1] - home_[axis][0]; }
  double remoteness(size_t axis, double x) const { return length(axis) + std::abs(x - middle(axis)); }

  // Whether from no point of the box the potential rises by two within the widest width that is sought.
  bool is_gentle(Box box) const {
    if (widest_.empty()) return false;
    for (size_t i = 0; i < box.size(); ++i) box[i] = {box[i][0] - widest_[i], box[i][1] + widest_[i]};
    const Enclosure all = model_.enclose(box, 0, 0);
    for (size_t i = 0; i < box.size(); ++i) {
      const double steepest = std::max(-all.drift[i].low, all.drift[i].high);
      if (!(steepest * widest_[i] < 2 * all.diffusion[i * (box.size() + 1)].low)) return false;
    }
    return true;
  }

  double distance(const Box& box) const {
    double total = 0;
    for (size_t i = 0; i < box.size(); ++i)
      total += std::abs(std::clamp(middle(i), box[i][0], box[i][1]) - middle(i)) / length(i);
    return total;
  }

  const DriftDiffusion& model_;
  const Box& home_;
  View widest_;
  bool is_outward_;
  std::priority_queue<std::pair<double, Box>> waiting_;
  size_t visits_ = 0;
};

double resolution(const Well& well, const Box& box, size_t axis) {
  return well.widths[axis] < inf ? well.widths[axis] / 2 : flat * (box[axis][1] - box[axis][0]);
}

bool is_known(View centre, const std::vector<Well>& wells, const Box& box) {
  return std::ranges::any_of(wells, [&](const Well& well) {
    for (size_t i = 0; i < box.size(); ++i) {
      if (std::abs(centre[i] - well.centre[i]) > resolution(well, box, i)) return false;
    }
    return true;
  });
}

void add_wells(const DriftDiffusion& model, const Box& box, Zeros& zeros, std::vector<Well>& wells) {
  for (size_t tried = 0; wells.size() < most_wells && tried < 20 * most_wells;) {
    const std::optional<Vector> centre = zeros.next();
    if (!centre) break;
    if (is_known(*centre, wells, box)) continue;
    ++tried;
    if (std::optional<Well> well = well_at(model, *centre, box)) wells.push_back(std::move(*well));
  }
}

// The model's own zero next to a well of its excerpt, by Newton's method.
std::optional<Vector> zero_near(const DriftDiffusion& model, const Well& well, const Box& box) {
  constexpr int rounds = 12;
  Vector centre = well.centre;
  Vector steps;
  for (size_t i = 0; i < box.size(); ++i) steps.push_back(resolution(well, box, i) / 8);
  for (int round = 0; round < rounds; ++round) {
    const Linearised local(model, centre, steps);
    const std::optional<Vector> excess = solve(local.jacobian, local.drift);
    if (!excess || !all_finite(*excess)) break;
    add_scaled(centre, -1, *excess);
    if (std::ranges::equal(*excess, steps, [](double moved, double step) { return std::abs(moved) < step; }))
      return centre;
  }
  return std::nullopt;
}

Box far_about(Box box) {
  for (auto& [low, high] : box) {
    const double centre = (low + high) / 2;
    const double reach = farthest * std::max({high - low, std::abs(centre), 1.0});
    std::tie(low, high) = std::pair(centre - reach, centre + reach);
  }
  return box;
}

// Samples see only what is not far smaller than their box, so these are small near `box` and grow with the distance.
std::vector<Box> graded_boxes(Box box, const Box& whole) {
  for (size_t i = 0; i < box.size(); ++i) {
    box[i] = {std::max(box[i][0], whole[i][0]), std::min(box[i][1], whole[i][1])};
    if (!(box[i][0] < box[i][1])) box[i] = whole[i];
  }
  std::vector<Box> boxes = tiles_of(box);
  std::ranges::move(shells_about(box, whole), std::back_inserter(boxes));
  return boxes;
}

}  // namespace

std::vector<Well> find_wells(const DriftDiffusion& model, const Box& box, const Box& bounds, View widest) {
  std::vector<Well> wells;
  if (model.depends_on_time()) return wells;
  const Box whole = bounds.empty() ? far_about(box) : bounds;
  const bool is_sampled = model.enclose(box, 0, 0).is_sampled;
  const std::vector<Box> firsts = is_sampled ? graded_boxes(box, whole) : std::vector<Box>(1, whole);
  if (const std::unique_ptr<DriftDiffusion> few = is_sampled ? model.excerpt(firsts) : nullptr) {
    for (const Well& rough : find_wells(*few, box, bounds, widest)) {
      const std::optional<Vector> centre = zero_near(model, rough, box);
      if (!centre || !holds(bounds, *centre) || is_known(*centre, wells, box)) continue;
      if (std::optional<Well> well = well_at(model, *centre, box)) wells.push_back(std::move(*well));
    }
    return wells;
  }
  // A line on which the drift jumps across zero can use a search up, and hide what lies behind it. The second then
  // takes the largest boxes first.
  for (const bool is_outward : {true, false}) {
    Zeros zeros(model, box, firsts, widest, is_outward);
    add_wells(model, box, zeros, wells);
    if (zeros.is_done()) break;
  }
  if (wells.size() == most_wells) std::erase_if(wells, [&](const Well& well) { return !holds(box, well.centre); });
  return wells;
}

Box box_holding(const std::vector<Well>& wells, Box box) {
  for (const Well& well : wells) {
    for (size_t i = 0; i < box.size(); ++i)
      box[i] = {std::min(box[i][0], well.reach[i][0]), std::max(box[i][1], well.reach[i][1])};
  }
  return box;
}

Way way_to(const Well& well, const DriftDiffusion& model, View start, const Condition& target) {
  // The steps shrink towards both ends, where the potential has its finest structure.
  constexpr size_t steps = 200;
  constexpr double steepness = 0.1;
  Matrix from(start.size(), steps);
  Matrix to(start.size(), steps);
  for (size_t i = 0; i < start.size(); ++i) {
    for (size_t k = 0; k < steps; ++k) {
      const double share = k + 1 == steps ? 1 : (1 + std::tanh(steepness * (k - steps / 2.0))) / 2;
      from(i, k) = k == 0 ? start[i] : to(i, k - 1);
      to(i, k) = std::lerp(start[i], well.centre[i], share);
    }
  }
  Vector inside(steps);
  if (target) target(to.values, inside);
  Way way{0, 0, max_abs(inside) > 0};
  for (const double fall : potential_falls(model, 0, from, to, flat / steps)) {
    if (!std::isfinite(fall)) return {.is_cut = way.is_cut};
    way.height = std::max(0.0, way.height - fall);
    way.barrier = std::max(way.barrier, way.height);
  }
  return way;
}

std::vector<Spot> wall_layers(const DriftDiffusion& model, const Grid& grid, const Vector& through, double time) {
  std::vector<Spot> layers;
  for (size_t k = 0; k < 2 * grid.dimension(); ++k) {
    const Axis& axis = grid.axes[k / 2];
    const double inward = k % 2 == 0 ? 1 : -1;
    Line line{model, k / 2, through, time};
    const double edge = line.through[k / 2] = axis.edge(k % 2);
    const auto [drift, diffusion] = line.at(Vector{edge + inward * axis.width(edge) / 2});
    if (axis.is_periodic() || axis.holds_tail[k % 2] || !(drift[0] * inward < 0 && diffusion[0] > 0)) continue;
    Spot& layer = layers.emplace_back(Spot{line.through, Vector(grid.dimension(), inf)});
    layer.widths[k / 2] = climbed(line, inward, axis.length()).width;
  }
  return layers;
}

}  // namespace sgdcast
