#include "tuning/search.hpp"

#include <fmt/format.h>

#include <charconv>

#include "core/parallel.hpp"

namespace sgdcast::tuning {
namespace {

constexpr double relative_tolerance = 0.005;
constexpr double nats_tolerance = 0.002;
constexpr double diverged_above = 1e3;  // Times the untrained loss.
constexpr size_t shuffles_at_once = 4;
constexpr size_t most_shuffles = 16;
// A small table has rare shuffles that end far worse than the rest, and can afford to meet them.
constexpr double confirming_work = 1e8;
constexpr double most_confirming = 400;

// Rates are rungs of one ladder, two to each doubling.
double rate_at(int rung) { return rounded(std::exp2(rung / 2.0), 2); }

int rung_near(double rate) { return static_cast<int>(std::lround(2 * std::log2(rate))); }

double mean_of(View losses) { return sum(losses) / losses.size(); }

double deviation_of(View losses) {
  const double mean = mean_of(losses);
  double squares = 0;
  for (const double loss : losses) squares += square(loss - mean);
  return mean == inf ? inf : std::sqrt(squares / std::max<double>(1, losses.size() - 1.0));
}

double merit_of(View losses) { return mean_of(losses) + deviation_of(losses); }

// A squared error below it is a perfect fit, or the rounding of single precision.
double negligible_error(const PackedRows& rows) {
  constexpr double of_variance = 1e-7;
  constexpr double of_square = 1e-13;
  const Vector targets(rows.targets.begin(), rows.targets.end());
  return of_variance * square(deviation_of(targets)) + of_square * square(mean_of(targets));
}

Vector marks_of(const Loop& loop, size_t rows) {
  constexpr double most = 20;
  constexpr double fewest_epochs = 5;
  const double epoch = std::ceil(static_cast<double>(rows) / loop.batch);
  const double unit = loop.updates >= fewest_epochs * epoch ? epoch : 1;
  const size_t stride = ceil_size(loop.updates / unit / most) * static_cast<size_t>(unit);
  Vector marks;
  for (size_t t = 0; t < loop.updates; t += stride) marks.push_back(t);
  marks.push_back(loop.updates);
  return marks;
}

class Search {
 public:
  Search(const Loop& loop, const PackedRows& training, const PackedRows& test, int threads, const Observer& observer)
      : loop_(loop),
        training_(training),
        test_(test),
        threads_(threads),
        observer_(observer),
        untrained_(untrained_loss(loop, test)),
        least_tolerance_(loop.has_classes() ? nats_tolerance : negligible_error(test)),
        ceiling_(diverged_above * std::max(untrained_, untrained_loss(loop, training))) {}

  Choice choose(int top) {
    constexpr size_t fewest_updates = 50;
    Loop brief = loop_;
    brief.updates = std::max(loop_.updates / 8, std::min(loop_.updates, fewest_updates));
    const int coarse = good_rungs(stage(brief, top, 4, false)).second;
    const Samples middle = stage(loop_, coarse + 4, 2, false);
    Samples diverged = middle;
    std::erase_if(diverged, [](const auto& each) { return mean_of(each.second) < inf; });
    const Samples fine = stage(loop_, good_rungs(middle).first + 3, 1, true, diverged);
    Choice choice{.marks = marks_of(loop_, training_.count)};
    for (const Samples& samples : {middle, fine}) {
      for (const auto& [rung, losses] : samples) note(choice, rate_at(rung), losses);
    }
    for (double next = rate_at(good_rungs(fine).first); next != choice.rate; next = confirm(choice)) choice.rate = next;
    return choice;
  }

 private:
  using Samples = std::map<int, Vector>;

  // Then one row that a rare shuffle gets wrong outweighs all the others, and a few shuffles say nothing of that.
  bool nearly_separates(double loss) const {
    constexpr double few_nats = 20;
    return loop_.has_classes() && loss * test_.count < few_nats && loss < untrained_ / 4;
  }

  // There a higher rate gains by confidence alone, which counts only if it is worth more than one doubtful row.
  double tolerance(double loss) const {
    if (nearly_separates(loss)) return std::clamp(std::log(2) / test_.count, nats_tolerance, 5 * nats_tolerance);
    return std::max(relative_tolerance * loss, least_tolerance_);
  }

  bool is_precise(View losses, size_t most = most_shuffles) const {
    const double mean = mean_of(losses);
    if (losses.size() < most_shuffles && nearly_separates(mean)) return false;
    return losses.size() >= most || !(deviation_of(losses) > tolerance(mean) * std::sqrt(losses.size()));
  }

  static void note(Choice& choice, double rate, View losses) {
    double& listed = choice.losses[rate];
    if (listed < inf) listed = mean_of(losses);
  }

  static double least_merit(const Samples& samples) {
    double least = inf;
    for (const auto& [rung, losses] : samples) {
      if (merit_of(losses) == inf) break;
      least = std::min(least, merit_of(losses));
    }
    return least;
  }

  // The lowest and the highest within the tolerance of the best. None counts above one that diverged.
  std::pair<int, int> good_rungs(const Samples& samples) const {
    const double least = least_merit(samples);
    std::vector<int> good;
    for (const auto& [rung, losses] : samples) {
      if (merit_of(losses) <= least + tolerance(least)) good.push_back(rung);
      if (merit_of(losses) == inf) break;
    }
    return {good.front(), good.back()};
  }

