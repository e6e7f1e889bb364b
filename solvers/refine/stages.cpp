#include "refine/stages.hpp"

#include "grid/scout.hpp"

namespace sgdcast {
namespace {

constexpr double spread = 2.5;
constexpr double next_look = 1.3;  // In time.
constexpr double grading = 0.1;    // By how much the spacing may grow over a distance.

Vector joint_nodes(const std::vector<const Picture*>& pictures, size_t axis) {
  double x = inf;
  double end = -inf;
  for (const Picture* picture : pictures) {
    x = std::min(x, picture->axes[axis].front());
    end = std::max(end, picture->axes[axis].back());
  }
  Vector nodes;
  while (x <= end) {
    nodes.push_back(x);
    double spacing = inf;
    for (const Picture* picture : pictures) {
      const Vector& own = picture->axes[axis];
      const size_t k = std::upper_bound(own.begin() + 1, own.end() - 1, x) - own.begin();
      spacing = std::min(spacing, own[k] - own[k - 1] + grading * std::max({0.0, own.front() - x, x - own.back()}));
    }
    x += spacing;
  }
  return nodes;
}

// Along one axis of a row-major array, by Lagrange's polynomial through so many nodes. It goes on for one gap
// beyond the ends, where a wall may stand, and is then zero.
Vector interpolated(View values, size_t inner, View from, View to, size_t width) {
  Vector out(values.size() / from.size() * to.size());
  for (size_t k = 0; k < to.size(); ++k) {
    if (to[k] < 2 * from[0] - from[1] || to[k] > 2 * from.back() - from[from.size() - 2]) continue;
    const size_t above = std::ranges::upper_bound(from, to[k]) - from.begin();
    const size_t first = std::clamp(above, width / 2, from.size() - width / 2) - width / 2;
    for (size_t j = first; j < first + width; ++j) {
      double weight = 1;
      for (size_t m = first; m < first + width; ++m) weight *= m == j ? 1 : (to[k] - from[m]) / (from[j] - from[m]);
      for (size_t line = 0; line < values.size() / from.size() / inner; ++line) {
        add_scaled(Span(out).subspan((line * to.size() + k) * inner, inner), weight,
                   values.subspan((line * from.size() + j) * inner, inner));
      }
    }
  }
  return out;
}

// Of so many frames of each.
Picture joined(const std::vector<const Picture*>& pictures, const std::vector<size_t>& counts,
               const DensityProblem& problem, const GridOptions& options) {
  Picture all;
  size_t numbers = problem.times.size();
  for (size_t axis = 0; axis < pictures[0]->axes.size(); ++axis)
    numbers *= all.axes.emplace_back(joint_nodes(pictures, axis)).size();
  if (numbers > largest_held_density) all.stored = make_storage(options, numbers);
  bool is_point = starts_singular(problem);
  for (size_t k = 0; k < pictures.size(); ++k) {
    const Picture* picture = pictures[k];
    size_t size = 1;
    for (const Vector& nodes : picture->axes) size *= nodes.size();
    for (size_t first = 0; first < counts[k] * size; first += size) {
      Vector values(size);
      picture->stored ? picture->stored->read(first, values)
                      : void(std::copy_n(&picture->values[first], size, values.begin()));
      for (size_t axis = all.axes.size(), inner = 1; axis-- > 0; inner *= all.axes[axis].size())
        values =
            interpolated(values, inner, picture->axes[axis], all.axes[axis], picture->is_spiky || is_point ? 2 : 6);
      for (double& value : values) value = std::max(value, 0.0);
      all.stored ? all.stored->append(values) : append(all.values, values);
      is_point = false;
    }
  }
  return all;
}

}  // namespace

std::vector<Vector> stages_of(const DriftDiffusion& guide, const DensityProblem& problem) {
  std::vector<Vector> stages(1);
  double looked = 0;
  double first_range = inf;
  for (const double time : problem.times) {
    if (time > next_look * looked) {
      looked = time;
      double range = 1;
      for (const auto& [low, high] : scout_paths(guide, problem, time)) range *= high - low;
      range = std::pow(range, 1.0 / guide.dimension());
      if (range > spread * first_range) stages.emplace_back();
      if (range > spread * first_range || first_range == inf) first_range = range;
    }
    stages.back().push_back(time);
  }
  return stages;
}

DensitySolution joined(std::vector<DensitySolution> stages, const DensityProblem& problem, const GridOptions& options) {
  if (stages.size() == 1) return std::move(stages[0]);
  DensitySolution all{
      .summary = std::ranges::max_element(stages, {}, [](const auto& each) { return each.summary.error; })->summary};
  std::vector<const Picture*> pictures;
  std::vector<const Picture*> phases;
  std::vector<size_t> counts;
  for (const DensitySolution& stage : stages) {
    for (const auto part :
         {&DensitySolution::mass, &DensitySolution::mean, &DensitySolution::covariance, &DensitySolution::region_mass})
      append(all.*part, stage.*part);
    all.negative_mass = std::max(all.negative_mass, stage.negative_mass);
    all.summary.bounds_matter = all.summary.bounds_matter || stage.summary.bounds_matter;
    pictures.push_back(&stage.picture);
    phases.push_back(&stage.phase);
    counts.push_back(stage.mass.size());
  }
  all.picture = joined(pictures, counts, problem, options);
  if (!phases[0]->axes.empty()) all.phase = joined(phases, counts, problem, options);
  return all;
}

}  // namespace sgdcast
