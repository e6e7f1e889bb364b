// A population of directions is carried through the updates, and resampled by how much each was stretched. The rare
// samples that stretch most are drawn more often than their due, and weighted down.
#include "linear/tail.hpp"

#include <numeric>

#include "core/reduce.hpp"
#include "sgdcast/random.hpp"

namespace sgdcast {
namespace {

constexpr double accuracy = 0.02;
constexpr double largest_index = 256;
constexpr double most_work = 8e9;

struct Growth {
  double mean = 0;
  double error = 0;
};

// The modes above it hold all but half a percent of the trace.
double slow_eigenvalue(Vector eigenvalues) {
  std::ranges::sort(eigenvalues);
  size_t slowest = 0;
  for (double left = sum(eigenvalues) / 200; left > eigenvalues[slowest]; ++slowest) left -= eigenvalues[slowest];
  return eigenvalues[slowest];
}

// Any norm gives the same index. This one discounts the slowest modes, which would hide the growth of the others.
class Norm {
 public:
  Norm(const ModeInputs& inputs, double rate, double batch) {
    const double slow = slow_eigenvalue(inputs.eigenvalues);
    for (const double value : inputs.eigenvalues) weights_.push_back(value / (value + slow / 2));
    const double load = dot(weights_, inputs.eigenvalues);
    for (size_t i = 0; i < weights_.size(); ++i) {
      const double pull = rate * inputs.eigenvalues[i];
      changes_.push_back(weights_[i] * pull * ((1 - 1 / batch) * pull - 2) +
                         (inputs.rows.empty() ? pull * (2 * weights_[i] * pull + rate * load) / batch : 0));
    }
    Matrix scaled = inputs.rows;
    for (size_t r = 0; r < scaled.rows; ++r)
      scale(scaled.row(r), rate * of(scaled.row(r)) * std::sqrt(inputs.chances[r] / batch));
    if (!scaled.empty()) noise_ = gram(scaled);
  }

  double of(View e) const { return std::sqrt(form(weights_, e)); }
  /// The mean change of its square in one update.
  double mean_change(View e) const { return form(changes_, e) + (noise_.empty() ? 0 : dot(e, multiply(noise_, e))); }

 private:
  static double form(View diagonal, View e) {
    return interleaved_sum(e.size(), [&](size_t i) { return diagonal[i] * square(e[i]); });
  }

  Vector weights_, changes_;
  Matrix noise_;
};

class Population {
 public:
  Population(const ModeInputs& inputs, const Norm& norm, double rate, size_t batch, double power)
      : inputs_(inputs),
        norm_(norm),
        size_(inputs.eigenvalues.size()),
        step_(rate / batch),
        batch_(batch),
        power_(power),
        white_(size_),
        x_(size_) {
    for (const double value : inputs.eigenvalues) roots_.push_back(std::sqrt(value));
    const Matrix& rows = inputs.rows;
    Vector boosts;  // In logarithms: what a row adds to the mean if it meets its own direction.
    for (size_t r = 0; r < rows.rows; ++r)
      boosts.push_back(std::log(inputs.chances[r]) +
                       power * std::log(std::max(1.0, step_ * dot(rows.row(r), rows.row(r)) - 1)));
    if (rows.empty()) return;
    const double top = std::ranges::max(boosts);
    for (double& boost : boosts) boost = std::exp(boost - top);
    scale(boosts, 1 / sum(boosts));
    for (size_t r = 0; r < rows.rows; ++r)
      proposal_.push_back((1 - rare_share()) * inputs.chances[r] + rare_share() * boosts[r]);
    std::partial_sum(proposal_.begin(), proposal_.end(), std::back_inserter(cumulative_));
    strongest_.resize(rows.rows);
    std::iota(strongest_.begin(), strongest_.end(), 0);
    std::ranges::stable_sort(strongest_, std::greater(), [&](size_t r) { return boosts[r]; });
    strongest_.resize(std::min<size_t>(rows.rows, 3));
  }

