#include "filter/bank.hpp"

#include "core/simd.hpp"

namespace sgdcast::filter {
namespace {

constexpr size_t lookahead = 4;  // Rows of input past the block.

// A stretch of updates. The arrays over time begin at its first.
struct Stretch {
  double* miss;
  const double* input;
  const double* noise;
  const double* links;  ///< u(t).u(t-1)
  const double* norms;  ///< What NLMS multiplies by; null for another rule.
  const double* factors;
  size_t lanes, taps, span;
  bool by_sign, squares_error;
};

struct Pair {
  Quad first, second;
};

SGDCAST_INLINE Quad step_of(const Stretch& s, Quad error, double rate, size_t at, size_t lane) {
  if (s.by_sign) error = error > 0 ? Quad{} + 1 : error < 0 ? Quad{} - 1 : error;
  const Quad gain = rate * load(s.factors + lane);
  return error * (s.norms != nullptr ? gain * load(s.norms + at) : gain);
}

// Takes the steps of the two updates whose newest samples are x[0] and the next, and gives v.u for the two after them.
SGDCAST_INLINE Pair sweep(const Stretch& s, double* v, const double* x, Pair steps) {
  const std::ptrdiff_t row = s.lanes;
  Quad third = load(x + 3 * row);
  Quad second = load(x + 2 * row);
  Quad first = load(x + row);
  Pair even{};
  Pair odd{};
  const auto tap = [&](Pair& sums, bool adapts) __attribute__((always_inline)) {
    const Quad now = load(x);
    Quad value = load(v);
    if (adapts) store(v, value -= steps.first * now + steps.second * first);
    sums.first += value * second;
    sums.second += value * third;
    third = second;
    second = first;
    first = now;
    x -= row;
    v += row;
  };
  size_t i = 0;
  for (; i + 4 <= s.taps; i += 4) {
    tap(even, true);
    tap(odd, true);
    tap(even, true);
    tap(odd, true);
  }
  for (; i < s.taps; ++i) tap(even, true);
  for (; i < s.span; ++i) tap(odd, false);
  return {even.first + odd.first, even.second + odd.second};
}

// Two updates for each pass over the taps: the second error follows from the first step and u(t).u(t-1).
SGDCAST_FUSED_KERNEL void run_pairs(const Stretch stretch, View rates, double* sums) {
  const Stretch& s = stretch;
  std::array<Pair, Bank::max_lanes / 4> ahead{};
  for (size_t lane = 0; lane < s.lanes; lane += 4)
    ahead[lane / 4] = sweep(s, s.miss + lane, s.input + lane - 2 * s.lanes, Pair{Quad{}, Quad{}});
  for (size_t t = 0; t < rates.size(); t += 2) {
    std::array<Pair, Bank::max_lanes / 4> steps;
    for (size_t lane = 0; lane < s.lanes; lane += 4) {
      size_t at = t * s.lanes + lane;
      Quad miss = ahead[lane / 4].first;
      Quad error = miss + load(s.noise + at);
      Quad squares = s.squares_error ? error * error : miss * miss;
      Pair& step = steps[lane / 4] = {step_of(s, error, rates[t], at, lane), Quad{}};
      if (t + 1 < rates.size()) {
        at += s.lanes;
        miss = ahead[lane / 4].second - step.first * load(s.links + at);
        error = miss + load(s.noise + at);
        squares += s.squares_error ? error * error : miss * miss;
        step.second = step_of(s, error, rates[t + 1], at, lane);
      }
      add_to(sums + lane, squares);
    }
    for (size_t lane = 0; lane < s.lanes; lane += 4)
      ahead[lane / 4] = sweep(s, s.miss + lane, s.input + t * s.lanes + lane, steps[lane / 4]);
  }
}

SGDCAST_INLINE Quad along_input(const double* v, const double* u, size_t count, size_t lanes) {
  Quad total{};
  for (size_t n = 0; n < count * lanes; n += lanes) total += load(v + n) * load(u - n);
  return total;
}

SGDCAST_KERNEL void meet(const Stretch& s, double* errors, double* sums) {
  for (size_t lane = 0; lane < s.lanes; lane += 4) {
    const Quad miss = along_input(s.miss + lane, s.input + lane, s.span, s.lanes);
    const Quad error = miss + load(s.noise + lane);
    store(errors + lane, error);
    add_to(sums + lane, s.squares_error ? error * error : miss * miss);
  }
}

SGDCAST_KERNEL void step_with_leak(const Stretch& s, const double* errors, const double* system, double rate,
                                   double leak) {
  for (size_t lane = 0; lane < s.lanes; lane += 4) {
    const Quad step = step_of(s, load(errors + lane), rate, lane, lane);
    const Quad lost = rate * leak * load(s.factors + lane);
    for (size_t n = 0; n < s.taps * s.lanes; n += s.lanes) {
      const Quad v = load(s.miss + lane + n);
      store(s.miss + lane + n, v + lost * (load(system + lane + n) - v) - step * load(s.input + lane - n));
    }
  }
}

// Four lanes. `inverse` holds the lower triangle of P, which so stays symmetric.
SGDCAST_KERNEL void step_recursively(const Stretch& s, const double* errors, double forgetting, double* inverse,
                                     double* gain) {
  const double* p = inverse;
  for (size_t i = 0; i < 4 * s.taps; i += 4, p += 4) {
    const Quad own = load(s.input - i);
    Quad total{};
    for (size_t j = 0; j < i; j += 4, p += 4) {
      total += load(p) * load(s.input - j);
      add_to(gain + j, load(p) * own);
    }
    store(gain + i, total + load(p) * own);
  }
  const Quad share = 1 / (forgetting + along_input(gain, s.input, s.taps, 4));
  const double growth = 1 / forgetting;
  for (size_t i = 0; i < 4 * s.taps; i += 4) {
    const Quad own = load(gain + i) * share;
    add_to(s.miss + i, -own * load(errors));
    for (size_t j = 0; j <= i; j += 4, inverse += 4) store(inverse, (load(inverse) - own * load(gain + j)) * growth);
  }
}

SGDCAST_KERNEL void invert_energies(Span energies, View regularization) {
  for (size_t n = 0; n < energies.size(); n += regularization.size()) {
    for (size_t lane = 0; lane < regularization.size(); lane += 4) {
      const Quad energy = load(&energies[n + lane]);
      store(&energies[n + lane], energy > 0 ? 1 / (load(&regularization[lane]) + energy) : Quad{});
    }
  }
}

AlignedVector in_lanes(View values, size_t lanes) {
  AlignedVector all;
  for (const double value : values) all.insert(all.end(), lanes, value);
  return all;
}

bool goes_in_pairs(const Model& model, const Adaptation& rule) {
  return rule.gain != Gain::recursive && rule.leak == 0 && model.drift_variance == 0;
}

}  // namespace

// Short filters need many lanes to hide the wait for each error, and long ones few to stay in the cache.
size_t Bank::lanes_for(const Model& model, const Adaptation& rule) {
  return rule.gain == Gain::recursive || model.span() > 128 ? 4 : model.span() > 48 ? 8 : max_lanes;
}

double Bank::work(const Model& model, const Adaptation& rule) {
  return 15 + model.input.ar.size() + model.input.ma.size() + (goes_in_pairs(model, rule) ? 1.0 : 3.0) * model.span() +
         (model.drift_variance > 0 ? 10.0 * model.taps : 0) + (rule.gain == Gain::recursive ? square(model.taps) : 0);
}

Bank::Bank(const Model& model, const Adaptation& rule, size_t lanes, View weights, const Random& random, bool wraps)
    : miss(in_lanes(model.miss(weights), lanes)),
      factors(lanes, 1),
      regularization(lanes, rule.regularization),
      model_(model),
      rule_(rule),
      lanes_(lanes),
      history_(std::max(model.span() + 1, model.input.ar.size())),
      block_(std::max<size_t>(64, 2 * model.span())),
      used_(block_),
      random_(random),
      source_(model.input, lanes, -static_cast<std::ptrdiff_t>(history_), wraps),
      input_((history_ + block_ + lookahead) * lanes),
      noise_(block_ * lanes),
      links_(goes_in_pairs(model, rule) ? noise_.size() : 0),
      norms_(rule.gain == Gain::normalised ? noise_.size() : 0),
      system_(in_lanes(View(model.system).first(model.taps), lanes)),
      scratch_(system_.size()) {
  if (model.input.recording) {
    source_.fill(input_, block_, random_);
  } else {
    for (double made = 0; made < model.input.memory() + history_ + lookahead; made += block_) shift();
  }
  if (rule.gain != Gain::recursive) return;
  for (size_t i = 0; i < model.taps; ++i) {
    inverse_.insert(inverse_.end(), i * lanes, 0);
    inverse_.insert(inverse_.end(), lanes, 1 / rule.regularization);
  }
}

void Bank::shift() {
  std::copy(input_.begin() + block_ * lanes_, input_.end(), input_.begin());
  source_.fill(input_, history_ + lookahead, random_);
}

void Bank::refill() {
  shift();
  if (model_.desired) {
    const Vector& samples = model_.desired->samples;
    for (size_t n = 0; n < noise_.size(); n += lanes_)
      std::fill_n(&noise_[n], lanes_, samples[played_++ % samples.size()]);
  } else if (model_.noise.deviation > 0) {
    model_.noise.fill(random_, noise_);
  }
  const double* x = &input_[history_ * lanes_];
  if (!links_.empty()) sliding_sums(x, lanes_, block_, model_.taps, 1, links_.data());
  if (!norms_.empty()) sliding_sums(x, lanes_, block_, model_.taps, 0, norms_.data());
  invert_energies(norms_, regularization);
  used_ = 0;
}

auto Bank::stretch() {
  if (used_ == block_) refill();
  const auto now = [&](const AlignedVector& rows) { return rows.empty() ? nullptr : &rows[used_ * lanes_]; };
  return Stretch{miss.data(),
                 now(input_) + history_ * lanes_,
                 now(noise_),
                 now(links_),
                 now(norms_),
                 factors.data(),
                 lanes_,
                 model_.taps,
                 model_.span(),
                 rule_.gain == Gain::sign_error,
                 model_.desired != nullptr};
}

void Bank::run(View rates, Span sums) {
  const FlushSubnormals flush;
  while (!rates.empty()) {
    const Stretch next = stretch();
    const size_t count = links_.empty() ? 1 : std::min(rates.size(), block_ - used_);
    if (!links_.empty()) {
      run_pairs(next, rates.first(count), sums.data());
    } else {
      std::array<double, max_lanes> errors{};
      meet(next, errors.data(), sums.data());
      rule_.gain == Gain::recursive
          ? step_recursively(next, errors.data(), rule_.forgetting, inverse_.data(), scratch_.data())
          : step_with_leak(next, errors.data(), system_.data(), rates[0], rule_.leak);
    }
    if (model_.drift_variance > 0) {
      random_.fill_normal(scratch_);
      for (AlignedVector* moved : {&miss, &system_})
        add_scaled(Span(*moved).first(scratch_.size()), std::sqrt(model_.drift_variance), scratch_);
    }
    used_ += count;
    rates = rates.subspan(count);
  }
}

Vector Bank::growth(size_t updates, const std::function<bool(double)>& goes_on) {
  constexpr size_t stride = 32;
  const Vector ones(stride, 1);
  Vector sums(lanes_);
  Vector logs(lanes_);
  for (size_t t = 0; t < updates; t += stride) {
    if (t % (256 * stride) == 0 && !goes_on(0)) return {};
    run(View(ones).first(std::min(stride, updates - t)), sums);
    Vector shrink = deviations();
    for (size_t lane = 0; lane < lanes_; ++lane) {
      logs[lane] = or_inf(logs[lane] + std::log(shrink[lane]) / 2);
      shrink[lane] = shrink[lane] > 0 ? 1 / std::sqrt(shrink[lane]) : 0;
    }
    for (size_t n = 0; n < miss.size(); n += lanes_) {
      for (size_t lane = 0; lane < lanes_; ++lane) miss[n + lane] *= shrink[lane];
    }
  }
  return logs;
}

Vector Bank::next_squares() {
  std::array<double, max_lanes> errors{};
  Vector squares(lanes_);
  meet(stretch(), errors.data(), squares.data());
  return squares;
}

Vector Bank::weights() const {
  Vector all(system_.begin(), system_.end());
  add_scaled(all, -1, View(miss).first(all.size()));
  return all;
}

Vector Bank::deviations() const {
  Vector squares(lanes_);
  for (size_t n = 0; n < miss.size(); n += lanes_) {
    for (size_t lane = 0; lane < lanes_; ++lane) squares[lane] += square(miss[n + lane]);
  }
  return squares;
}

}  // namespace sgdcast::filter
