#include "advice/study.hpp"

#include <fmt/format.h>

#include <charconv>

#include "descent/descent.hpp"
#include "least_squares/data_noise.hpp"
#include "questions/method.hpp"

namespace sgdcast::advice {
namespace {

constexpr double limit_products = 30;
constexpr double curves_in_comparisons = 100;
constexpr double curves_in_tuning = 1000;
constexpr size_t fewest_runs = 128;

double curve_work(const LeastSquares& model, Fidelity fidelity, double updates) {
  const size_t modes = model.eigenvalues().size();
  if (fidelity == Fidelity::exact)
    return data_noise_cost(model.rows(), modes, updates) + 15 * updates * square(modes + 10);
  return updates * (fidelity == Fidelity::diagonal ? 2 * square(modes + 10) : 15 * modes + 300);
}

// The Gaussian model can be far off on real data, so the diagonal one is worth a longer wait.
Fidelity affordable(const LeastSquares& model, double updates, double work) {
  if (curve_work(model, Fidelity::exact, updates) <= work) return Fidelity::exact;
  const bool cheap_enough = curve_work(model, Fidelity::diagonal, updates) <= 10 * work || model.dimension() <= 60;
  return cheap_enough ? Fidelity::diagonal : Fidelity::gaussian;
}

}  // namespace

Effort choose_effort(const LeastSquares& model, double steps, double batch) {
  const double limit_work = data_noise_cost(model.rows(), model.eigenvalues().size(), limit_products);
  const double run_work = descent_cost(model, {.batch = constant_schedule(batch)}, steps);
  const Effort effort{.limits = limit_work <= 2 * cheap_work ? Fidelity::exact : Fidelity::diagonal,
                      .ranks_rows = limit_work <= cheap_work / 10,
                      .comparisons = affordable(model, curves_in_comparisons * steps, cheap_work / 3),
                      .tuning = affordable(model, curves_in_tuning * steps, cheap_work),
                      .prediction = affordable(model, steps, 2 * cheap_work),
                      .runs = static_cast<size_t>(std::clamp<double>(cheap_work / 5 / run_work, fewest_runs, 1000))};
  const std::string obstacle =
      work_obstacle({curve_work(model, effort.tuning, curves_in_tuning * steps) + 6.0 * effort.runs * run_work,
                     "ask for fewer steps or a smaller batch"});
  if (!obstacle.empty()) throw InputError("no advice for this budget: " + obstacle);
  return effort;
}

std::string fidelity_name(Fidelity fidelity) {
  return fidelity == Fidelity::exact ? "exact" : fidelity == Fidelity::diagonal ? "diagonal" : "gaussian";
}

Observer Study::observer(std::string stage) const {
  return [this, stage = std::move(stage)](double fraction) {
    return !options.progress || options.progress(stage, fraction);
  };
}

double starting_loss(const LeastSquares& model) {
  const Vector& targets = model.data().targets.values;
  return dot(targets, targets) / (2.0 * model.rows());
}

double stable_rate(const LeastSquares& model, Fidelity fidelity, double batch) {
  return LinearStability(*model.noise(fidelity, limit_products), {.batch = batch}).max_rate();
}

double rounded(double value, int digits) {
  const std::string text = fmt::format("{:.{}g}", value, digits);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace sgdcast::advice
