#include "filter/steady_runs.hpp"

#include <deque>

#include "filter/bank.hpp"

namespace sgdcast::filter {
namespace {

constexpr size_t runs = 32;
constexpr double precision = 0.02;

Measured measured(View values) {
  const double mean = sum(values) / runs;
  double squares = 0;
  for (const double value : values) squares += square(value - mean);
  return {mean, std::sqrt(squares / (runs * (runs - 1)))};
}

// Runs that never leave the system tell nothing.
std::optional<Measured> if_settled(Measured before, Measured now) {
  const bool is_still = std::abs(now.mean - before.mean) < precision * now.mean + std::hypot(before.error, now.error);
  return is_still && now.error < precision * now.mean ? std::optional(now) : std::nullopt;
}

}  // namespace

SteadyRuns steady_runs(const Model& model, const Adaptation& rule, double rate, double work, const Observer& observer) {
  const size_t lanes = Bank::lanes_for(model, rule);
  const Vector rates(std::max<size_t>(64, model.span()), rate);
  const double longest = work / (runs * Bank::work(model, rule)) / 2 - model.input.memory();
  std::deque<Bank> banks;
  for (size_t k = 0; longest > 0 && k < runs / lanes; ++k)
    banks.emplace_back(model, rule, lanes, View(model.system).first(model.taps), Random(0, k));
  SteadyRuns found;
  std::array<Measured, 2> before;
  for (size_t looks = 16; looks * rates.size() <= longest && !(found.excess && found.deviation); looks *= 2) {
    Vector excess(runs);
    Vector deviation(runs);
    for (size_t k = 0; k < banks.size(); ++k) {
      for (size_t look = 0; look < looks; ++look) {
        poll(observer, 0);
        banks[k].run(rates, Span(excess).subspan(k * lanes, lanes));
        add_scaled(Span(deviation).subspan(k * lanes, lanes), 1.0 / looks, banks[k].deviations());
      }
    }
    scale(excess, 1.0 / (looks * rates.size()));
    const std::array now{measured(excess), measured(deviation)};
    if (!std::isfinite(now[0].mean)) return {};
    found = {if_settled(before[0], now[0]), if_settled(before[1], now[1])};
    before = now;
  }
  return found;
}

}  // namespace sgdcast::filter
