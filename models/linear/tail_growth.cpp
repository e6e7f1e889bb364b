// A high moment may be carried by directions that typical ones reach only through a long run of rare batches. A plain
// population never gets there, and gives too low a growth with a small standard error. So the directions are sorted
// into bands by their nearness to the most stretched ones, and every band is kept peopled. The mean flow between the
// bands gives, by its leading eigenvectors, the true mass of each band and the worth of being in it.
#include "linear/tail_growth.hpp"

#include <numeric>

namespace sgdcast {
namespace {

/// The mean of what one update makes of a unit of mass in each band. Late updates count most.
class Flow {
 public:
  explicit Flow(size_t bands) : sums_(bands, bands), visits_(bands), mass_(bands, 1), worth_(bands, 1) {}

  Span visit(size_t band) {
    ++visits_[band];
    return sums_.row(band);
  }

  /// Repeated squaring has no differences, so it resolves masses of any size, and eigenvalues however close.
  void settle() {
    constexpr int squarings = 20;
    Matrix power = sums_;
    for (size_t b = 0; b < visits_.size(); ++b) {
      for (double& entry : power.row(b)) entry = visits_[b] > 0 ? std::max(entry, 0.0) / visits_[b] : 0;
      power(b, b) += least;
    }
    for (int k = 0; k < squarings; ++k) {
      scale(power.values, 1 / max_abs(power.values));
      power = multiply(power, power);
    }
    const Vector ones(visits_.size(), 1);
    mass_ = multiply_transposed(power, ones);
    worth_ = multiply(power, ones);
    scale(mass_, 1 / sum(mass_));
    scale(worth_, 1 / sum(worth_));
    for (double& mass : mass_) mass = std::max(mass, slightest);
    for (double& worth : worth_) worth = std::max(worth, slightest);
    scale(worth_, 1 / dot(mass_, worth_));
  }

  void fade(double memory) {
    scale(sums_.values, memory);
    scale(visits_, memory);
  }

  View mass() const { return mass_; }
  View worth() const { return worth_; }

 private:
  static constexpr double least = 1e-3;  // Leaves the eigenvectors alone, and the powers above zero.
  static constexpr double slightest = 1e-100;

  Matrix sums_;
  Vector visits_, mass_, worth_;
};

/// What the outcomes add to the moment.
SGDCAST_KERNEL void appraise(const Outcomes& outcomes, double power, Span gains) {
  constexpr double most_log = 200;
  for (size_t j = 0; j < gains.size(); ++j) {
    const double log_gain = power / 2 * floored_log(outcomes.squares[j]) + floored_log(outcomes.chances[j]);
    gains[j] = vector_exp(std::min(log_gain, most_log));
  }
}

class Population {
 public:
  Population(const TailMoment& moment, size_t count)
      : moment_(moment),
        moves_(moment.inputs.rows.empty() ? gaussian_moves(moment) : row_moves(moment)),
        directions_(count, moment.inputs.eigenvalues.size()),
        moved_(2 * count, directions_.columns),
        bands_(count, moves_->bands() - 1),
        arrivals_(moves_->bands()),
        flow_(moves_->bands()),
        favours_(moves_->bands(), 1) {
    random_.fill_normal(directions_.values);
    for (size_t k = 0; k < count; ++k) scale(directions_.row(k), 1 / moment.norm.of(directions_.row(k)));
  }

  /// One update. It gives the growth of the total worth, less one.
  double step() {
    Vector counts(arrivals_.size());
    for (const size_t band : bands_) ++counts[band];
    const double slope = variance_ > 0 ? covariance_ / variance_ : 0;
    double gain = 0;
    double total = 0;
    for (auto& band : arrivals_) band.clear();
    for (size_t k = 0; k < bands_.size(); ++k) {
      const size_t band = bands_[k];
      const double mass = flow_.mass()[band] / counts[band];
      const Change change = move(k, mass);
      // The square of the length has a known mean, and serves as a control variate.
      const double luck = mass * flow_.worth()[band] * (change.square - moment_.norm.mean_change(directions_.row(k)));
      gain += mass * change.worth - slope * luck;
      total += mass * flow_.worth()[band];
      covariance_ += mass * change.worth * luck;
      variance_ += square(luck);
    }
    constexpr double forgetting = 3;
    ++steps_;
    const double memory = steps_ / (steps_ + forgetting);
    covariance_ *= memory;
    variance_ *= memory;
    constexpr double news = 1.0 / 16;  // The share of the updates that makes the flow worth settling again.
    if (steps_ > (1 + news) * settled_) {
      flow_.settle();
      settled_ = steps_;
    }
    flow_.fade(memory);
    fill_empty_bands();
    resample();
    return gain / total;
  }

 private:
  struct Change {
    double worth = 0;
    double square = 0;
  };

  struct Arrival {
    size_t row;
    double mass;  ///< With that of the earlier arrivals.
  };