  std::vector<Outcome> run(const Loop& loop, const ByRate& rates, size_t count, View marks = {}) {
    constexpr double usual_rounds = 5;
    constexpr size_t most_rounds = 300;
    if (++rounds_ > most_rounds) throw SolverError("no learning rate trains on these data; standardise them");
    std::vector<Outcome> outcomes(count);
    const Observer observer = [&](double) { return goes_on(observer_, rounds_ / (rounds_ + usual_rounds / 2)); };
    const bool finished = parallel_for(count, threads_, observer, [&](size_t k, const Checkpoint& checkpoint) {
      outcomes[k] = train(loop, training_, test_, rates, seed_ + k, marks, checkpoint);
      std::ranges::replace_if(outcomes[k].test_loss, [&](double loss) { return !(loss <= ceiling_); }, inf);
    });
    if (!finished) throw Interrupted();
    seed_ += count;
    return outcomes;
  }

  void measure(const Loop& loop, int top, int stride, bool repeats, Samples& samples) {
    const auto rung_of = [&](size_t lane) { return top - stride * static_cast<int>(lane); };
    ByRate rates{};
    for (size_t lane = 0; lane < width; ++lane) rates[lane] = rate_at(rung_of(lane));
    for (size_t done = 0; done < most_shuffles; done += shuffles_at_once) {
      for (const Outcome& outcome : run(loop, rates, repeats ? shuffles_at_once : 1)) {
        for (size_t lane = 0; lane < width; ++lane) samples[rung_of(lane)].push_back(outcome.test_loss[lane]);
      }
      if (!repeats || least_merit(samples) == inf || is_precise(samples[good_rungs(samples).first])) return;
    }
  }

  // As the rate falls, the loss nears that of no training, so the way down has an end.
  Samples stage(const Loop& loop, int top, int stride, bool repeats, Samples samples = {}) {
    constexpr int most_moves = 12;
    for (int move = 0; move < most_moves; ++move) {
      measure(loop, top, stride, repeats, samples);
      const int chosen = good_rungs(samples).first;
      const double merit = merit_of(samples[chosen]);
      if (chosen == samples.begin()->first && (merit == inf || std::abs(merit - untrained_) > tolerance(merit))) {
        top = chosen - stride;
      } else if (chosen == samples.rbegin()->first) {
        top = chosen + stride * static_cast<int>(width);
      } else {
        break;
      }
    }
    if (least_merit(samples) == inf)
      throw SolverError("training overflows at every learning rate; standardise the data");
    return samples;
  }

  // A few shuffles can flatter a rate whose loss is a lottery. So new ones have the last word, among the rate and some
  // lower ones. Returns the rate if it stands, and else one of those.
  double confirm(Choice& choice) {
    ByRate rates{1, 2, 4, 1 / std::numbers::sqrt2, 1 / 2.0, 1 / 4.0, 1 / 8.0, 1 / 16.0};
    scale(rates, choice.rate);
    rates[3] = rounded(rates[3], 2);
    const auto most = static_cast<size_t>(
        std::clamp<double>(confirming_work / training_work(loop_, training_), most_shuffles, most_confirming));
    std::array<Vector, width> losses;
    choice.runs.clear();
    while (choice.runs.empty() || (mean_of(losses[0]) < inf && !is_precise(losses[0], most))) {
      const size_t count = std::clamp(most / 8, shuffles_at_once, most_shuffles);
      for (Outcome& outcome : run(loop_, rates, count, choice.marks)) {
        for (size_t lane = 0; lane < width; ++lane) losses[lane].push_back(outcome.test_loss[lane]);
        choice.runs.push_back(std::move(outcome));
      }
    }
    Samples below;
    for (size_t lane = 0; lane < width; ++lane) {
      note(choice, rates[lane], losses[lane]);
      if (rates[lane] <= choice.rate) below[rung_near(rates[lane] / choice.rate)] = losses[lane];
    }
    const double least = least_merit(below);
    const bool any_diverged = std::ranges::any_of(below, [](const auto& each) { return mean_of(each.second) == inf; });
    if (!any_diverged && merit_of(losses[0]) <= least + tolerance(least)) return choice.rate;
    return rounded(choice.rate * std::exp2(good_rungs(below).first / 2.0 - (least == inf ? 1 : 0)), 2);
  }

  const Loop& loop_;
  const PackedRows& training_;
  const PackedRows& test_;
  int threads_;
  const Observer& observer_;
  double untrained_;
  double least_tolerance_;
  double ceiling_;
  std::uint64_t seed_ = 0;
  size_t rounds_ = 0;
};

// About twice the limit of a constant rate. Adam's steps have the size of the rate, so it goes by that of the weights.
double first_rate(const Loop& loop, const PackedRows& rows, const Curvature& curvature) {
  if (loop.is_adaptive()) {
    const double output = loop.has_classes() ? 1 : std::sqrt(untrained_loss(loop, rows));
    return 4 * output / std::sqrt((curvature.trace + 1) / (rows.features + 1));
  }
  const double slope = loop.loss == Loss::squared ? 2 : loop.has_classes() ? 1 / 16.0 : 1;
  const double stiffness = std::max(curvature.largest_eigenvalue, 1.0) + (curvature.trace + 1) / loop.batch;
  return 4 / (slope * stiffness + loop.weight_decay);
}

}  // namespace

Choice choose_rate(const Loop& loop, const PackedRows& training, const PackedRows& test, const Curvature& curvature,
                   int threads, const Observer& observer) {
  const double first = first_rate(loop, training, curvature);
  if (!(first > std::numeric_limits<float>::min() && first < std::numeric_limits<float>::max()))
    throw SolverError("the data are beyond the range of single precision; standardise them");
  return Search(loop, training, test, threads, observer).choose(rung_near(first));
}

double rounded(double value, int digits) {
  const std::string text = fmt::format("{:.{}g}", value, digits);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace sgdcast::tuning
