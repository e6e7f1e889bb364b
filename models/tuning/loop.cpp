#include "tuning/loop.hpp"

#include <numbers>
#include <numeric>
#include <utility>

namespace sgdcast::tuning {
namespace {

// They lie in plain arrays of floats, and go by reference, since each instruction set passes them differently.
using Lanes [[gnu::vector_size(4 * width), gnu::aligned(4), gnu::may_alias]] = float;
using WholeLanes [[gnu::vector_size(4 * width)]] = std::int32_t;
using Floats = std::vector<float>;

constexpr size_t block = 4;
constexpr double first_beta = 0.9;
constexpr double second_beta = 0.999;

Lanes* lanes_of(Floats& values) { return reinterpret_cast<Lanes*>(values.data()); }

// To 3e-7 of its value, for arguments that are held within 60 of zero.
[[gnu::always_inline]] inline void exponentiate(Lanes& x) {
  const Lanes bound = Lanes{} + 60.0F;
  x = x > bound ? bound : x;
  const Lanes number = x > -bound ? x : -bound;  // A run that has diverged keeps its NaN, which has no exponent.
  x = x < -bound ? -bound : x;
  const WholeLanes exponent = __builtin_convertvector(number * std::numbers::log2e_v<float> + 127.5F, WholeLanes);
  const Lanes r = x - __builtin_convertvector(exponent - 127, Lanes) * std::numbers::ln2_v<float>;
  const Lanes r2 = r * r;
  const Lanes series =
      (1 + r) + r2 * ((1 / 2.0F + r * (1 / 6.0F)) + r2 * ((1 / 24.0F + r * (1 / 120.0F)) + r2 * (1 / 720.0F)));
  x = series * reinterpret_cast<Lanes>(exponent << 23);
}

[[gnu::always_inline]] inline void find_outputs(const PackedRows& rows, size_t row, const Lanes* weights, Lanes* z) {
  const float* x = &rows.inputs[row * rows.stride];
  for (size_t k = 0; k < rows.outputs; ++k, weights += rows.stride) {
    Lanes a{};
    Lanes b{};
    Lanes c{};
    Lanes d{};
    for (size_t j = 0; j < rows.stride; j += block) {
      a += x[j] * weights[j];
      b += x[j + 1] * weights[j + 1];
      c += x[j + 2] * weights[j + 2];
      d += x[j + 3] * weights[j + 3];
    }
    z[k] = (a + b) + (c + d);
  }
}

// From outputs to what they predict: numbers or chances.
[[gnu::always_inline]] inline void predict(Loss loss, size_t outputs, Lanes* z) {
  if (loss == Loss::logistic) {
    for (size_t k = 0; k < outputs; ++k) {
      z[k] = -z[k];
      exponentiate(z[k]);
      z[k] = 1 / (1 + z[k]);
    }
  } else if (loss == Loss::softmax) {
    Lanes top = z[0];
    for (size_t k = 1; k < outputs; ++k) top = z[k] > top ? z[k] : top;
    Lanes total{};
    for (size_t k = 0; k < outputs; ++k) {
      z[k] -= top;
      exponentiate(z[k]);
      total += z[k];
    }
    total = 1 / total;
    for (size_t k = 0; k < outputs; ++k) z[k] *= total;
  }
}

// The arrays are (output, feature, lane).
struct State {
  State(const Loop& loop, const PackedRows& rows, const ByRate& given)
      : weights(rows.outputs * rows.stride * width),
        gradient(weights.size()),
        first(weights.size()),
        second(weights.size()),
        errors(std::min({loop.batch, rows.count, most_rows}) * rows.outputs * width),
        rates(given.begin(), given.end()),
        total(loop.is_averaged ? weights.size() : 0) {}

