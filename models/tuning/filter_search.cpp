#include "tuning/filter_search.hpp"

#include "core/parallel.hpp"
#include "filter/bank.hpp"
#include "filter/limits.hpp"
#include "tuning/search.hpp"

namespace sgdcast::filter {
namespace {

constexpr std::array rates{0.25, 0.5, 1.0, 0.1, 0.03, 0.01, 0.003};
constexpr size_t usual_rates = 3;
constexpr std::array shares{0.001, 0.01, 0.1};  // Of the mean |u|^2, as the regularization.
constexpr size_t lanes = 4;
constexpr size_t holding = 512;  // Samples: longer than speech can be foretold.

// A filter that adapts at every sample also cancels what its last errors foretell of any other sound. Weights that are
// held still can cancel only what the input explains.
void add_held_errors(const Model& model, const Bank& bank, size_t from, size_t count, std::span<Trial> trials) {
  constexpr size_t every = 7;
  const View x = model.input.recording->samples;
  const Vector all = bank.weights();
  Vector reversed(model.taps);
  for (size_t lane = 0; lane < trials.size(); ++lane) {
    for (size_t i = 0; i < model.taps; ++i) reversed[model.taps - 1 - i] = all[i * lanes + lane];
    double& total = trials[lane].held_errors.emplace_back();
    for (size_t t = (from + every - 1) / every * every; t < from + count; t += every) {
      const size_t filled = std::min(t + 1, model.taps);
      const double output = dot(x.subspan(t + 1 - filled, filled), View(reversed).last(filled));
      total += or_inf(square(model.desired->samples[t] - output));
    }
  }
}

// Up to four trials of one rule share a bank.
void run_trials(const Model& model, std::span<Trial> trials, size_t stretch, bool holds, const Checkpoint& goes_on) {
  const size_t length = model.desired->samples.size();
  Bank bank(model, {{trials[0].gain}}, lanes, {}, Random(0, 0));
  for (size_t lane = 0; lane < lanes; ++lane) {
    bank.factors[lane] = trials[lane % trials.size()].rate;
    bank.regularization[lane] = trials[lane % trials.size()].regularization;
  }
  const Vector ones(holding, 1);
  for (size_t first = 0; first < length && goes_on(static_cast<double>(first) / length); first += stretch) {
    Vector sums(lanes);
    for (size_t t = first, end = std::min(first + stretch, length); t < end;) {
      if (holds && t % holding == 0) add_held_errors(model, bank, t, std::min(holding, length - t), trials);
      const size_t count = std::min(holding - t % holding, end - t);
      bank.run(View(ones).first(count), sums);
      t += count;
    }
    for (size_t lane = 0; lane < trials.size(); ++lane) trials[lane].errors.push_back(or_inf(sums[lane]));
  }
}

// The share of the held errors that does not rise and fall with the input, as an echo would that is too long for the
// filter, or moves.
double foreign_share(View input, View errors) {
  constexpr double fading = 0.5;  // Of an echo's power, from one holding to the next.
  constexpr double leeway = 4;
  std::vector<std::array<double, 3>> blocks;  // Each error over its level, the level, and the error.
  double level = 1e-300;
  double all_levels = 0;
  for (size_t k = 0; k < errors.size(); ++k) {
    const View own = input.subspan(k * holding, std::min(holding, input.size() - k * holding));
    level = std::max(fading * level + dot(own, own), 1e-300);
    all_levels += level;
    blocks.push_back({errors[k] / level, level, errors[k]});
  }
  std::ranges::sort(blocks);
  auto median = blocks.begin();
  for (double passed = (*median)[1]; passed < all_levels / 2;) passed += (*++median)[1];
  double foreign = 0;
  for (const auto& [ratio, own_level, error] : blocks) foreign += ratio > leeway * (*median)[0] ? error : 0;
  return foreign / sum(errors);
}

}  // namespace

Tuned tune(const Model& model, bool may_hold_sound, size_t stretch, int threads, const Observer& observer) {
  constexpr double far_worse = 1.5;
  constexpr double much = 1.0 / 3;
  const double energy = model.taps * model.input.autocorrelation(1)[0];
  const size_t tried = may_hold_sound ? rates.size() : usual_rates;
  std::vector<Trial> trials;
  for (const double rate : View(rates).first(tried)) {
    for (const double share : shares) trials.push_back({Gain::normalised, rate, tuning::rounded(share * energy, 3)});
  }
  Trial lms{Gain::plain, safe_rate(model, {})};
  const auto run_bank = [&](size_t bank, const Checkpoint& goes_on) {
    const std::span own =
        bank < tried ? std::span(trials).subspan(bank * shares.size(), shares.size()) : std::span(&lms, 1);
    run_trials(model, own, stretch, may_hold_sound, goes_on);
  };
  if (!parallel_for(tried + 1, threads, observer, run_bank)) throw Interrupted();
  const Trial usual = std::ranges::min(std::span(trials).first(usual_rates * shares.size()), {},
                                       [](const Trial& trial) { return sum(trial.errors); });
  const auto held_error = [](const Trial& trial) { return sum(trial.held_errors); };
  const Trial held = std::ranges::min(trials, {}, held_error);
  const bool spares_sound = held_error(usual) > far_worse * held_error(held) && held.rate < rates[0] &&
                            foreign_share(model.input.recording->samples, held.held_errors) > much;
  return {spares_sound ? held : usual, lms, spares_sound};
}

}  // namespace sgdcast::filter
