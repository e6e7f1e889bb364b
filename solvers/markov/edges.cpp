#include "markov/edges.hpp"

#include "grid/features.hpp"

namespace sgdcast {
namespace {

constexpr size_t parts = 16;
constexpr int depth = 3;

// The first and the last of the landings that go on in order from q - 1, q and q + 1.
std::pair<size_t, size_t> run_about(View landings, size_t q) {
  const double way = landings[q + 1] - landings[q];
  std::pair run(q, q + 1);
  while (run.first > 0 && (landings[run.first] - landings[run.first - 1]) * way > 0) --run.first;
  while (run.second + 1 < landings.size() && (landings[run.second + 1] - landings[run.second]) * way > 0) ++run.second;
  return run;
}

}  // namespace

struct LineEdges::Part {
  double place;
  double width;
  double weight;
  double slope;  // Of the logarithm of the density.
};

LineEdges::LineEdges(const Condition& target, const Axis& axis) : target_(&target) {
  for (const Spot& spot : narrow_parts(target, {{axis.edge(0), axis.edge(1)}})) thin_.push_back(spot.centre[0]);
  std::ranges::sort(thin_);
}

bool LineEdges::hides_part(double a, double b) const {
  const auto next = std::ranges::upper_bound(thin_, std::min(a, b));
  return next != thin_.end() && *next < std::max(a, b);
}

// Neighbouring parts with one label are joined, and those that hold an edge are cut again.
void LineEdges::cut(Part whole, int level, Vector& landings, Vector& weights, Vector& labels) const {
  std::array<double, parts + 1> ends;
  std::array<double, parts + 1> inside;
  for (size_t k = 0; k <= parts; ++k) ends[k] = whole.place + whole.width * (k - parts / 2.0) / parts;
  (*target_)(ends, inside);
  const auto hides = [&](size_t k) { return inside[k] == 0 && inside[k + 1] == 0 && hides_part(ends[k], ends[k + 1]); };
  for (size_t k = 0, next = 1; k < parts; k = next++) {
    const bool holds_edge = inside[k] != inside[next] || hides(k);
    while (!holds_edge && next < parts && inside[next + 1] == inside[k] && !hides(next)) ++next;
    const double middle = (ends[k] + ends[next]) / 2;
    const double density = 1 + whole.slope * (middle - whole.place);
    const Part part{middle, ends[next] - ends[k], whole.weight * (next - k) / parts * density, whole.slope / density};
    if (hides(k) || (holds_edge && level < depth)) {
      cut(part, hides(k) ? level : level + 1, landings, weights, labels);
      continue;
    }
    landings.push_back(middle + part.slope * square(part.width) / 12);
    weights.push_back(part.weight);
    labels.push_back(inside[k]);
  }
}

void LineEdges::split(size_t fewest, Vector& landings, Vector& weights, Vector& labels) const {
  const size_t count = weights.size();
  std::vector<std::pair<size_t, Part>> cuts;
  for (size_t q = 1; q + 1 < count; ++q) {
    if (labels[q - 1] == labels[q] && labels[q] == labels[q + 1] &&
        (labels[q] != 0 || !hides_part(landings[q - 1], landings[q + 1])))
      continue;
    const auto [first, last] = run_about(View(landings).first(count), q);
    if (first == q || last - first + 1 < fewest || weights[q] == 0) continue;
    // A far neighbour lies beyond a jump of the update.
    const double gap = 1.5 * std::min(std::abs(landings[q] - landings[q - 1]), std::abs(landings[q + 1] - landings[q]));
    const double before = std::clamp(landings[q - 1] - landings[q], -gap, gap) / 2;
    const double after = std::clamp(landings[q + 1] - landings[q], -gap, gap) / 2;
    const double rise = std::clamp((weights[q + 1] - weights[q - 1]) / (2 * weights[q]), -1.5, 1.5);
    cuts.emplace_back(q, Part{landings[q] + (before + after) / 2, after - before, weights[q], rise / (after - before)});
  }
  for (const auto& [q, part] : cuts) {
    weights[q] = 0;
    cut(part, 1, landings, weights, labels);
  }
}

}  // namespace sgdcast