  static constexpr size_t most_rows = 64;  ///< Of a batch at a time, so that they stay in the cache.
  Floats weights, gradient, first, second, errors, rates;
  Vector total;  ///< Of the weights that are averaged, but for the latest, whose sum is in `second`.
  double first_power = 1;
  double second_power = 1;
};

[[gnu::always_inline]] inline void find_gradient(const Loop& loop, const PackedRows& rows,
                                                 std::span<const std::uint32_t> batch, State& state) {
  Lanes* errors = lanes_of(state.errors);
  const float share = (loop.loss == Loss::squared ? 2.0F : 1.0F) / batch.size();
  for (size_t done = 0; done < batch.size(); done += State::most_rows) {
    const auto part = batch.subspan(done, std::min(State::most_rows, batch.size() - done));
    for (size_t r = 0; r < part.size(); ++r)
      find_outputs(rows, part[r], lanes_of(state.weights), errors + r * rows.outputs);
    for (size_t r = 0; r < part.size(); ++r) {
      Lanes* z = errors + r * rows.outputs;
      predict(loop.loss, rows.outputs, z);
      for (size_t k = 0; k < rows.outputs; ++k) z[k] = (z[k] - rows.targets[part[r] * rows.outputs + k]) * share;
    }
    Lanes* g = lanes_of(state.gradient);
    for (size_t k = 0; k < rows.outputs; ++k) {
      for (size_t j = 0; j < rows.stride; j += block, g += block) {
        Lanes a = done > 0 ? g[0] : Lanes{};
        Lanes b = done > 0 ? g[1] : Lanes{};
        Lanes c = done > 0 ? g[2] : Lanes{};
        Lanes d = done > 0 ? g[3] : Lanes{};
        for (size_t r = 0; r < part.size(); ++r) {
          const float* x = &rows.inputs[part[r] * rows.stride + j];
          const Lanes error = errors[r * rows.outputs + k];
          a += x[0] * error;
          b += x[1] * error;
          c += x[2] * error;
          d += x[3] * error;
        }
        g[0] = a;
        g[1] = b;
        g[2] = c;
        g[3] = d;
      }
    }
  }
}

[[gnu::always_inline]] inline void step_adam(const Loop& loop, const Lanes& rate, State& state) {
  state.first_power *= first_beta;
  state.second_power *= second_beta;
  const double root = std::sqrt(1 - state.second_power);
  const Lanes size = rate * static_cast<float>(root / (1 - state.first_power));
  const auto floor = static_cast<float>(loop.has_late_epsilon ? adam_epsilon : adam_epsilon * root);
  const auto penalty = static_cast<float>(loop.step == Step::adam ? loop.weight_decay : 0);
  const Lanes kept = 1 - rate * static_cast<float>(loop.step == Step::adamw ? loop.weight_decay : 0);
  Lanes* w = lanes_of(state.weights);
  Lanes* m = lanes_of(state.first);
  Lanes* v = lanes_of(state.second);
  for (size_t i = 0; i < state.weights.size() / width; ++i) {
    const Lanes g = lanes_of(state.gradient)[i] + penalty * w[i];
    m[i] += static_cast<float>(1 - first_beta) * (g - m[i]);
    v[i] += static_cast<float>(1 - second_beta) * (g * g - v[i]);
    Lanes deviation = v[i];
    for (size_t lane = 0; lane < width; ++lane) deviation[lane] = std::sqrt(deviation[lane]);
    w[i] = kept * w[i] - size * m[i] / (deviation + floor);
  }
}

[[gnu::always_inline]] inline void step_averaged(const Loop& loop, const PackedRows& rows, size_t t, State& state) {
  constexpr size_t summed_at_once = 256;  // More would lose digits.
  const Lanes rate = *lanes_of(state.rates);
  Lanes kept = 1 - rate * static_cast<float>(loop.weight_decay);
  kept = kept > 0 ? kept : Lanes{};
  Lanes* w = lanes_of(state.weights);
  const Lanes* g = lanes_of(state.gradient);
  const size_t size = rows.outputs * rows.stride;
  for (size_t first = 0; first < size; first += rows.stride) {
    const size_t last = first + rows.features;
    for (size_t i = first; i < last; ++i) w[i] = kept * w[i] - rate * g[i];
    w[last] -= rate * g[last];
  }
  if (t < loop.updates / 2) return;
  Lanes* latest = lanes_of(state.second);
  for (size_t i = 0; i < size; ++i) latest[i] += w[i];
  if (t % summed_at_once != 0) return;
  for (size_t i = 0; i < state.total.size(); ++i) state.total[i] += std::exchange(state.second[i], 0);
}

// Updates `from` to `to`, which lie within the epoch that `order` continues.
SGDCAST_KERNEL void run_updates(const Loop& loop, const PackedRows& rows, std::span<const std::uint32_t> order,
                                size_t from, size_t to, State& state) {
  constexpr size_t rows_ahead = 8;
  constexpr size_t cache_line = 16;
  const auto momentum = static_cast<float>(loop.momentum);
  const auto decay = static_cast<float>(loop.weight_decay);
  for (size_t t = from; t < to; ++t) {
    const auto batch = order.first(std::min(loop.batch, order.size()));
    order = order.subspan(batch.size());
    for (size_t r = rows_ahead; r < std::min({rows_ahead + batch.size(), State::most_rows, order.size()}); ++r) {
      for (size_t j = 0; j < std::min(rows.stride, State::most_rows); j += cache_line)
        __builtin_prefetch(&rows.inputs[order[r] * rows.stride + j]);
    }
    find_gradient(loop, rows, batch, state);
    if (loop.is_averaged) {
      step_averaged(loop, rows, t, state);
      continue;
    }
    const Lanes rate = *lanes_of(state.rates) * static_cast<float>(loop.share_of_rate(t));
    if (loop.is_adaptive()) {
      step_adam(loop, rate, state);
      continue;
    }
    const Lanes before = loop.step == Step::velocity ? rate : Lanes{} + 1;
    const Lanes after = loop.step == Step::velocity ? Lanes{} + 1 : rate;
    Lanes* w = lanes_of(state.weights);
    Lanes* m = lanes_of(state.first);
    const Lanes* g = lanes_of(state.gradient);
    for (size_t i = 0; i < rows.outputs * rows.stride; ++i) {
      m[i] = momentum * m[i] + before * (g[i] + decay * w[i]);
      w[i] -= after * m[i];
    }
  }
}

struct Score {
  ByRate loss{};
  double accuracy = 0;  ///< Of the first lane.
};

SGDCAST_KERNEL Score score(const Loop& loop, const PackedRows& rows, Floats weights) {
  constexpr size_t factors = 8;  // So many chances can be multiplied before a logarithm is due.
  Floats outputs(rows.outputs * width);
  Lanes* z = lanes_of(outputs);
  Score result;
  ByRate product{};
  product.fill(1);
  for (size_t r = 0; r < rows.count; ++r) {
    find_outputs(rows, r, lanes_of(weights), z);
    const float* y = &rows.targets[r * rows.outputs];
    if (!loop.has_classes()) {
      for (size_t lane = 0; lane < width; ++lane) result.loss[lane] += square(static_cast<double>(z[0][lane]) - y[0]);
      continue;
    }
    size_t truth = 0;
    size_t guess = 0;
    for (size_t k = 1; k < rows.outputs; ++k) {
      truth = y[k] > 0 ? k : truth;
      guess = z[k][0] > z[guess][0] ? k : guess;
    }
    result.accuracy += (rows.outputs == 1 ? (z[0][0] > 0) == (y[0] > 0) : guess == truth) ? 1 : 0;
    if (rows.outputs == 1 && y[0] == 0) z[0] = -z[0];
    predict(loop.loss, rows.outputs, z);
    Lanes total = Lanes{} + (rows.outputs == 1 ? 1.0F : 0.0F);
    for (size_t k = 0; k < rows.outputs && rows.outputs > 1; ++k) total += z[k];
    const Lanes chance = z[truth] / total;
    for (size_t lane = 0; lane < width; ++lane) product[lane] *= chance[lane];
    if (r % factors != 0 && r + 1 < rows.count) continue;
    for (size_t lane = 0; lane < width; ++lane) result.loss[lane] -= std::log(std::exchange(product[lane], 1));
  }
  scale(result.loss, 1.0 / rows.count);
  result.accuracy /= rows.count;
  return result;
}

// The weights that the loop would hand over after so many updates.
Floats delivered(const Loop& loop, const State& state, size_t done) {
  Floats weights = state.weights;
  if (!loop.is_averaged || done <= loop.updates / 2) return weights;
  const size_t count = done - loop.updates / 2;
  for (size_t i = 0; i < weights.size(); ++i)
    weights[i] = static_cast<float>((state.total[i] + state.second[i]) / count);
  return weights;
}

void shuffle(std::span<std::uint32_t> order, Random& random, Span uniforms) {
  random.fill_uniform(uniforms);
  for (std::uint32_t i = 1; i < order.size(); ++i)
    std::swap(order[i], order[std::min(i, static_cast<std::uint32_t>(uniforms[i] * (i + 1)))]);
}

}  // namespace

PackedRows::PackedRows(const Dataset& data)
    : count(data.inputs.rows),
      features(data.inputs.columns),
      stride((features / block + 1) * block),
      outputs(data.targets.columns),
      inputs(count * stride),
      targets(data.targets.values.begin(), data.targets.values.end()) {
  for (size_t r = 0; r < count; ++r) *std::ranges::copy(data.inputs.row(r), &inputs[r * stride]).out = 1;
}

Outcome train(const Loop& loop, const PackedRows& training, const PackedRows& test, const ByRate& rates,
              std::uint64_t seed, View marks, const Observer& observer) {
  const FlushSubnormals flush;
  State state(loop, training, rates);
  Random random(seed, 0);
  std::vector<std::uint32_t> order(training.count);
  std::iota(order.begin(), order.end(), 0);
  Vector uniforms(order.size());
  const size_t epoch = (training.count + loop.batch - 1) / loop.batch;
  Outcome outcome;
  for (size_t t = 0;;) {
    for (; !marks.empty() && marks[0] <= t; marks = marks.subspan(1)) {
      outcome.training_curve.push_back(score(loop, training, delivered(loop, state, t)).loss[0]);
      outcome.test_curve.push_back(score(loop, test, delivered(loop, state, t)).loss[0]);
    }
    if (t == loop.updates) break;
    poll(observer, static_cast<double>(t) / loop.updates);
    if (t % epoch == 0) shuffle(order, random, uniforms);
    const size_t stop =
        std::min({loop.updates, (t / epoch + 1) * epoch, marks.empty() ? loop.updates : static_cast<size_t>(marks[0])});
    run_updates(loop, training, std::span(order).subspan(t % epoch * loop.batch), t, stop, state);
    t = stop;
  }
  const Score last = score(loop, test, delivered(loop, state, loop.updates));
  outcome.test_loss = last.loss;
  outcome.test_accuracy = last.accuracy;
  return outcome;
}

double untrained_loss(const Loop& loop, const PackedRows& rows) {
  return score(loop, rows, Floats(rows.outputs * rows.stride * width)).loss[0];
}

double training_work(const Loop& loop, const PackedRows& training) {
  return 4.0 * loop.updates * (std::min(loop.batch, training.count) + 2) * training.outputs * (training.stride + 8);
}

}  // namespace sgdcast::tuning
