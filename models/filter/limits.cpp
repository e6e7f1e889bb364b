#include "filter/limits.hpp"

#include <fmt/format.h>

#include "filter/bank.hpp"
#include "filter/exact.hpp"

namespace sgdcast::filter {
namespace {

constexpr int limit_level = 2;  // The runs that set the limit go out to ten deviations.
constexpr size_t trial_rates = 4;
constexpr double usual_tolerance = 1e-3;
constexpr double finest_tolerance = 1e-9;

std::optional<double>& known(const Model& model, std::string_view name, const Adaptation& rule) {
  return model.known[{std::string(name), rule.gain, rule.leak, rule.regularization}];
}

template <class Find>
double remembered(const Model& model, const std::string& name, const Adaptation& rule, Find find) {
  std::optional<double>& value = known(model, name, rule);
  if (!value) value = find();
  return *value;
}

Model bare(const Model& model) { return {model.taps, model.input, Vector(model.taps)}; }

// Whole loops of a recording, since one loud passage may outweigh all the rest.
size_t half_trial(const Model& model) {
  constexpr size_t samples = 500'000;
  if (!model.input.recording) return samples;
  const size_t length = model.input.recording->samples.size();
  return length * std::max<size_t>(1, samples / length);
}

// How many of these increasing rates come before the first at which a random v grows over the second half of a run.
size_t count_stable(const Model& bare, const Adaptation& rule, View rates, const Observer& observer) {
  Random random(0, 0);
  Vector start(bare.taps);
  random.fill_normal(start);
  Bank bank(bare, rule, trial_rates, start, random, true);
  bank.factors.assign(rates.begin(), rates.end());
  const auto still = [&](double fraction) { return goes_on(observer, fraction); };
  const Vector growth = bank.growth(half_trial(bare), still).empty() ? Vector() : bank.growth(half_trial(bare), still);
  if (growth.empty()) throw Interrupted();
  constexpr double rounding = 1e-8;
  return std::ranges::find_if(growth, [](double gain) { return !(gain < rounding); }) - growth.begin();
}

}  // namespace

double safe_rate(const Model& model, const Adaptation& rule) {
  if (rule.gain == Gain::normalised) return 1 / (1 + rule.leak);
  if (rule.gain == Gain::sign_error) return 1 / rule.leak;
  return remembered(model, "safe", rule, [&] {
    const Energy energy = tap_energy(model.input, model.taps);
    return 2 / (energy.peak + energy.mean + 2 * rule.leak);
  });
}

std::optional<double> universal_limit(const Adaptation& rule) {
  if (rule.gain == Gain::sign_error) return 2 / rule.leak;
  return rule.gain == Gain::normalised && rule.leak == 0 ? std::optional(2.0) : std::nullopt;
}

double divergence_work(const Model& model, const Adaptation& rule) {
  constexpr double usual_passes = 6;
  return usual_passes * trial_rates * (2 * half_trial(model) + model.input.memory()) * Bank::work(bare(model), rule);
}

// The lanes try four rates at once: first upwards, and then within the last step.
double divergence_rate(const Model& model, const Adaptation& rule, const Observer& observer) {
  return remembered(model, "divergence", rule, [&] {
    const Model silent = bare(model);
    double stable = safe_rate(model, rule);
    double factor = 1.2;
    for (int narrowings = 0; narrowings < 3;) {
      Vector rates;
      for (size_t k = 1; k <= trial_rates; ++k) rates.push_back(stable * std::pow(factor, k));
      const size_t count = count_stable(silent, rule, rates, observer);
      if (count > 0) stable = rates[count - 1];
      if (stable > 1e6 * safe_rate(model, rule)) return inf;
      if (count == trial_rates && narrowings == 0) continue;
      factor = std::pow(factor, 1.0 / (trial_rates + 1));
      ++narrowings;
    }
    return stable * std::pow(factor, (trial_rates + 1) / 2.0);
  });
}

std::pair<Vector, double> refine_lattice(const Model& model, int first_level, double tolerance,
                                         const std::function<Vector(int)>& solve) {
  if (!InputChain::is_lattice(model)) return {solve(first_level), 0};
  Vector coarse = solve(first_level - 1);
  for (int level = first_level;; ++level) {
    Vector fine = solve(level);
    double error = 0;
    for (size_t k = 0; k < fine.size(); ++k) {
      if (fine[k] != coarse[k]) error = std::max(error, or_inf(std::abs(fine[k] - coarse[k]) / std::abs(fine[k])));
    }
    constexpr int last_level = 10;
    if (error <= tolerance || level == last_level || InputChain::edges(model, level + 1) > 2 * InputChain::max_edges)
      return {std::move(fine), error};
    coarse = std::move(fine);
  }
}

Estimate chain_limit(const Model& model, const Adaptation& rule, double tolerance, const Observer& observer) {
  const Model silent = bare(model);
  double rate = safe_rate(model, rule);
  const double goal = InputChain::is_lattice(silent) ? std::max(tolerance / 30, finest_tolerance) : finest_tolerance;
  const auto solve = [&](int level) {
    const double doubt = rate == safe_rate(model, rule) ? 0.1 : 0.01;
    return Vector{rate = remembered(model, fmt::format("chain {} {}", level, goal), rule, [&] {
                    return InputChain(silent, rule, level).max_rate(rate, doubt, goal, observer);
                  })};
  };
  const double error = refine_lattice(silent, limit_level, tolerance, solve).second;
  known(model, "chain", rule) = rate;
  return {rate, error};
}

bool is_chain_limit_quick(const Model& model, const Adaptation& rule) {
  constexpr double quick_work = 3e6;  // It takes some thousand updates.
  const Model silent = bare(model);
  return !model.input.recording && InputChain::obstacle(silent, rule).empty() &&
         InputChain::work(silent, limit_level) <= quick_work;
}

bool is_past_chain_limit(const Model& model, const Adaptation& rule, double rate, const Observer& observer) {
  if (rate == 0 || !is_chain_limit_quick(model, rule)) return false;
  const Model silent = bare(model);
  return remembered(model, fmt::format("growth {}", rate), rule, [&] {
           return InputChain(silent, rule, limit_level).growth(rate, finest_tolerance / 100, observer);
         }) > 1 + finest_tolerance;
}

double recorded_limit(const Model& model, const Adaptation& rule, int threads, const Observer& observer) {
  return remembered(model, "loop", rule,
                    [&] { return loop_limit(model, rule, safe_rate(model, rule), threads, observer); });
}

double trusted_rate(const Model& model, const Adaptation& rule, const Observer& observer) {
  const double rate = safe_rate(model, rule);
  return rule.gain == Gain::plain && is_past_chain_limit(model, rule, rate / safe_share, observer)
             ? safe_share * chain_limit(model, rule, usual_tolerance, observer).value
             : rate;
}

std::vector<Remark> review_rate(const Model& model, const Rule& rule, double end, const Observer& observer) {
  const Adaptation adaptation = Adaptation::of(rule);
  const bool is_constant = rule.rate->is_constant();
  const double rate = adaptation.gain == Gain::recursive ? 0 : rule.largest_rate(end);
  if (const auto limit = universal_limit(adaptation); limit && is_constant && rate >= *limit)
    return {
        {"unstable", fmt::format("The rate {:.4g} is not below this rule's limit {:.4g}; lower it.", rate, *limit)}};
  if (adaptation.gain != Gain::plain || rate == 0) return {};
  const double safe = trusted_rate(model, adaptation, observer);
  if (rate <= safe * (1 + 1e-12)) return {};
  const std::string remedy = fmt::format("Keep it below safe_rate, {:.4g}, or use rule.kind = \"nlms\".", safe);
  const Remark bursts{
      "may_burst", "At so high a rate a loud stretch of input enlarges the error, so the filter may burst. " + remedy};
  if (!is_constant) return {bursts};
  constexpr double affordable = 1e11;
  const std::optional<double> looped = known(model, "loop", adaptation);
  const double diverges = looped ? *looped
                          : divergence_work(model, adaptation) < affordable
                              ? divergence_rate(model, adaptation, observer)
                              : inf;
  if (rate >= diverges)
    return {{"unstable",
             fmt::format("The rate {:.4g} is above {:.4g}, where every run diverges. {}", rate, diverges, remedy)}};
  const std::optional<double>& limit = known(model, "chain", adaptation);
  if (!limit && is_past_chain_limit(model, adaptation, rate, observer))
    chain_limit(model, adaptation, usual_tolerance, observer);
  if (!limit || rate < *limit) return {bursts};
  return {{"unstable",
           fmt::format("The rate {:.4g} is above the mean-square limit {:.4g}. The mean square then grows through runs "
                       "that may be too rare to see, so exact and simulation can differ and both be right; every run "
                       "diverges above {:.3g}. {}",
                       rate, *limit, diverges, remedy)}};
}

}  // namespace sgdcast::filter
