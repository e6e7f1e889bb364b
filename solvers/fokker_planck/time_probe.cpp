#include "fokker_planck/time_probe.hpp"

#include "grid/sampling.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {
namespace {

constexpr size_t points = 16;
constexpr size_t times = 12;
constexpr size_t nodes = 9;
constexpr double harmless = 1e-7;  // Of a coefficient's integral over the window.
constexpr double shortest = 1e-12;
constexpr double overestimate = 0.01;  // Of a coefficient's size, by which an enclosure may exceed what was seen.

double chebyshev_place(size_t j) { return square(std::sin(pi / 2 * (j + 0.5) / nodes)); }

// Lagrange's weights, (scattered time, place).
Matrix interpolation() {
  Matrix weights(times, nodes);
  for (size_t k = 0; k < times; ++k) {
    for (size_t j = 0; j < nodes; ++j) {
      weights(k, j) = 1;
      for (size_t i = 0; i < nodes; ++i)
        weights(k, j) *=
            i == j ? 1 : (scattered(k, 3) - chebyshev_place(i)) / (chebyshev_place(j) - chebyshev_place(i));
    }
  }
  return weights;
}

Vector probe_points(const Grid& grid) {
  Vector all;
  for (size_t a = 0; a < grid.dimension(); ++a) {
    for (size_t k = 0; k < points; ++k)
      all.push_back(grid.axes[a].at(std::floor(scattered(k, a) * grid.axes[a].cells)));
  }
  return all;
}

}  // namespace

TimeProbe::TimeProbe(const DriftDiffusion& model, const Grid& grid, double end)
    : model_(model),
      states_(probe_points(grid)),
      coefficients_(model.bind(states_)),
      dimension_(grid.dimension()),
      end_(end),
      sizes_(dimension_ * (1 + dimension_)) {
  for (size_t k = 0; k < 5 * times; ++k) at(end * scattered(k, 3));
}

Vector TimeProbe::at(double time) {
  Vector values(sizes_.size() * points);
  coefficients_(time, Span(values).first(dimension_ * points), Span(values).subspan(dimension_ * points));
  for (size_t c = 0; c < sizes_.size(); ++c) {
    double size = 0;
    for (double& value : Span(values).subspan(c * points, points)) {
      if (!std::isfinite(value)) value = 0;  // The operator says so, if it meets one.
      size += std::abs(value);
    }
    sizes_[c] = std::max(sizes_[c], size);
  }
  return values;
}

bool TimeProbe::resolves(double from, double step) {
  if (step <= shortest * (from + step)) return true;
  static const Matrix weights = interpolation();
  std::array<Vector, nodes> known;
  for (size_t j = 0; j < nodes; ++j) known[j] = at(from + chebyshev_place(j) * step);
  for (size_t k = 0; k < times; ++k) {
    Vector misses = at(from + scattered(k, 3) * step);
    for (size_t j = 0; j < nodes; ++j) add_scaled(misses, -weights(k, j), known[j]);
    for (size_t c = 0; c < sizes_.size(); ++c) {
      if (sum_abs(View(misses).subspan(c * points, points)) * step > harmless * sizes_[c] * end_) return false;
    }
  }
  // The polynomial follows the samples. It remains to see that nothing lies between them.
  Box place;
  for (size_t i = 0; i < dimension_; ++i) place.push_back({states_[i * points], states_[i * points]});
  const Piece piece{from, from + step};
  const Enclosure all = model_.enclose(place, piece.inside(piece.from), piece.inside(piece.to));
  for (size_t c = 0; c < sizes_.size(); ++c) {
    const auto [low, high] = std::ranges::minmax(known, {}, [&](const Vector& each) { return each[c * points]; });
    const double change = (c < dimension_ ? all.drift[c] : all.diffusion[c - dimension_]).change;
    const double hidden = change - 3 * (high[c * points] - low[c * points]) - overestimate * sizes_[c] / points;
    if (hidden * step > harmless * sizes_[c] / points * end_) return false;
  }
  return true;
}

std::vector<Piece> TimeProbe::resolved_parts(Piece piece) {
  std::vector<Piece> parts;
  for (std::vector<Piece> waiting{piece}; !waiting.empty();) {
    const auto [from, to] = waiting.back();
    waiting.pop_back();
    if (to - from < (piece.to - piece.from) / 4000 || resolves(from, to - from)) {
      parts.push_back({from, to});
    } else {
      waiting.insert(waiting.end(), {{(from + to) / 2, to}, {from, (from + to) / 2}});
    }
  }
  return parts;
}

Vector TimeProbe::restarts() {
  constexpr size_t most_steps = 20'000;  // Coefficients that need more keep any integrator's steps short.
  const Vector given = model_.breakpoints(0, end_);
  Vector found;
  size_t steps = 0;
  for (const Piece piece : pieces(0, end_, given)) {
    double longest = 0;
    double step = end_ / 12;
    for (double now = piece.from; now < piece.to && ++steps < most_steps;) {
      while (!resolves(now, std::min(step, piece.to - now))) step /= 2;
      if (step < longest / 3) {
        if (now > piece.from) found.push_back(now);
        if (now + step < piece.to) found.push_back(now + step);
        longest = 0;
      }
      longest = std::max(longest, step);
      now += step;
      step = std::min(2 * step, end_ / 12);
    }
  }
  return merge_times(given, found);
}

}  // namespace sgdcast
