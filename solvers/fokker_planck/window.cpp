#include "fokker_planck/window.hpp"

namespace sgdcast {
namespace {

constexpr double worth_cutting = 0.75;  // The share of the cells that is left.
constexpr double least_reach = 6;       // In cells, since the stencils narrow near a cut.
constexpr int most_failures = 2;
constexpr double ripple_factor = 3;  // A share stands above the ripples if it is so many times the deepest.
constexpr double tail_power = 0.7;   // Of the logarithm of the odds, as which a tail's reach is taken to grow.

// Where the shares should have fallen to `slight`, to judge by the outermost that stand above the ripples.
std::array<double, 2> seen_reach(View shares, View x, double mean, double slight) {
  const double visible = std::max(slight, -ripple_factor * std::ranges::min(shares));
  const double further = std::pow(std::log(slight) / std::log(std::min(visible, 0.1)), tail_power);
  std::array reach{mean, mean};
  for (size_t k = 0; k < shares.size(); ++k) {
    const double place = mean + further * (x[k] - mean);
    if (shares[k] > visible) reach = {std::min(reach[0], place), std::max(reach[1], place)};
  }
  return reach;
}

}  // namespace

Window::Window(const Grid& whole, const Box& box) : whole_(whole), part_(whole) {
  for (size_t i = 0; i < box.size(); ++i) {
    const Axis& axis = whole.axes[i];
    if (axis.is_periodic()) continue;
    const auto [low, high] = std::pair(axis.position(box[i][0]) + 0.5, axis.position(box[i][1]) + 0.5);
    if (!(high - low < inf && low < high)) continue;
    const double more = std::max(0.0, least_reach - (high - low) / 2);
    const std::array spare{low - more, axis.cells - high - more};
    for (size_t side = 0; side < 2; ++side) {
      const size_t count = std::clamp(spare[side], 0.0, std::max(0.0, part_.axes[i].cells - 2 * least_reach));
      if (count == 0) continue;
      part_.axes[i].trim(side, count);
      part_.axes[i].walls[side] = Wall::absorbing;
      if (side == 0) firsts_[i] = count;
    }
  }
  if (part_.size() > worth_cutting * whole.size()) part_ = whole;
}

template <class Visit>
void Window::for_each_line(Visit visit) const {
  for (size_t line = 0, size = part_.size(); line < size; line += part_.axes.back().cells) {
    size_t node = 0;
    for (size_t i = 0; i < part_.dimension(); ++i)
      node = node * whole_.axes[i].cells + firsts_[i] + part_.index(line, i);
    visit(node, line);
  }
}

Vector Window::cropped(Vector masses) const {
  if (!is_cut()) return masses;
  Vector part(part_.size());
  for_each_line([&](size_t node, size_t line) { std::copy_n(&masses[node], part_.axes.back().cells, &part[line]); });
  return part;
}

View Window::padded(View masses) {
  if (!is_cut()) return masses;
  padded_.resize(whole_.size());
  for_each_line([&](size_t node, size_t line) { std::copy_n(&masses[line], part_.axes.back().cells, &padded_[node]); });
  scale(padded_, 1 / sum(masses));
  return padded_;
}

void Trail::follow(const Grid& grid, View masses) {
  if (failures_ == most_failures) return;
  box_.resize(grid.dimension(), {inf, -inf});
  leverage_ = 0;
  for (size_t i = 0; i < box_.size(); ++i) {
    const Axis& axis = grid.axes[i];
    const Vector shares = marginal(grid, masses, i);
    const Vector x = axis.nodes();
    const double mean = dot(shares, x);
    Vector squares = x;
    for (double& each : squares) each = square(each - mean);
    const double variance = std::max(dot(shares, squares), square(axis.width(mean) / 2));
    const double leverage = 2 + std::max(squares.front(), squares.back()) / variance / 2;
    leverage_ = std::max(leverage_, leverage);
    const double slight = std::min(harm_ / leverage / margin_, 0.1);
    const double normal = std::sqrt(-2 * variance * std::log(slight));
    const auto [low, high] = seen_reach(shares, x, mean, slight);
    box_[i] = {std::min({box_[i][0], low, mean - normal}), std::max({box_[i][1], high, mean + normal})};
  }
}

std::optional<double> Trail::harm_of(double lost) {
  if (leverage_ * lost <= harm_) return leverage_ * lost;
  margin_ *= 4 * leverage_ * lost / harm_;
  ++failures_;
  box_.clear();
  return std::nullopt;
}

}  // namespace sgdcast
