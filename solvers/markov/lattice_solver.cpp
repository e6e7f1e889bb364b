#include "markov/lattice_solver.hpp"

#include "linear/krylov.hpp"

namespace sgdcast {

LatticeSolver::LatticeSolver(const JumpChain& chain, const Grid& grid, ChainProduct::Way way, Effort& effort)
    : product_(chain, effort, way),
      is_forward_(way == ChainProduct::Way::forward),
      effort_(effort),
      strides_{grid.stride(0), grid.axes.back().cells, 1},
      outflows_(chain.size()),
      inverse_pivots_(chain.size() + 2 * strides_[0]),
      work_(inverse_pivots_.size()) {
  effort.spend(40.0 * chain.rates.size());
  for (size_t i = 0; i < axes; ++i) down_[i] = up_[i] = std::vector<float>(work_.size());
  match_moments(chain, grid);
}

bool LatticeSolver::suits(const JumpChain& chain, const Grid& grid) {
  constexpr size_t most_jumps = 40;  // From a node.
  return grid.dimension() > 1 && chain.packed.empty() && chain.rates.size() < most_jumps * chain.size();
}

// A jump to a node that never moves on, or round a ring, is taken for an exit.
void LatticeSolver::match_moments(const JumpChain& chain, const Grid& grid) {
  std::vector<std::array<int, axes>> places(chain.size());
  for (size_t node = 0; node < chain.size(); ++node) {
    for (size_t i = 0; i < grid.dimension(); ++i) places[node][i] = static_cast<int>(grid.index(node, i));
  }
  for (size_t node = 0; node < chain.size(); ++node) {
    outflows_[node] = std::max(0.0, chain.arrive[node] + chain.lost[node]);
    for (size_t i = 0; i < grid.dimension(); ++i) {
      const Axis& axis = grid.axes[i];
      const size_t slot = i == 0 ? 0 : i + axes - grid.dimension();
      double mean = 0;
      double second = 0;
      chain.for_each_jump(node, [&](size_t to, double rate) {
        const int gap = places[to][i] - places[node][i];
        const double step = axis.is_periodic() ? std::remainder(gap, axis.cells) : gap;
        mean += rate * step;
        second += rate * square(step);
      });
      for (const int way : {-1, 1}) {
        const auto rate = static_cast<float>((std::max(second, std::abs(mean)) + way * mean) / 2);
        const bool is_within = places[node][i] + way >= 0 && std::cmp_less(places[node][i] + way, axis.cells);
        const size_t next = node + way * strides_[slot];
        if (is_within && chain.starts[next] < chain.starts[next + 1])
          (way < 0 ? down_ : up_)[slot][strides_[0] + node] = rate;
        if (is_within || axis.is_periodic()) outflows_[node] += rate;
      }
    }
  }
}

void LatticeSolver::set_shift(double shift) {
  constexpr double kept = 0.97;  // Of the fill that is dropped, in the pivot.
  shift_ = shift;
  for (size_t node = 0, k = strides_[0]; node < outflows_.size(); ++node, ++k) {
    double pivot = shift + outflows_[node];
    for (size_t i = 0; i < axes; ++i) {
      const size_t back = k - strides_[i];
      pivot -= down_[i][k] * inverse_pivots_[back] *
               ((1 - kept) * up_[i][back] + kept * (0.0 + up_[0][back] + up_[1][back] + up_[2][back]));
    }
    inverse_pivots_[k] = 1 / pivot;
  }
}

void LatticeSolver::precondition(View x, Span out) {
  effort_.spend(40.0 * x.size());
  const auto [plane, line, one] = strides_;
  std::array<const float*, axes> before{};
  std::array<const float*, axes> after{};
  for (size_t i = 0; i < axes; ++i) {
    before[i] = is_forward_ ? &up_[i][plane - strides_[i]] : &down_[i][plane];
    after[i] = is_forward_ ? &down_[i][plane + strides_[i]] : &up_[i][plane];
  }
  const double* inverses = &inverse_pivots_[plane];
  double* y = &work_[plane];
  double last = 0;
  for (size_t k = 0; k < x.size(); ++k) {
    const double known = x[k] + before[0][k] * (y - plane)[k] + before[1][k] * (y - line)[k];
    y[k] = last = inverses[k] * known + inverses[k] * before[2][k] * last;
  }
  last = 0;
  for (size_t k = x.size(); k-- > 0;) {
    const double known = y[k] + inverses[k] * (after[0][k] * y[k + plane] + after[1][k] * y[k + line]);
    out[k] = y[k] = last = known + inverses[k] * after[2][k] * last;
  }
}

bool LatticeSolver::solve(Span x, double tolerance, View scales) {
  constexpr size_t most_products = 800;
  const LinearMap system = [&](View in, Span out) {
    product_(in, out);
    for (size_t k = 0; k < in.size(); ++k) out[k] = (shift_ * in[k] - out[k]) * (scales.empty() ? 1 : scales[k]);
  };
  const LinearMap inverse = [&](View in, Span out) {
    if (!scales.empty()) std::ranges::transform(in, scales, out.begin(), std::divides());
    precondition(scales.empty() ? in : out, out);
  };
  if (!solve_bicgstab(system, inverse, x, tolerance, most_products)) return false;
  std::ranges::transform(x, scales, x.begin(), std::multiplies());
  return true;
}

}  // namespace sgdcast
