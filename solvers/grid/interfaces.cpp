#include "grid/interfaces.hpp"

#include <set>

namespace sgdcast {

namespace {

constexpr double standing_out = 0.2;  // Of a difference, from its neighbours.
constexpr double lasting = 0.1;       // The share of a change that must outlast bisection.

// A jump makes one difference stand out from both its neighbours, in the same direction.
SGDCAST_INLINE bool stands_out(const double* value, size_t step) {
  const double own = value[step] - value[0];
  const double before = own - (value[0] - *(value - step));
  const double after = own - (value[2 * step] - value[step]);
  const double least = standing_out * std::abs(own) + 1e-6 * std::abs(value[0]);
  return (before * after > 0 ? std::min(std::abs(before), std::abs(after)) : 0) > least;
}

SGDCAST_KERNEL size_t count_standing_out(View line, size_t step) {
  size_t count = 0;
  for (size_t k = step; k < line.size() - 2 * step; ++k) count += stands_out(&line[k], step) ? 1 : 0;
  return count;
}

}  // namespace

void Interfaces::suspect(View values, size_t component, bool in_diffusion, std::vector<Jump>& found) const {
  for (size_t axis = 0; axis < grid_.dimension(); ++axis) {
    const size_t step = grid_.stride(axis);
    const size_t line = step * grid_.axes[axis].cells;
    for (size_t first = 0; first < values.size(); first += line) {
      if (line < 4 * step || count_standing_out(values.subspan(first, line), step) == 0) continue;
      for (size_t node = first + step; node + 2 * step < first + line; ++node) {
        if (stands_out(&values[node], step)) found.push_back({node, axis, component, in_diffusion});
      }
    }
  }
}

// Bisects towards the larger change. A smooth one fades on the way.
void Interfaces::locate(double time, const Matrix& drift, const Matrix& diffusion) {
  struct Bracket {
    size_t suspect;
    std::array<double, 2> ends;
    std::array<double, 2> values;
    double first_change;
  };
  const size_t d = grid_.dimension();
  const auto value = [&](const Jump& jump, const Matrix& a, const Matrix& b, size_t column) {
    return jump.in_diffusion ? b(jump.component * (d + 1), column) : a(jump.component, column);
  };
  std::vector<Bracket> open;
  for (const Jump& jump : suspects_) {
    const double from = value(jump, drift, diffusion, jump.node);
    const double to = value(jump, drift, diffusion, jump.node + grid_.stride(jump.axis));
    open.push_back({open.size(), {0, 1}, {from, to}, std::abs(to - from)});
  }
  const auto middle = [](const Bracket& each) { return (each.ends[0] + each.ends[1]) / 2; };
  for (int halving = 0; halving < 14 && !open.empty(); ++halving) {
    Matrix points(d, open.size());
    for (size_t k = 0; k < open.size(); ++k) {
      const Jump& jump = suspects_[open[k].suspect];
      for (size_t i = 0; i < d; ++i)
        points(i, k) = grid_.axes[i].at(grid_.index(jump.node, i) + (i == jump.axis ? middle(open[k]) : 0));
    }
    Matrix a(d, open.size());
    Matrix b(d * d, open.size());
    model_.coefficients(time, points.values, a.values, b.values);
    for (size_t k = 0; k < open.size(); ++k) {
      Bracket& each = open[k];
      const double inside = value(suspects_[each.suspect], a, b, k);
      const size_t side = std::abs(inside - each.values[0]) < std::abs(inside - each.values[1]) ? 0 : 1;
      each.ends[side] = middle(each);
      each.values[side] = inside;
    }
    std::erase_if(open, [](const Bracket& each) {
      const double change = std::abs(each.values[1] - each.values[0]);
      return !(change > lasting * each.first_change && change < 100 * each.first_change);
    });
  }
  shares_.assign(suspects_.size(), -1);
  std::set<std::pair<size_t, size_t>> seen;
  for (const Bracket& each : open) {
    const Jump& jump = suspects_[each.suspect];
    if (seen.emplace(jump.node, jump.axis).second) shares_[each.suspect] = middle(each);
  }
}

// The mean is weighted by one over the diffusion across the jump, as for a layered medium.
void Interfaces::average(double time, Matrix& drift, Matrix& diffusion) {
  const size_t d = grid_.dimension();
  std::vector<Jump> found;
  for (size_t i = 0; i < d; ++i) {
    suspect(drift.row(i), i, false, found);
    suspect(diffusion.row(i * (d + 1)), i, true, found);
  }
  if (found != suspects_) {  // Locating is dear, and a changing rate moves no jump.
    suspects_ = std::move(found);
    locate(time, drift, diffusion);
  }
  holds_.clear();
  for (size_t k = 0; k < suspects_.size(); ++k) {
    if (shares_[k] < 0) continue;
    size_t own = suspects_[k].node;
    size_t other = own + grid_.stride(suspects_[k].axis);
    if (shares_[k] > 0.5) std::swap(own, other);
    const View across = diffusion.row(suspects_[k].axis * (d + 1));
    double share = std::abs(shares_[k] - 0.5);
    if (across[own] > 0 && across[other] > 0) share /= share + (1 - share) * across[other] / across[own];
    for (Matrix* values : {&drift, &diffusion}) {
      for (size_t i = 0; i < values->rows; ++i) (*values)(i, own) += share * ((*values)(i, other) - (*values)(i, own));
    }
    holds_.resize(drift.columns);
    holds_[own] = 1;
  }
}

std::vector<Interfaces::Split> Interfaces::splits() const {
  std::vector<Split> all;
  for (size_t k = 0; k < suspects_.size(); ++k) {
    if (shares_[k] < 0) continue;
    Split& split = all.emplace_back(Split{suspects_[k].node, suspects_[k].node + grid_.stride(suspects_[k].axis),
                                          std::abs(2 * shares_[k] - 1) / 2});
    if (2 * shares_[k] > 1) std::swap(split.node, split.neighbour);
  }
  return all;
}

}  // namespace sgdcast
