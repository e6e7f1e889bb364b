#include "filter/bank.hpp"
#include "filter/exact.hpp"

namespace sgdcast::filter {
namespace {

// a_ij becomes keep_i keep_j a_ij - g_i p_j - p_i g_j.
SGDCAST_KERNEL void reshape(Matrix& a, View keep, View g, View p) {
  for (size_t i = 0; i < a.rows; ++i) {
    double* __restrict row = a.row(i).data();
    const double own = keep[i];
    const double left = g[i];
    const double right = p[i];
    for (size_t j = 0; j < a.columns; ++j) row[j] = own * keep[j] * row[j] - (left * p[j] + right * g[j]);
  }
}

// v' = keep v + (1 - keep) h - g (u.v + noise) + drift. The mean and the covariance about it are kept apart, so that
// neither is lost in the rounding of the other.
class RecordedMoments final : public Recursion {
 public:
  RecordedMoments(const Model& model, const Context& context)
      : model_(model),
        rule_(Adaptation::of(context.rule)),
        mean_(model.miss(context.start.at)),
        input_(model.span()),
        gain_(model.span()),
        keep_(model.span(), 1),
        ones_(model.taps, 1) {
    if (model.is_random()) covariance_ = Matrix(model.span(), model.span());
    if (rule_.gain == Gain::recursive) inverse_ = diagonal_matrix(Vector(model.taps, 1 / rule_.regularization));
  }

  double update(double rate) override {
    const Vector& samples = model_.input.recording->samples;
    std::shift_right(input_.begin(), input_.end(), 1);
    input_[0] = samples[time_ % samples.size()];
    const double error = dot(mean_, input_) + (model_.desired ? model_.desired->samples[time_ % samples.size()] : 0);
    ++time_;
    set_gain(rate);
    if (rule_.leak > 0) {
      std::fill_n(keep_.begin(), model_.taps, 1 - rate * rule_.leak);
      for (size_t i = 0; i < model_.taps; ++i) mean_[i] += rate * rule_.leak * (model_.system[i] - mean_[i]);
    }
    add_scaled(mean_, rule_.gain == Gain::sign_error ? (error < 0 ? 1 : error > 0 ? -1 : 0) : -error, gain_);
    if (covariance_.empty()) return square(error);

    Vector pulled = multiply(covariance_, input_);
    const double spread = dot(pulled, input_);
    for (size_t i = 0; i < pulled.size(); ++i)
      pulled[i] = keep_[i] * pulled[i] - (spread + model_.noise_variance()) / 2 * gain_[i];
    reshape(covariance_, keep_, gain_, pulled);
    for (size_t i = 0; i < model_.taps; ++i) covariance_(i, i) += model_.drift_variance;
    return square(error) + spread;
  }

  double deviation() const override {
    double total = dot(mean_, mean_);
    for (size_t i = 0; i < covariance_.rows; ++i) total += covariance_(i, i);
    return total;
  }

  Vector mean_miss() const override { return mean_; }

 private:
  void set_gain(double rate) {
    const View u = View(input_).first(model_.taps);
    const Span gain = Span(gain_).first(model_.taps);
    if (rule_.gain == Gain::recursive) {
      Vector pulled = multiply(inverse_, u);
      std::ranges::copy(pulled, gain.begin());
      scale(gain, 1 / (rule_.forgetting + dot(pulled, u)));
      scale(pulled, 0.5);
      reshape(inverse_, ones_, gain, pulled);
      return scale(inverse_.values, 1 / rule_.forgetting);
    }
    std::ranges::copy(u, gain.begin());
    const double energy = rule_.gain == Gain::normalised ? dot(u, u) : 0;
    scale(gain, energy > 0 ? rate / (rule_.regularization + energy) : rate);
  }

  const Model& model_;
  Adaptation rule_;
  Vector mean_, input_, gain_, keep_, ones_;
  Matrix covariance_, inverse_;
  size_t time_ = 0;
};

// The logarithm of the spectral radius of the updates' product over one loop. Each lane carries one of its columns.
double loop_growth(const Model& bare, const Adaptation& rule, double rate, int threads, const Observer& observer) {
  const size_t taps = bare.taps;
  const size_t lanes = std::min(Bank::lanes_for(bare, rule), (taps + 3) / 4 * 4);
  const size_t length = bare.input.recording->samples.size();
  Vector logs(taps);
  Matrix product(taps, taps);
  const auto carry = [&](size_t tile, const Checkpoint& goes_on) {
    const size_t first = tile * lanes;
    const size_t count = std::min(lanes, taps - first);
    Bank bank(bare, rule, lanes, {}, Random(0, 0), true);
    for (size_t k = 0; k < count; ++k) bank.miss[(first + k) * lanes + k] = 1;
    std::ranges::fill(bank.factors, rate);
    const Vector own = bank.growth(length, goes_on);
    if (own.empty()) return;
    std::copy_n(own.begin(), count, &logs[first]);
    for (size_t i = 0; i < taps; ++i) std::copy_n(&bank.miss[i * lanes], count, &product(i, first));
  };
  const Observer still = [&](double) { return goes_on(observer, 0); };
  if (!parallel_for((taps + lanes - 1) / lanes, threads, still, carry)) throw Interrupted();
  const double top = std::ranges::max(logs);
  if (std::isinf(top)) return top;
  for (size_t k = 0; k < product.values.size(); ++k) product.values[k] *= std::exp(logs[k % taps] - top);
  return top + std::log(std::abs(
                   std::ranges::max(eigenvalues(product), {}, [](std::complex<double> z) { return std::abs(z); })));
}

}  // namespace

double recorded_work(const Model& model, const Adaptation& rule) {
  return 100 + 5.0 * model.span() + (model.is_random() ? square(model.span()) : 0) +
         (rule.gain == Gain::recursive ? square(model.taps) : 0);
}

Course recorded_course(const Model& model, const Context& context) {
  RecordedMoments moments(model, context);
  return follow(model, moments, context, recorded_work(model, Adaptation::of(context.rule)));
}

double loop_limit(const Model& model, const Adaptation& rule, double from, int threads, const Observer& observer) {
  constexpr double factor = 1.05;
  constexpr double rounding = 1e-9;  // A direction that the input never reaches has the radius one.
  const Model bare{model.taps, model.input, Vector(model.taps)};
  const auto grows = [&](double rate) { return loop_growth(bare, rule, rate, threads, observer) > rounding; };
  double low = from;
  while (!grows(factor * low)) low *= factor;
  double high = factor * low;
  while (high > (1 + 2e-4) * low) (grows((low + high) / 2) ? high : low) = (low + high) / 2;
  return low;
}

}  // namespace sgdcast::filter
