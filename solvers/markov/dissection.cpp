#include "markov/dissection.hpp"

#include <numeric>

namespace sgdcast {
namespace {

using Index = Dissection::Index;
constexpr size_t smallest_part = 16;

class Halving {
 public:
  Halving(const JumpChain& chain, const Grid& grid, Dissection& order)
      : chain_(chain),
        order_(order),
        indices_(grid.dimension(), std::vector<Index>(chain.size())),
        is_joint_(chain.size()) {
    for (size_t axis = 0; axis < grid.dimension(); ++axis) {
      const size_t stride = grid.stride(axis);
      for (size_t node = 0; node < chain.size(); ++node) indices_[axis][node] = node / stride % grid.axes[axis].cells;
    }
  }

  // `part` lies in the order's list of nodes, and is sorted there into the halves and then what joins them.
  void dissect(std::span<Index> part) {  // NOLINT(misc-no-recursion): as deep as the logarithm of the cells.
    size_t children = 0;
    if (part.size() > smallest_part) {
      const auto [indices, middle] = longest_axis(part);
      const auto is_low = [&, indices = indices, middle = middle](Index node) { return indices[node] < middle; };
      mark_joints(part, is_low);
      const auto high = std::partition(part.begin(), part.end(), is_low);
      const auto joints = std::partition(high, part.end(), [&](Index node) { return is_joint_[node] == 0; });
      for (const std::span half : {std::span(part.begin(), high), std::span(high, joints)}) {
        if (half.empty()) continue;
        dissect(half);
        ++children;
      }
      part = {joints, part.end()};
    }
    std::ranges::sort(part);
    order_.fronts.push_back({static_cast<size_t>(part.data() - order_.nodes.data()), part.size(), children});
  }

 private:
  std::pair<const Index*, Index> longest_axis(std::span<const Index> part) const {
    std::pair<const Index*, Index> best;
    Index longest = 0;
    for (const std::vector<Index>& indices : indices_) {
      Index low = indices[part[0]];
      Index high = low;
      for (const Index node : part) {
        low = std::min(low, indices[node]);
        high = std::max(high, indices[node]);
      }
      if (high - low <= longest) continue;
      longest = high - low;
      best = {indices.data(), low + (longest + 1) / 2};
    }
    return best;
  }

  // The high end of every jump across. A jump out of the part can only end on an earlier joint.
  template <class IsLow>
  void mark_joints(std::span<const Index> part, IsLow is_low) {
    for (const Index node : part) {
      const bool from_low = is_low(node);
      for (size_t k = chain_.starts[node]; k < chain_.starts[node + 1]; ++k) {
        const Index target = chain_.targets[k];
        if (is_low(target) != from_low && is_joint_[target] == 0) is_joint_[from_low ? target : node] = 1;
      }
    }
  }

  const JumpChain& chain_;
  Dissection& order_;
  std::vector<std::vector<Index>> indices_;  ///< (axis, node)
  std::vector<unsigned short> is_joint_;
};

void list_arrivals(const JumpChain& chain, Dissection& order) {
  const auto for_each_arrival = [&](auto visit) {
    for (size_t node = 0; node < chain.size(); ++node) {
      for (size_t k = chain.starts[node]; k < chain.starts[node + 1]; ++k) {
        const Index to = order.places[chain.targets[k]];
        if (to < order.places[node]) visit(to, Dissection::Arrival{order.places[node], static_cast<Index>(k)});
      }
    }
  };
  std::vector<Index>& starts = order.arrival_starts;
  starts.resize(chain.size() + 2);
  for_each_arrival([&](size_t to, Dissection::Arrival) { ++starts[to + 2]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  order.arrivals.resize(starts.back());
  for_each_arrival([&](size_t to, Dissection::Arrival each) { order.arrivals[starts[to + 1]++] = each; });
}

void find_borders(const JumpChain& chain, Dissection& order) {
  std::vector<const Dissection::Front*> waiting;
  std::vector<const Dissection::Front*> touched_by(chain.size());
  for (Dissection::Front& front : order.fronts) {
    const auto touch = [&](Index place) {
      if (place < front.first + front.count || touched_by[place] == &front) return;
      touched_by[place] = &front;
      front.border.push_back(place);
    };
    for (size_t child = 0; child < front.children; ++child) {
      std::ranges::for_each(waiting.back()->border, touch);
      waiting.pop_back();
    }
    for (size_t place = front.first; place < front.first + front.count; ++place) {
      const size_t node = order.nodes[place];
      for (size_t k = chain.starts[node]; k < chain.starts[node + 1]; ++k) touch(order.places[chain.targets[k]]);
      for (const Dissection::Arrival arrival : order.arrivals_at(place)) touch(arrival.from);
    }
    std::ranges::sort(front.border);
    waiting.push_back(&front);
  }
}

}  // namespace

Dissection::Dissection(const JumpChain& chain, const Grid& grid) : nodes(chain.size()), places(chain.size()) {
  std::iota(nodes.begin(), nodes.end(), 0);
  Halving(chain, grid, *this).dissect(nodes);
  for (size_t place = 0; place < nodes.size(); ++place) places[nodes[place]] = place;
  list_arrivals(chain, *this);
  find_borders(chain, *this);
  for (const Front& front : fronts) {
    const double size = front.size();
    const double border = front.border.size();
    // Products of blocks run about twice as fast as the rows of a band.
    work += (std::pow(size, 3) - std::pow(border, 3)) / 6 + 10 * square(size);
    entries += front.count * (size + border + 6);
    widest = std::max(widest, front.size());
  }
}

}  // namespace sgdcast