  // The square of the length has a known mean, and serves as a control variate.
  Growth growth(size_t walkers, size_t steps, const Observer& observer) {
    constexpr size_t blocks = 12;
    constexpr size_t settling_blocks = 4;
    Matrix now(walkers, size_);
    random_.fill_normal(now.values);
    for (size_t k = 0; k < walkers; ++k) scale(now.row(k), 1 / norm_.of(now.row(k)));
    Matrix next = now;
    Vector owed(walkers, 1);  // What undoes the favour that a walker was shown.
    Vector weights(walkers);
    Vector favours(walkers);
    Vector logs(settling_blocks + blocks);
    const size_t each = steps / logs.size() + 1;
    double covariance = 0;
    double variance = 0;
    for (size_t t = 0; t < each * logs.size(); ++t) {
      if (t % 16 == 0) poll(observer, 0);
      const double slope = variance > 0 ? covariance / variance : 0;
      double gain = 0;
      double spread = 0;
      for (size_t k = 0; k < walkers; ++k) {
        const Move move = update(now.row(k), next.row(k));
        const double length = norm_.of(next.row(k));
        scale(next.row(k), length > 0 ? 1 / length : 0);
        const double stretch = std::min(std::pow(length, power_), 1e200);
        const double luck = owed[k] * (move.weight * (square(length) - 1) - norm_.mean_change(now.row(k)));
        const double own = owed[k] * move.weight * (stretch - 1);
        gain += own - slope * luck;
        covariance += own * luck;
        variance += square(luck);
        weights[k] = owed[k] * move.weight * stretch;
        spread += weights[k] * move.spread;
        favours[k] = promise_of(next.row(k));
      }
      const double after = sum(weights);
      if (after == 0) return {-inf, 0};
      logs[t / each] += std::log1p(std::max(gain / sum(owed), -0.99)) / each;
      across_ = std::max(1.0, 0.9 * across_ + 0.1 * spread / after);
      for (size_t k = 0; k < walkers; ++k) weights[k] *= favours[k];
      std::partial_sum(weights.begin(), weights.end(), weights.begin());
      const double offset = random_.uniform();
      for (size_t k = 0, from = 0; k < walkers; ++k) {
        while (from + 1 < walkers && weights[from] < (k + offset) / walkers * weights.back()) ++from;
        std::ranges::copy(next.row(from), now.row(k).begin());
        owed[k] = 1 / favours[from];
      }
    }
    const View kept = View(logs).last(blocks);
    Growth growth{sum(kept) / blocks};
    for (const double value : kept) growth.error += square(value - growth.mean) / (blocks * (blocks - 1));
    return {growth.mean, std::sqrt(growth.error)};
  }

 private:
  struct Move {
    double weight = 1;
    double spread = 0;  ///< The mean square of the white draws across the walker.
  };

  double rare_share() const { return 0.5 / batch_; }

  // A walker that one of the strongest rows would stretch is worth more than its weight says.
  double promise_of(View e) {
    double promise = 1;
    for (const size_t r : strongest_) {
      std::ranges::copy(e, x_.begin());
      add_scaled(x_, -step_ * dot(inputs_.rows.row(r), e), inputs_.rows.row(r));
      promise += inputs_.chances[r] * std::min(std::pow(norm_.of(x_), power_), 1e50);
    }
    return promise;
  }

  Move update(View e, Span next) {
    std::ranges::copy(e, next.begin());
    Move move;
    for (size_t b = 0; b < batch_; ++b) {
      View x = x_;
      if (inputs_.rows.empty()) {
        draw_gaussian(e, move);
      } else {
        const size_t r =
            std::ranges::lower_bound(cumulative_, random_.uniform() * cumulative_.back()) - cumulative_.begin();
        move.weight *= inputs_.chances[r] / proposal_[r];
        x = inputs_.rows.row(r);
      }
      add_scaled(next, -step_ * dot(x, e), x);
    }
    return move;
  }

