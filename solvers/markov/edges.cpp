#include "markov/edges.hpp"

namespace sgdcast {
namespace {

constexpr size_t parts = 16;
constexpr int depth = 3;

struct Part {
  double place;
  double width;
  double weight;
  double slope;  // Of the logarithm of the density.
};

// The first and the last of the landings that go on in order from q - 1, q and q + 1.
std::pair<size_t, size_t> run_about(View landings, size_t q) {
  const double way = landings[q + 1] - landings[q];
  std::pair run(q, q + 1);
  while (run.first > 0 && (landings[run.first] - landings[run.first - 1]) * way > 0) --run.first;
  while (run.second + 1 < landings.size() && (landings[run.second + 1] - landings[run.second]) * way > 0) ++run.second;
  return run;
}

// Neighbouring parts with one label are joined, and those that hold an edge are cut again.
void cut(const Condition& target, Part whole, int level, Vector& landings, Vector& weights, Vector& labels) {
  std::array<double, parts + 1> ends;
  std::array<double, parts + 1> inside;
  for (size_t k = 0; k <= parts; ++k) ends[k] = whole.place + whole.width * (k - parts / 2.0) / parts;
  target(ends, inside);
  for (size_t k = 0, next = 1; k < parts; k = next++) {
    const bool holds_edge = inside[k] != inside[next];
    while (!holds_edge && next < parts && inside[next + 1] == inside[k]) ++next;
    const double middle = (ends[k] + ends[next]) / 2;
    const double density = 1 + whole.slope * (middle - whole.place);
    const Part part{middle, ends[next] - ends[k], whole.weight * (next - k) / parts * density, whole.slope / density};
    if (holds_edge && level < depth) {
      cut(target, part, level + 1, landings, weights, labels);
      continue;
    }
    landings.push_back(middle + part.slope * square(part.width) / 12);
    weights.push_back(part.weight);
    labels.push_back(inside[k]);
  }
}

}  // namespace

void split_at_edges(const Condition& target, size_t fewest, Vector& landings, Vector& weights, Vector& labels) {
  const size_t count = weights.size();
  std::vector<std::pair<size_t, Part>> cuts;
  for (size_t q = 1; q + 1 < count; ++q) {
    if (labels[q - 1] == labels[q] && labels[q] == labels[q + 1]) continue;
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
    cut(target, part, 1, landings, weights, labels);
  }
}

}  // namespace sgdcast
