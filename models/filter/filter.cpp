#include "filter/filter.hpp"

namespace sgdcast::filter {
namespace {

// The mean of value(s) over each window. Times outside the windows are passed over.
Vector window_means(const Context& context, const std::function<double(size_t)>& value) {
  Windows windows(context.times, context.window, 1);
  Vector means;
  double t = 0;
  for (const double time : context.times) {
    for (t = std::max(t, time + 1 - context.window); t < time; ++t) windows.add(t, Vector{value(t)});
    means.push_back(windows.mean(t, Vector{value(t)})[0]);
    poll(context.observer, 1);
  }
  return means;
}

Vector recorded_power(const Model& model, const Context& context) {
  const Vector& x = model.input.recording->samples;
  if (model.desired)
    return window_means(context, [&](size_t t) { return square(model.desired->samples[t % x.size()]); });
  const Vector reversed(model.system.rbegin(), model.system.rend());
  return window_means(context, [&](size_t t) {
    double echo = 0;
    double energy = 0;
    for (size_t lag = 0; lag < model.span() && lag <= t;) {  // One piece for each loop that the delay line reaches.
      const size_t end = (t - lag) % x.size() + 1;
      const size_t count = std::min(end, model.span() - lag);
      const View piece = View(x).subspan(end - count, count);
      echo += dot(piece, View(reversed).subspan(model.span() - lag - count, count));
      if (model.drift_variance > 0 && lag < model.taps)
        energy += square(norm(piece.last(std::min(count, model.taps - lag))));
      lag += count;
    }
    return square(echo) + model.noise_variance() + t * model.drift_variance * energy;
  });
}

}  // namespace

Vector Model::miss(View weights) const {
  Vector v = system;
  add_scaled(Span(v).first(weights.size()), -1, weights);
  return v;
}

View Rates::after(double t, size_t most) {
  constexpr size_t block = 1024;
  if (!(t >= first_ && t < first_ + rates_.size())) {
    first_ = t;
    std::vector<Update> updates(static_cast<size_t>(std::clamp<double>(end_ - t, 0, block)));
    rule_.fill(t + 1, updates);
    rates_.assign(updates.size() + (updates.size() < block ? 1 : 0), 0);
    std::ranges::transform(updates, rates_.begin(), &Update::rate);
  }
  const View rest = View(rates_).subspan(static_cast<size_t>(t - first_));
  return rest.first(std::min(most, rest.size()));
}

double Windows::next_cut(double t) const {
  const auto time = std::ranges::upper_bound(times_, t + window_ - 1);
  return time == times_.end() ? inf : *time + 1 - window_;
}

void Windows::add(double from, View sums) {
  if (newer_.empty() || from >= cut_) {
    newer_.push_back({from, Vector(sums.size())});
    cut_ = next_cut(from);
  }
  add_scaled(newer_.back().sums, 1, sums);
  add_scaled(newer_total_, 1, sums);
}

Vector Windows::mean(double t, View last) {
  const double first = std::max(0.0, t + 1 - window_);
  if (!newer_.empty() && newer_.front().from < first) {
    older_.assign(newer_.rbegin(), newer_.rend());
    for (size_t k = 1; k < older_.size(); ++k) add_scaled(older_[k].sums, 1, older_[k - 1].sums);
    newer_.clear();
    std::ranges::fill(newer_total_, 0);
  }
  while (!older_.empty() && older_.back().from < first) older_.pop_back();
  Vector means = newer_total_;
  if (!older_.empty()) add_scaled(means, 1, older_.back().sums);
  add_scaled(means, 1, last);
  scale(means, 1 / (t + 1 - first));
  return means;
}

Observables observables(const Model& model, bool has_weights) {
  Observables all{{{"mse", "mean squared error"}}};
  if (!model.desired) {
    all.quantities = {{"excess_mse", "excess mean squared error"},
                      {"mse", "mean squared error", {}, 1},
                      {"misalignment", "misalignment", {}, 2}};
  }
  size_t count = all.quantities.size();
  if (has_weights && model.taps <= max_stored_components) {
    all.quantities.push_back({"mean", "mean weights", {"component"}, count, model.taps});
    all.indices = {{"component", "tap", model.taps}};
    count += model.taps;
  }
  all.measurement = {count, [](const Snapshot& snapshot, Span values) {
                       std::ranges::copy(snapshot.state.first(values.size()), values.begin());
                     }};
  return all;
}

Vector observed(const Model& model, double excess, double deviation, View weights) {
  Vector row{excess};
  if (!model.desired) append(row, Vector{excess + model.noise_variance(), deviation / dot(model.system, model.system)});
  if (model.taps <= max_stored_components) append(row, weights);
  std::ranges::transform(row, row.begin(), or_inf);
  return row;
}

Vector desired_power(const Model& model, const Context& context) {
  if (model.input.recording) return recorded_power(model, context);
  const Vector r = model.input.autocorrelation(model.span());
  const double power = model.noise_variance() + toeplitz_form(r, model.system);
  Vector powers;
  for (const double t : context.times)
    powers.push_back(power +
                     (t + std::max(0.0, t + 1 - context.window)) / 2 * model.drift_variance * model.taps * r[0]);
  return powers;
}

Course follow(const Model& model, Recursion& recursion, const Context& context, double work) {
  constexpr double work_between_polls = 1e6;
  const FlushSubnormals flush;
  const size_t stride = ceil_size(work_between_polls / work);
  Rates rates(context.rule, context.end);
  Windows windows(context.times, context.window, 1);
  Course course;
  for (size_t t = 0; course.rows.size() < context.times.size(); ++t) {
    if (t % stride == 0) poll(context.observer, t / (context.end + 1));
    const bool is_asked = t == context.times[course.rows.size()];
    const double deviation = is_asked ? recursion.deviation() : 0;
    const Vector weights = is_asked ? model.miss(recursion.mean_miss()) : Vector();
    const std::array excess{or_inf(recursion.update(rates.after(t)[0]))};
    if (is_asked)
      course.rows.push_back(observed(model, windows.mean(t, excess)[0], deviation, View(weights).first(model.taps)));
    windows.add(t, excess);
  }
  return course;
}

}  // namespace sgdcast::filter