  // Some draws are widened along the walker, by one of several factors, and across it by the factor that has paid.
  void draw_gaussian(View e, Move& move) {
    const size_t widths = ceil_size(std::log2(2 + power_));
    random_.fill_normal(white_);
    for (size_t i = 0; i < size_; ++i) x_[i] = roots_[i] * e[i];
    scale(x_, 1 / norm(x_));
    double along = dot(white_, x_);
    add_scaled(white_, -along, x_);
    if (const double pick = random_.uniform() / rare_share(); pick < 1) {
      along *= std::sqrt(std::ldexp(2, static_cast<int>(pick * widths)));
      scale(white_, std::sqrt(across_));
    }
    const double rest = dot(white_, white_);
    const double level = (rest * (1 - 1 / across_) - (size_ - 1) * std::log(across_)) / 2;
    double density = 1 - rare_share();
    for (size_t j = 0; j < widths; ++j) {
      const double variance = 2U << j;
      density += rare_share() / widths * std::exp(level + square(along) * (1 - 1 / variance) / 2) / std::sqrt(variance);
    }
    move.weight /= density;
    move.spread += rest / (batch_ * std::max<size_t>(size_ - 1, 1));
    for (size_t i = 0; i < size_; ++i) x_[i] = roots_[i] * (white_[i] + along * x_[i]);
  }

  const ModeInputs& inputs_;
  const Norm& norm_;
  size_t size_;
  double step_;
  size_t batch_;
  double power_;
  Random random_{0, 0};
  Vector white_, x_, roots_, proposal_, cumulative_;
  std::vector<size_t> strongest_;
  double across_ = 1;
};

}  // namespace

std::optional<double> tail_index(const ModeInputs& inputs, double rate, size_t batch, const Observer& observer) {
  double longest = inputs.rows.empty() ? inf : 0;
  for (size_t r = 0; r < inputs.rows.rows; ++r)
    longest = std::max(longest, dot(inputs.rows.row(r), inputs.rows.row(r)));
  if (rate * longest <= 2) return inf;

  const FlushSubnormals flush;
  const Norm norm(inputs, rate, batch);
  const double slow = slow_eigenvalue(inputs.eigenvalues);
  const double size = inputs.eigenvalues.size();
  double steps = slow == max_abs(inputs.eigenvalues) ? 48 : std::max(160.0, 2 / (rate * slow));
  double walkers = std::clamp(std::floor(5e3 / size), 100.0, 1000.0);
  double work = 0;
  const auto growth = [&](double power) -> std::optional<Growth> {
    work += walkers * steps * (batch * (size + 25) + (inputs.rows.empty() ? 0 : square(size) / 16));
    if (work > most_work) return std::nullopt;
    return Population(inputs, norm, rate, batch, power)
        .growth(static_cast<size_t>(walkers), static_cast<size_t>(steps), observer);
  };
  // Each round brackets the root anew from the last one, with more effort, until both sides are beyond doubt.
  constexpr double least_index = 0.02;
  for (double root = 2, factor = 2;; factor = 1 + 2 * accuracy, (walkers < 4000 ? walkers : steps) *= 3) {
    double low = 0;
    double high = inf;
    while (high > (1 + accuracy / 2) * low && high > least_index) {
      const std::optional<Growth> at = growth(root);
      if (!at || root > largest_index) return std::nullopt;
      (at->mean > 0 ? high : low) = root;
      root = high == inf ? root * factor : low == 0 ? root / factor : std::sqrt(low * high);
      factor = std::min(square(factor), 2.0);
    }
    if (low == 0) return 0;
    const double margin = std::max(accuracy * root, least_index / 2);
    const std::optional<Growth> below = growth(root - margin);
    const std::optional<Growth> above = growth(root + margin);
    if (!below || !above) return std::nullopt;
    if (below->mean < 0 && above->mean > 3 * above->error && above->mean - below->mean > 8 * below->error) return root;
  }
}

}  // namespace sgdcast
