#include "control/sweep.hpp"

#include <utility>

#include "core/schedule.hpp"

namespace sgdcast {
namespace {

constexpr size_t largest_record = 20'000'000;
constexpr size_t longest_mesh = 2'000'000;
constexpr double shortest_stride = 8;

}  // namespace

Sweep::Sweep(ControlledSystem& system, const Knots& knots, double end, View stops, double fineness, double floor,
             const Observer& observer)
    : system_(system),
      observer_(observer),
      times_(knots.times),
      stops_(stops.begin(), stops.end()),
      width_(knots.values.size() / knots.times.size()),
      is_discrete_(system.is_discrete()),
      floor_(floor),
      start_(system.initial_state()),
      controls_(width_),
      by_controls_(width_),
      rate_(start_.size()),
      sum_(rate_),
      costate_(rate_),
      seed_(rate_) {
  costates_ = Matrix(stops_.size(), std::min(start_.size(), widest_record));
  if (fineness > 0 && choose_mesh(knots, end, fineness)) return;
  if (!is_discrete_) throw SolverError("the window needs over two million steps; shorten it, or lower `highest`");
  mesh_ = loads_ = Vector();
  steps_ = static_cast<size_t>(end);
  evaluations_ = end;
}

// The weights of a stride sum polynomials up to the third degree exactly, and tend to the classical ones as it grows.
SGDCAST_INLINE Sweep::Step Sweep::step_at(size_t step) const {
  const double from = time(step);
  const double h = time(step + 1) - from;
  if (!is_discrete_) return {4, from, {0, h / 2, h / 2, h}, {h / 6, h / 3, h / 3, h / 6}};
  if (h == 1) return {1, from + 1, {}, {1}};
  const double sixth = h / (h - 1) / 6;
  return {4,
          from + 1,
          {0, (h - 1) / 2, (h - 1) / 2, h - 1},
          {(h + 1) * sixth, 2 * (h + 1) * sixth, 2 * (h - 5) * sixth, (h + 1) * sixth}};
}

// The fastest rate comes from a power iteration that is carried along the path. It is taken under the largest controls
// of the knot interval, so that the search has room to move. Steps are shorter while the state itself changes fast.
bool Sweep::choose_mesh(const Knots& knots, double end, double fineness) {
  Vector x = start_;
  Vector probe(x.size());
  for (size_t i = 0; i < probe.size(); ++i) probe[i] = std::cos(1.0 + 2.4 * i);
  Vector record(4 * x.size());
  Vector other(width_);
  double fastest = 0;
  mesh_ = {0};
  loads_.resize(times_.size());
  for (const Piece piece : pieces(0, end, merge_times(times_, stops_))) {
    for (size_t count = 0; mesh_.back() < piece.to; ++count) {
      const double now = mesh_.back();
      if (count % (is_discrete_ && count > 16 ? 64 : 4) == 0 && all_finite(x)) {
        controls_at(knots, piece.from, other);
        controls_at(knots, piece.to, controls_);
        for (size_t c = 0; c < width_; ++c) controls_[c] = std::max(controls_[c], other[c]);
        for (int pass = 0; pass < (now == 0 ? 8 : 2); ++pass) {
          scale(probe, 1 / norm(probe));
          system_.pull_back(now, x, controls_, probe, rate_, by_controls_);
          // A sudden leap means that the state has left its domain, where derivatives are noise.
          if (!(norm(rate_) > 1e-100 && norm(rate_) < (now == 0 ? 1e100 : std::max(1e4 * fastest, longest_mesh / end))))
            break;
          fastest = std::max(norm(rate_), is_discrete_ ? 2 / end : 0);
          probe = rate_;
        }
      }
      const double opening = std::min(1.0, 0.3 + 0.1 * mesh_.size());
      const double steps_left = std::ceil((piece.to - now) * fastest / (fineness * opening));
      if (mesh_.size() + (is_discrete_ ? 0 : steps_left) > longest_mesh || (is_discrete_ && evaluations_ > end / 2))
        return false;
      double next = steps_left > 1 ? now + (piece.to - now) / steps_left : piece.to;
      if (is_discrete_) next = next - now < shortest_stride ? now + 1 : std::round(next);
      mesh_.push_back(next);
      const size_t stages = step_at(steps_).stages;
      evaluations_ += stages;
      double& load = loads_[place((piece.from + piece.to) / 2).knot];
      if (stages > 1) load = std::max(load, (next - now) * fastest / opening);
      step_forward(steps_++, knots.values, x, record.data());
    }
  }
  first_value_ = std::log(floored_objective(x));
  return true;
}

double Sweep::floored_objective(View x) {
  return all_finite(x) ? or_inf(std::max(system_.objective(x, costate_), 0.0) + floor_ + 1e-300) : inf;
}

Sweep::Place Sweep::place(double time) {
  while (cursor_ + 2 < times_.size() && time > times_[cursor_ + 1]) ++cursor_;
  while (cursor_ > 0 && time < times_[cursor_]) --cursor_;
  return {cursor_, times_.size() == 1
                       ? 0
                       : std::clamp((time - times_[cursor_]) / (times_[cursor_ + 1] - times_[cursor_]), 0.0, 1.0)};
}

void Sweep::set_controls(View values, Place place) {
  for (size_t c = 0, k = place.knot * width_; c < width_; ++c, ++k) {
    controls_[c] = place.share == 0 ? values[k] : (1 - place.share) * values[k] + place.share * values[k + width_];
  }
}

// Records the state at each stage.
void Sweep::step_forward(size_t step, View values, Span x, double* record) {
  const size_t n = x.size();
  const Step rule = step_at(step);
  work_ += rule.stages * system_.cost();
  if (work_ > 2e7) {
    work_ = 0;
    poll(observer_, 0);
  }
  std::ranges::copy(x, record);
  for (size_t s = 0; s < rule.stages; ++s) {
    const double t = rule.begin + rule.offsets[s];
    if (s != 2) set_controls(values, place(t));
    system_.rhs(t, {record + s * n, n}, controls_, rate_);
    if (s + 1 < rule.stages) {
      for (size_t i = 0; i < n; ++i) record[(s + 1) * n + i] = record[i] + rule.offsets[s + 1] * rate_[i];
    }
    // The stages are summed before they meet the state, which is far larger near a fixed point.
    for (size_t i = 0; i < n; ++i) sum_[i] = (s == 0 ? 0 : sum_[i]) + rule.weights[s] * rate_[i];
  }
  for (size_t i = 0; i < n; ++i) x[i] += sum_[i];
}

void Sweep::step_backward(size_t step, View values, const double* record, Span gradient) {
  const size_t n = costate_.size();
  const Step rule = step_at(step);
  for (size_t s = rule.stages; s-- > 0;) {
    const double t = rule.begin + rule.offsets[s];
    const Place at = place(t);
    set_controls(values, at);
    for (size_t i = 0; i < n && rule.stages > 1; ++i)
      seed_[i] = rule.weights[s] * costate_[i] + (s == 3 ? 0 : rule.offsets[s + 1] * rate_[i]);
    system_.pull_back(t, {record + s * n, n}, controls_, rule.stages == 1 ? costate_ : seed_, rate_, by_controls_);
    for (size_t i = 0; i < n; ++i) sum_[i] = (s + 1 == rule.stages ? 0 : sum_[i]) + rate_[i];
    for (size_t c = 0, k = at.knot * width_; c < width_; ++c, ++k) {
      gradient[k] += (1 - at.share) * by_controls_[c];
      if (at.share > 0) gradient[k + width_] += at.share * by_controls_[c];
    }
  }
  for (size_t i = 0; i < n; ++i) costate_[i] += sum_[i];
}

double Sweep::evaluate(View values, Span gradient) {
  const size_t n = start_.size();
  const size_t stages = mesh_.empty() ? 1 : 4;
  const size_t each = stages * n;
  const size_t segment = gradient.empty() ? 1
                         : steps_ * each <= largest_record
                             ? steps_
                             : std::max(largest_record / 2 / each, ceil_size(std::sqrt(steps_ / (1.0 * stages))));
  records_.resize(std::max(records_.size(), segment * each));
  Vector checkpoints;
  Vector x = start_;
  for (size_t step = 0, slot = 0; step < steps_; ++step, slot = slot + 1 == segment ? 0 : slot + 1) {
    if (slot == 0 && !gradient.empty()) append(checkpoints, x);
    step_forward(step, values, x, &records_[slot * each]);
    if (!std::isfinite(x[0])) return inf;
  }
  const double objective = floored_objective(x);
  if (objective == inf || gradient.empty()) return std::log(objective);

  scale(costate_, 1 / objective);
  std::ranges::fill(gradient, 0);
  hamiltonian_ = 0;
  size_t stop = stops_.size();
  const auto note_costate = [&](double t) {
    for (; stop > 0 && stops_[stop - 1] >= t - 1e-12 * t; --stop)
      std::copy_n(costate_.begin(), costates_.columns, costates_.row(stop - 1).begin());
  };
  Vector later = x;
  for (size_t part = checkpoints.size() / n; part-- > 0;) {
    const size_t first = part * segment;
    const size_t last = std::min(first + segment, steps_);
    if (last < steps_) {
      std::copy_n(&checkpoints[part * n], n, x.begin());
      for (size_t step = first; step < last; ++step) step_forward(step, values, x, &records_[(step - first) * each]);
    }
    for (size_t step = last; step-- > first;) {
      const double* record = &records_[(step - first) * each];
      note_costate(time(step + 1));
      double change = 0;
      for (size_t i = 0; i < n; ++i) change += costate_[i] * (std::exchange(later[i], record[i]) - record[i]);
      hamiltonian_ += std::abs(change) / time(steps_);
      step_backward(step, values, record, gradient);
    }
  }
  note_costate(0);
  return all_finite(gradient) ? std::log(objective) : inf;
}

}  // namespace sgdcast