  // All outcomes count towards the flow. One of them is made, by how much its band needs walkers.
  Change move(size_t walker, double mass) {
    const size_t band = bands_[walker];
    const View e = directions_.row(walker);
    moves_->draw(e, band, random_, outcomes_);
    const size_t count = outcomes_.chances.size();
    gains_.resize(count);
    needs_.resize(count);
    appraise(outcomes_, moment_.power, gains_);
    const double drawn = sum(outcomes_.chances);
    Change change{-drawn * flow_.worth()[band], dot(outcomes_.chances, outcomes_.squares) - drawn};
    const Span flow = flow_.visit(band);
    flow[band] += 1 - drawn;
    double need = 0;
    for (size_t j = 0; j < count; ++j) {
      const auto end = static_cast<size_t>(outcomes_.bands[j]);
      flow[end] += gains_[j];
      change.worth += gains_[j] * flow_.worth()[end];
      needs_[j] = need += gains_[j] * favours_[end];
    }
    if (need == 0) return change;
    const size_t taken = std::ranges::lower_bound(needs_, random_.uniform() * need) - needs_.begin();
    const auto end = static_cast<size_t>(outcomes_.bands[taken]);
    moves_->take(e, band, taken, moved_.row(walker));
    const double length = moment_.norm.of(moved_.row(walker));
    if (length == 0) return change;
    scale(moved_.row(walker), 1 / length);
    arrive(end, walker, mass * need / favours_[end]);
    return change;
  }

  void arrive(size_t band, size_t row, double mass) {
    auto& arrivals = arrivals_[band];
    arrivals.push_back({row, (arrivals.empty() ? 0 : arrivals.back().mass) + mass});
  }

  // A band at which none arrived keeps its walkers, or its part of the flow would never be corrected.
  void fill_empty_bands() {
    std::vector<bool> is_empty(arrivals_.size());
    for (size_t band = 0; band < is_empty.size(); ++band) is_empty[band] = arrivals_[band].empty();
    for (size_t k = 0; k < bands_.size(); ++k) {
      if (!is_empty[bands_[k]]) continue;
      std::ranges::copy(directions_.row(k), moved_.row(bands_.size() + k).begin());
      arrive(bands_[k], bands_.size() + k, 1);
    }
  }

  // The bands share some of the walkers equally, and the rest by their part in the growth.
  void resample() {
    constexpr double exploring = 0.4;
    Vector shares(arrivals_.size());
    for (size_t b = 0; b < shares.size(); ++b) {
      const double share = exploring / shares.size() + (1 - exploring) * flow_.mass()[b] * flow_.worth()[b];
      favours_[b] = share / flow_.mass()[b];
      shares[b] = arrivals_[b].empty() ? 0 : share;
    }
    std::partial_sum(shares.begin(), shares.end(), shares.begin());
    for (size_t b = 0, k = 0; b < shares.size(); ++b) {
      const size_t count = static_cast<size_t>(std::round(shares[b] / shares.back() * bands_.size())) - k;
      const auto& arrivals = arrivals_[b];
      const double offset = random_.uniform();
      for (size_t i = 0, from = 0; i < count; ++i, ++k) {
        while (from + 1 < arrivals.size() && arrivals[from].mass < (i + offset) / count * arrivals.back().mass) ++from;
        std::ranges::copy(moved_.row(arrivals[from].row), directions_.row(k).begin());
        bands_[k] = b;
      }
    }
  }

  TailMoment moment_;
  std::unique_ptr<Moves> moves_;
  Random random_{0, 0};
  Matrix directions_;
  Matrix moved_;  ///< Each walker after its update, and then each before it.
  std::vector<size_t> bands_;
  std::vector<std::vector<Arrival>> arrivals_;
  Flow flow_;
  Vector favours_;
  Outcomes outcomes_;
  Vector gains_, needs_;
  double covariance_ = 0;
  double variance_ = 0;
  double steps_ = 0;
  double settled_ = 0;
};

}  // namespace

Growth moment_growth(const TailMoment& moment, size_t walkers, size_t steps, const Observer& observer) {
  constexpr size_t blocks = 12;
  constexpr size_t settling_blocks = 4;
  Population population(moment, walkers);
  Vector gains(settling_blocks + blocks);
  const size_t each = steps / gains.size() + 1;
  for (size_t t = 0; t < each * gains.size(); ++t) {
    if (t % 16 == 0) poll(observer, 0);
    gains[t / each] += population.step() / each;
  }
  const Span kept = Span(gains).last(blocks);
  const double mean = sum(kept) / blocks;
  double variance = 0;
  for (const double value : kept) variance += square(value - mean) / (blocks * (blocks - 1));
  std::ranges::sort(kept);
  return {mean, std::sqrt(variance), std::midpoint(kept[blocks / 2 - 1], kept[blocks / 2])};
}

}  // namespace sgdcast
