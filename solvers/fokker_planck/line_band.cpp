#include "fokker_planck/line_band.hpp"

#include "core/simd.hpp"

namespace sgdcast {
namespace {

constexpr size_t reach = 4;
constexpr size_t taps = 2 * reach + 1;
static_assert(widest_half <= reach);

// `padded` is the coefficient from the node `reach` before the first on.
SGDCAST_KERNEL void add_term(Span entries, const AxisOperator& op, double sign, const double* padded) {
  std::array<Quad, taps> weights{};
  for (size_t k = 0; k < op.cells(); k += 4) {
    const auto row = [&](size_t lane) SGDCAST_LAMBDA { return op.row(std::min(k + lane, op.cells() - 1)).data(); };
    if (k <= reach || k + 4 + reach > op.cells()) {  // Between the ends all rows are alike.
      const std::array rows{row(0), row(1), row(2), row(3)};
      for (size_t j = 0; j <= 2 * op.reach(); ++j)
        weights[j + reach - op.reach()] = sign * Quad{rows[0][j], rows[1][j], rows[2][j], rows[3][j]};
    }
    for (size_t j = 0; j < taps; ++j) add_to(&entries[k * taps + 4 * j], weights[j] * load(padded + k + j));
  }
}

// The neighbours are shifted into place in registers. Loads across the stores that made the masses would stall.
SGDCAST_KERNEL void multiply(const double* entries, View masses, const size_t* beyond, double* out) {
  const auto gathered = [&](size_t k) SGDCAST_LAMBDA {
    return Quad{masses[beyond[k]], masses[beyond[k + 1]], masses[beyond[k + 2]], masses[beyond[k + 3]]};
  };
  const auto shifts = [](Quad a, Quad b) SGDCAST_LAMBDA {
    const Quad two{a[2], a[3], b[0], b[1]};
    return std::array{a, Quad{a[1], two[0], a[3], two[2]}, two, Quad{two[1], b[0], two[3], b[2]}};
  };
  Quad own = load(masses.data());
  auto low = shifts(gathered(0), own);
  const auto take = [&](Quad next) SGDCAST_LAMBDA {
    const auto high = shifts(own, next);
    const auto four = [&](size_t j, const std::array<Quad, 4>& x) SGDCAST_LAMBDA {
      const auto term = [&](size_t m) SGDCAST_LAMBDA { return load(entries + 4 * (j + m)) * x[m]; };
      return (term(0) + term(1)) + (term(2) + term(3));
    };
    store(out, (four(0, low) + load(entries + 8 * reach) * next) + four(reach, high));
    low = high;
    own = next;
    entries += 4 * taps;
    out += 4;
  };
  for (size_t k = 4; k + 4 <= masses.size(); k += 4) take(load(&masses[k]));
  take(gathered(4));
  take(gathered(8));
}

}  // namespace

LineBand::LineBand(size_t cells) : product_(cells / 4 * 4 + 4) {
  for (size_t k = 0; k < beyond_.size(); ++k) beyond_[k] = (k < 4 ? cells + k - 4 : cells / 4 * 4 + k - 4) % cells;
}

void LineBand::set(const AxisOperator& first, View drift, const AxisOperator& second, View diffusion) {
  entries_.assign(product_.size() * taps, 0);
  Vector padded(product_.size() + 2 * reach);
  const auto add = [&](const AxisOperator& op, double sign, View coefficient) {
    std::ranges::copy(coefficient.last(reach), padded.begin());
    std::ranges::copy(coefficient.first(reach), std::ranges::copy(coefficient, padded.begin() + reach).out);
    add_term(entries_, op, sign, padded.data());
  };
  add(first, -1, drift);
  add(second, 1, diffusion);
}

View LineBand::times(View masses) {
  multiply(entries_.data(), masses, beyond_.data(), product_.data());
  return View(product_).first(masses.size());
}

}  // namespace sgdcast
