#include "grid/travel.hpp"

#include "grid/features.hpp"
#include "grid/scout.hpp"
#include "ode/integrator.hpp"

namespace sgdcast {
namespace {

constexpr double rough = 1e-3;
constexpr double fine = 1e-12;
constexpr double far = 25;           // Deviations. A shorter way is not looked at again.
constexpr double path_share = 1e-4;  // Of the tolerance times the window: the error allowed in its place.
constexpr size_t most_steps = 1U << 15U;

// Whether the way is long beside the spread that the noise adds while it is covered.
bool goes_far(const DriftDiffusion& model, const DensityProblem& problem, const Box& way, double Extremes::* noise) {
  const size_t d = way.size();
  const double end = problem.times.back();
  const Enclosure all = model.enclose(way, 0, end);
  for (size_t i = 0; i < d; ++i) {
    const double length = way[i][1] - way[i][0];
    const double duration = std::min(end, length / std::max(-all.drift[i].low, all.drift[i].high));
    const double variance = problem.covariance.empty() ? 0 : problem.covariance[i * (d + 1)];
    if (square(length / far) > variance + 2 * all.diffusion[i * (d + 1)].*noise * duration)
      return !all.is_sampled || all.is_plain;
  }
  return false;
}

}  // namespace

bool is_worth_following(const Box& whole, const Box& window) {
  double saving = 1;
  for (size_t i = 0; i < whole.size(); ++i) saving *= (whole[i][1] - whole[i][0]) / (window[i][1] - window[i][0]);
  return saving > (whole.size() == 1 ? 12 : 6);
}

bool Travelling::trace(View start, double end, size_t steps, double tolerance) {
  Vector unused(start.size() * start.size());
  const OdeSystem system{.rhs = [&](double time, View x, Span speed) { model_->coefficients(time, x, speed, unused); },
                         .breakpoints = model_->breakpoints(0, end),
                         .magnitude = [](View x) { return max_abs(x); }};
  const auto integrator = make_integrator(system, start.size(), {.relative = tolerance});
  times_ = {0};
  places_ = {{start.begin(), start.end()}};
  speeds_.clear();
  try {
    for (const Piece piece : pieces(0, end, system.breakpoints)) {
      for (size_t k = 1; k <= steps; ++k) {
        // Short steps first, since a start far from a well is left fast.
        const double time = std::lerp(piece.from, piece.to, square(static_cast<double>(k) / steps));
        Vector x = places_.back();
        std::array speeds{x, x};
        system.rhs(piece.inside(times_.back()), x, speeds[0]);
        if (times_.size() > most_steps || !integrator->advance(x, times_.back(), time, {})) return false;
        system.rhs(piece.inside(time), x, speeds[1]);
        times_.push_back(time);
        places_.push_back(std::move(x));
        speeds_.push_back(std::move(speeds));
      }
    }
  } catch (const SolverError&) {
    return false;
  }
  return all_finite(places_.back());
}

std::optional<Travelling> Travelling::of(const DriftDiffusion& model, const DensityProblem& problem,
                                         const GridOptions& options) {
  const double end = problem.times.empty() ? 0 : problem.times.back();
  if (end == 0 || (!options.bounds.empty() && !model.depends_on_time() &&
                   !goes_far(model, problem, options.bounds, &Extremes::low)))
    return std::nullopt;
  Box start;
  for (const double x : problem.start) start.push_back({x, x});
  const Enclosure first = model.enclose(start, 0, 0);
  Travelling travelling(model);
  if ((first.is_sampled && !first.is_plain) || !travelling.trace(problem.start, end, 7, rough) ||
      !goes_far(model, problem, travelling.swept(start), &Extremes::high) ||
      !travelling.trace(problem.start, end, 61, fine))
    return std::nullopt;
  const Box window = scout_paths(travelling, problem, end);
  for (size_t steps = 128; is_worth_following(travelling.swept(window), window); steps *= 2) {
    const Travelling before = travelling;
    if (!travelling.trace(problem.start, end, steps, fine)) break;
    double error = 0;
    for (size_t k = 0; k < travelling.times_.size(); ++k) {
      const Vector guess = before.place(travelling.times_[k]);
      for (size_t i = 0; i < guess.size(); ++i)
        error = std::max(error, std::abs(guess[i] - travelling.places_[k][i]) / (window[i][1] - window[i][0]));
    }
    if (error > 16 * path_share * options.tolerance) continue;
    if (!narrow_features(model, travelling.swept(window), end, options.tolerance).empty()) break;
    return travelling;
  }
  return std::nullopt;
}

// By cubic Hermite interpolation.
Vector Travelling::place(double time) const {
  const size_t k = std::upper_bound(times_.begin() + 1, times_.end() - 1, time) - times_.begin() - 1;
  const double h = times_[k + 1] - times_[k];
  const double u = std::clamp((time - times_[k]) / h, 0.0, 1.0);
  Vector x = places_[k];
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] += (places_[k + 1][i] - x[i]) * u * u * (3 - 2 * u) +
            h * u * (1 - u) * ((1 - u) * speeds_[k][0][i] - u * speeds_[k][1][i]);
  }
  return x;
}

void Travelling::coefficients(double time, View points, Span drift, Span diffusion) const {
  const size_t d = dimension();
  const size_t count = points.size() / d;
  const Vector centre = place(time);
  Vector speed(d);
  Vector moved(d * d);
  model_->coefficients(time, centre, speed, moved);
  moved.assign(points.begin(), points.end());
  for (size_t i = 0; i < d; ++i) {
    for (double& x : Span(moved).subspan(i * count, count)) x = centre[i] + (x - places_[0][i]);
  }
  model_->coefficients(time, moved, drift, diffusion);
  for (size_t i = 0; i < d; ++i) {
    for (double& each : drift.subspan(i * count, count)) each -= speed[i];
  }
}

Matrix Travelling::offsets(View times) const {
  Matrix all(times.size(), dimension());
  for (size_t j = 0; j < times.size(); ++j)
    std::ranges::transform(place(times[j]), places_[0], all.row(j).begin(), std::minus());
  return all;
}

Box Travelling::swept(Box window) const {
  for (size_t i = 0; i < window.size(); ++i) {
    const auto [low, high] = std::ranges::minmax_element(places_, {}, [&](const Vector& x) { return x[i]; });
    window[i] = {window[i][0] + (*low)[i] - places_[0][i], window[i][1] + (*high)[i] - places_[0][i]};
  }
  return window;
}

}  // namespace sgdcast
