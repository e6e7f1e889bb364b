#include "filter/input.hpp"

#include "core/simd.hpp"
#include "linear/matrix.hpp"

namespace sgdcast::filter {
namespace {

// With a = (1, -ar) and psi the response to one draw, sum_j a_j r(k - j) = sum_j b_j psi(j - k) for every k >= 0.
Vector process_autocorrelation(const Input& input, size_t count) {
  const Vector& ar = input.ar;
  const size_t order = ar.size();
  Vector b{1};
  append(b, input.ma);
  Vector psi = b;
  for (size_t j = 0; j < psi.size(); ++j) {
    for (size_t k = 1; k <= std::min(j, order); ++k) psi[j] += ar[k - 1] * psi[j - k];
  }
  Vector r(std::max({count, order + 1, b.size()}));
  for (size_t k = 0; k < b.size(); ++k) r[k] = dot(View(b).subspan(k), View(psi).first(b.size() - k));
  Matrix equations = identity(order + 1);
  for (size_t k = 0; k <= order; ++k) {
    for (size_t j = 1; j <= order; ++j) equations(k, k > j ? k - j : j - k) -= ar[j - 1];
  }
  const std::optional<Vector> first = solve(equations, View(r).first(order + 1));
  if (!first || !((*first)[0] > 0)) throw InputError("model.ar", "its poles are too near the unit circle");
  std::ranges::copy(*first, r.begin());
  for (size_t k = order + 1; k < r.size(); ++k) {
    for (size_t j = 1; j <= order; ++j) r[k] += ar[j - 1] * r[k - j];
  }
  r.resize(count);
  scale(r, square(input.law.deviation));
  return r;
}

SGDCAST_KERNEL void feed_back(double* x, size_t values, size_t lanes, View ar) {
  for (size_t n = 0; n < values; n += 4) {
    Quad value = load(x + n);
    for (size_t k = ar.size(); k > 0; --k) value += ar[k - 1] * load(x + n - k * lanes);
    store(x + n, value);
  }
}

// Levinson's recursion: whether the Toeplitz matrix of this row is positive definite.
bool is_definite(View row) {
  Vector forward;
  Vector backward;
  double rest = row[0];
  for (size_t k = 1; k < row.size() && rest > 0; ++k) {
    const double reflection = (row[k] - dot(backward, row.subspan(1, k - 1))) / rest;
    const Vector before = forward;
    add_scaled(forward, -reflection, backward);
    add_scaled(backward, -reflection, before);
    forward.push_back(reflection);
    backward.insert(backward.begin(), reflection);
    rest *= 1 - square(reflection);
  }
  return rest > 0;
}

// From above, by as many bisections as are quick.
double largest_eigenvalue(View r) {
  constexpr double quick_work = 2e9;
  double low = r[0];
  double high = 2 * sum_abs(r) - r[0];
  Vector row(r.begin(), r.end());
  scale(row, -1);
  for (double work = square(r.size()); work < quick_work && high - low > 1e-13 * high; work += square(r.size())) {
    const double middle = (low + high) / 2;
    row[0] = middle - r[0];
    (is_definite(row) ? high : low) = middle;
  }
  return high;
}

// The bound of Laurent and Massart (2000) on a Gaussian quadratic form, at the probability exp(-14).
double gaussian_peak(View r) {
  constexpr double exponent = 14;
  const size_t taps = r.size();
  double squares = 0;
  for (size_t k = 0; k < taps; ++k) squares += (k == 0 ? 1.0 : 2.0) * (taps - k) * square(r[k]);
  return taps * r[0] + 2 * std::sqrt(exponent * squares) + 2 * exponent * largest_eigenvalue(r);
}

Energy observed_energy(const Input& input, size_t taps) {
  constexpr size_t lanes = 4;
  constexpr size_t process_samples = 10'000'000;
  const size_t history = std::max(taps, input.ar.size());
  const size_t block = std::max<size_t>(history, 1024);
  const size_t skipped = input.recording ? block : ceil_size(input.memory()) + history;
  const size_t end = skipped + (input.recording ? input.recording->samples.size() : process_samples / lanes);
  Source source(input, lanes, -static_cast<std::ptrdiff_t>(skipped), true);
  Random random(0, 0);
  Vector rows((history + block) * lanes);
  Vector sums(block * lanes);
  Energy energy;
  for (size_t first = 0; first < end; first += block) {
    std::copy(rows.end() - history * lanes, rows.end(), rows.begin());
    source.fill(rows, history, random);
    sliding_sums(&rows[history * lanes], lanes, block, taps, 0, sums.data());
    for (size_t k = (std::max(first, skipped) - first) * lanes; k < std::min(block, end - first) * lanes; ++k) {
      const size_t sample = first + k / lanes - skipped;
      if (sums[k] > energy.peak) energy = {sums[k], 0, static_cast<double>(sample)};
    }
  }
  return energy;
}

}  // namespace

double Input::memory() const {
  constexpr double foldings = 20;
  return ar.size() + ma.size() + (pole > 0 ? std::ceil(-foldings / std::log(pole)) : 0);
}

Vector Input::autocorrelation(size_t count) const {
  if (!recording) return process_autocorrelation(*this, count);
  constexpr size_t block = 2048;  // It stays in the cache for all lags.
  const View x = recording->samples;
  Vector r(count);
  for (size_t first = 0; first < x.size(); first += block) {
    for (size_t k = 0; k < count && first + k < x.size(); ++k) {
      const size_t length = std::min(block, x.size() - first - k);
      r[k] += dot(x.subspan(first, length), x.subspan(first + k, length));
    }
  }
  scale(r, 1.0 / x.size());
  return r;
}

double toeplitz_form(View r, View x) {
  double total = 0;
  for (size_t k = 0; k < x.size(); ++k) total += (k == 0 ? 1 : 2) * r[k] * dot(x.subspan(k), x.first(x.size() - k));
  return total;
}

double largest_pole(View ar) {
  if (ar.empty()) return 0;
  Matrix companion(ar.size(), ar.size());
  std::ranges::copy(ar, companion.values.begin());
  for (size_t k = 1; k < ar.size(); ++k) companion(k, k - 1) = 1;
  double largest = 0;
  for (const std::complex<double> pole : eigenvalues(companion)) largest = std::max(largest, std::abs(pole));
  return largest;
}

Source::Source(const Input& input, size_t lanes, std::ptrdiff_t first, bool wraps)
    : input_(input), lanes_(lanes), next_(first), wraps_(wraps), draws_(input.ma.size() * lanes) {}

void Source::fill(Span rows, size_t row, Random& random) {
  const Span fresh = rows.subspan(row * lanes_);
  if (input_.recording) {
    const Vector& samples = input_.recording->samples;
    const std::ptrdiff_t length = std::ssize(samples);
    std::ptrdiff_t at = (next_ % length + length) % length;
    for (size_t k = 0; k < fresh.size(); k += lanes_, ++next_, at = at + 1 == length ? 0 : at + 1)
      std::fill_n(&fresh[k], lanes_, next_ < 0 && !wraps_ ? 0 : samples[at]);
    return;
  }
  input_.law.fill(random, fresh);
  if (const size_t kept = draws_.size(); kept > 0) {
    append(draws_, fresh);
    for (size_t k = 1; k <= input_.ma.size(); ++k)
      add_scaled(fresh, input_.ma[k - 1], View(draws_).subspan(kept - k * lanes_, fresh.size()));
    draws_.erase(draws_.begin(), draws_.end() - kept);
  }
  if (!input_.ar.empty()) feed_back(fresh.data(), fresh.size(), lanes_, input_.ar);
}

// In blocks as long as the window, each sum is the tail of the block before and the head of its own.
SGDCAST_KERNEL void sliding_sums(const double* x, size_t lanes, size_t count, size_t length, size_t lag, double* sums) {
  const double* lagged = x - lag * lanes;
  const std::ptrdiff_t back = length * lanes;
  const std::ptrdiff_t step = lanes;
  const std::ptrdiff_t end = count * lanes;
  for (std::ptrdiff_t first = 0; first < end; first += back) {
    for (std::ptrdiff_t lane = first; lane < first + step; lane += 4) {
      Quad tail{};
      for (std::ptrdiff_t n = lane + back - step; n > lane; n -= step) {
        if (n < end) store(sums + n, tail);
        tail += load(x + n - back) * load(lagged + n - back);
      }
      store(sums + lane, tail);
      Quad head{};
      for (std::ptrdiff_t n = lane; n < std::min(end, first + back); n += step) {
        head += load(x + n) * load(lagged + n);
        add_to(sums + n, head);
      }
    }
  }
}

Energy tap_energy(const Input& input, size_t taps) {
  const Law& law = input.law;
  Energy energy;
  if (!input.recording && law.kind == Law::Kind::normal) {
    energy.peak = gaussian_peak(input.autocorrelation(taps));
  } else if (input.is_white() && law.kind != Law::Kind::exponential) {
    energy.peak = taps * (law.is_discrete() ? square(max_abs(law.choices.nodes)) : 3 * square(law.deviation));
  } else {
    energy = observed_energy(input, taps);
  }
  energy.mean = taps * input.autocorrelation(1)[0];
  return energy;
}

}  // namespace sgdcast::filter
