#include "rule/rule.hpp"

#include <fmt/format.h>

#include <array>

namespace sgdcast {
namespace {

constexpr double largest_batch = 1e9;

[[noreturn]] void refuse(const char* key, double value, double t, const char* allowed) {
  throw InputError(key, fmt::format("it gives {:.6g} at t = {:.10g}, but must be {}", value, t, allowed));
}

Update scheduled(const Rule& rule, double t, double rate, double momentum, double batch) {
  if (!(rate >= 0 && rate < inf))
    refuse("rule.learning_rate", rate, t, rate < 0 ? "at least 0; to stay at zero, write max(0, ...)" : "finite");
  if (!std::isfinite(momentum)) refuse("rule.momentum", momentum, t, "finite");
  if (!(batch >= 1 && batch <= largest_batch)) refuse("rule.batch_size", batch, t, "from 1 to 1e9");
  const bool matrix = rule.momentum_kind != Momentum::scalar;
  const Update base{rate, matrix ? 1 : momentum, matrix ? rate : 0, rule.whole_batch ? inf : std::floor(batch), rate};
  return rule.anneals_by_drift() ? base : rule.annealed(base, rule.anneal ? t - rule.anneal->after : t);
}

}  // namespace

bool Rule::has_momentum() const {
  return momentum_kind != Momentum::scalar || !momentum->is_constant() || momentum->at(1) != 0;
}

Update Rule::annealed(Update base, double since) const {
  const bool fresh = since <= 0;
  if (anneal && !fresh) base.rate /= since + anneal->offset;
  const double factor = fresh ? 0 : ramp ? std::max(0.0, (since - 1) / since) : 1;
  base.momentum *= factor;
  base.curvature *= factor;
  return base;
}

Update Rule::at(double t) const {
  return scheduled(*this, t, rate->at(t), momentum->at(t), batch->at(std::max(t, 1.0)));
}

void Rule::fill(double first, std::span<Update> updates) const {
  if (is_constant()) return void(std::ranges::fill(updates, at(1)));
  constexpr size_t chunk = 256;
  std::array<std::array<double, chunk>, 4> columns;
  auto& [times, rates, momenta, batches] = columns;
  for (size_t done = 0; done < updates.size(); done += chunk) {
    const size_t count = std::min(chunk, updates.size() - done);
    for (size_t k = 0; k < count; ++k) times[k] = first + (done + k);
    rate->fill({times.data(), count}, {rates.data(), count});
    momentum->fill({times.data(), count}, {momenta.data(), count});
    batch->fill({times.data(), count}, {batches.data(), count});
    for (size_t k = 0; k < count; ++k) updates[done + k] = scheduled(*this, times[k], rates[k], momenta[k], batches[k]);
  }
}

double Rule::largest_rate(double end) const {
  std::array<Update, 1024> updates;
  double largest = at(1).rate;
  for (double done = 1; done < end && !rate->is_constant(); done += updates.size()) {
    const std::span next(updates.data(), static_cast<size_t>(std::min<double>(updates.size(), end - done)));
    fill(done + 1, next);
    largest = std::max(largest, std::ranges::max(next, {}, &Update::rate).rate);
  }
  return largest;
}

Update Rule::at_time(double time) const {
  // A formula that begins or ends at zero has no rate half an update beyond.
  const double t = rate->at(time + 0.5) >= 0 ? time + 0.5 : std::max(1.0, std::ceil(time));
  // Between the switch and half an update later, t + 1/2 is already past it but the time is not.
  Update update = at(t);
  if (anneal && time < anneal->after) update = {update.base_rate, 0, 0, update.batch, update.base_rate};
  return update;
}

Vector Rule::time_breakpoints(double from, double to) const {
  Vector times;
  for (const SchedulePtr& schedule : {rate, momentum, batch})
    times = merge_times(times, schedule->breakpoints(from + 0.5, to + 0.5));
  for (double& time : times) time -= 0.5;
  const double start = anneal ? anneal->after : 0;
  if (anneal) times = merge_times(times, Vector{start});
  if (ramp) times = merge_times(times, Vector{start + 0.5});
  std::erase_if(times, [&](double time) { return time <= from || time >= to; });
  return times;
}

}  // namespace sgdcast
