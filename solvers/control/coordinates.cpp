#include "control/coordinates.hpp"

namespace sgdcast {
namespace {

// Its weight in the trapezoid rule.
double span_of(const Vector& t, size_t k, double if_alone) {
  return t.size() == 1 ? if_alone : (t[std::min(k + 1, t.size() - 1)] - t[k == 0 ? 0 : k - 1]) / 2;
}

}  // namespace

Coordinates::Coordinates(const std::vector<Control>& controls, const Knots& knots, double hamiltonian, double steps)
    : times_(knots.times) {
  for (size_t k = 0; k < knots.times.size(); ++k) {
    for (const Control& control : controls) {
      poles_.push_back(control.approaches_one ? 1 : -control.typical * std::min(0.02, 1 / steps));
      add(std::sqrt(2 * hamiltonian * span_of(knots.times, k, 1) / controls.size()), control.lowest,
          control.lowest > 0 ? control.highest : std::min(control.highest, 1e3 * control.typical));
    }
  }
}

Coordinates::Coordinates(const std::vector<Control>& controls, const Knots& knots, const Survey& survey, double size,
                         double end)
    : times_(knots.times) {
  const size_t width = controls.size();
  const Vector reach = reaches(controls, knots);
  Vector slope(width);
  Vector curvature(width);
  for (size_t i = 0; i < knots.values.size(); ++i) {
    slope[i % width] += survey.slopes[i];
    curvature[i % width] += survey.curvatures[i];
  }
  for (size_t i = 0; i < knots.values.size(); ++i) {
    const size_t c = i % width;
    const double far = reach[c] > 0 ? reach[c] : 1;
    // A control that enters linearly is scaled so that its slope carries it across its reach.
    const bool is_linear = curvature[c] * far <= 1e-3 * slope[c];
    const double even = is_linear ? slope[c] / far + 1e-2 * size / square(far) : 1e-3 * curvature[c];
    const double own = survey.curvatures[i] + (is_linear ? 0 : 0.3 * survey.slopes[i] / far);
    add(std::sqrt((own + even * span_of(knots.times, i / width, end) / end) / size), controls[c].lowest,
        controls[c].highest);
  }
}

void Coordinates::add(double weight, double lowest, double highest) {
  const size_t i = weights_.size();
  weights_.push_back(weight);
  lowest_.push_back(lowest);
  highest_.push_back(highest);
  low.push_back(std::min(of(i, lowest), of(i, highest)));
  high.push_back(std::max(of(i, lowest), of(i, highest)));
}

double Coordinates::of(size_t i, double u) const {
  u = std::clamp(u, lowest_[i], highest_[i]);
  return weights_[i] * (poles_.empty() ? u : std::log(std::abs(u - poles_[i])));
}

double Coordinates::control(size_t i, double z) const {
  if (poles_.empty()) return z <= low[i] ? lowest_[i] : z >= high[i] ? highest_[i] : z / weights_[i];
  return std::clamp(poles_[i] - std::copysign(std::exp(z / weights_[i]), poles_[i]), lowest_[i], highest_[i]);
}

Vector Coordinates::residual(const Minimum& point) const {
  Vector residual = projected_gradient(point, low, high);
  for (size_t i = 0; i < residual.size(); ++i) residual[i] *= 2 / weights_[i];
  return residual;
}

// A step is a function of time, and a change of the gradient a density in it.
Secants Coordinates::inherit(const Secants& secants, const Coordinates& other) const {
  const size_t width = weights_.size() / times_.size();
  const auto carry = [&](bool is_density) {
    return [&, is_density](Vector entries) {
      const auto unit = [&](const Coordinates& z, size_t i) {
        return is_density ? span_of(z.times_, i / width, 1) / z.weights_[i] : z.weights_[i];
      };
      for (size_t i = 0; i < entries.size(); ++i) entries[i] /= unit(other, i);
      entries = resampled({other.times_, entries}, times_).values;
      for (size_t i = 0; i < entries.size(); ++i) entries[i] *= unit(*this, i);
      return entries;
    };
  };
  return secants.mapped(carry(false), carry(true));
}

}  // namespace sgdcast
