#include "fokker_planck/time_probe.hpp"

namespace sgdcast {
namespace {

constexpr size_t points = 16;
constexpr size_t times = 64;

// The k-th of a sequence that fills (0, 1) evenly and has no period. Each `kind` up to 3 gives an unrelated one.
double scattered(size_t k, size_t kind) {
  constexpr std::array primes{2, 3, 7, 5};
  return std::fmod((k + 0.5) * (1 + std::sqrt(primes.at(kind))) / 2, 1);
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
    : coefficients_(model.bind(probe_points(grid))),
      dimension_(grid.dimension()),
      end_(end),
      sizes_(dimension_ * (1 + dimension_)) {
  for (size_t k = 0; k < times; ++k) at(end * scattered(k, 3));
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
  const Vector early = at(from + step / 6);
  const Vector middle = at(from + step / 2);
  const Vector late = at(from + 5 * step / 6);
  Vector moved(sizes_.size());
  Vector missed(sizes_.size());  // By the parabola through those three.
  for (size_t k = 0; k < times; ++k) {
    const double share = scattered(k, 3);
    const double u = 3 * (share - 0.5);
    const Vector values = at(from + share * step);
    for (size_t c = 0; c < sizes_.size(); ++c) {
      double movement = 0;
      double miss = 0;
      for (size_t i = c * points; i < (c + 1) * points; ++i) {
        movement += std::abs(values[i] - middle[i]);
        miss += std::abs(values[i] - (1 - u * u) * middle[i] - u * ((u + 1) * late[i] + (u - 1) * early[i]) / 2);
      }
      moved[c] = std::max(moved[c], movement);
      missed[c] = std::max(missed[c], miss);
    }
  }
  for (size_t c = 0; c < sizes_.size(); ++c) {
    if (missed[c] > moved[c] / 2 && missed[c] * step > 1e-7 * sizes_[c] * end_) return false;
  }
  return true;
}

}  // namespace sgdcast
