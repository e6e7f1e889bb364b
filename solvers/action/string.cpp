#include "action/string.hpp"

namespace sgdcast {
namespace {

// Returns the length of a chord.
double even_out(Matrix& points) {
  Matrix chords(points.rows - 1, points.columns);
  Vector passed{0};
  for (size_t k = 0; k < chords.rows; ++k) {
    for (size_t i = 0; i < points.columns; ++i) chords(k, i) = points(k + 1, i) - points(k, i);
    passed.push_back(passed.back() + norm(chords.row(k)));
  }
  const Matrix before = points;
  for (size_t k = 1; k < chords.rows; ++k) {
    const double place = passed.back() * k / chords.rows;
    const size_t j = std::ranges::upper_bound(passed, place) - passed.begin() - 1;
    std::ranges::copy(before.row(j), points.row(k).begin());
    add_scaled(points.row(k), (place - passed[j]) / (passed[j + 1] - passed[j]), chords.row(j));
  }
  return passed.back() / chords.rows;
}

}  // namespace

// Points move at one speed, whatever the drift's size, so no step is too long for a stiff one.
Matrix rested_string(Matrix points, const std::function<Vector(View)>& drift) {
  constexpr int rounds = 100;
  constexpr double first_step = 0.4;  // In chords.
  constexpr double last_step = 0.04;
  double chord = even_out(points);
  for (int round = 0; round < rounds; ++round) {
    const double step = chord * first_step * std::pow(last_step / first_step, 1.0 * round / rounds);
    for (size_t k = 1; k + 1 < points.rows; ++k) {
      const Vector way = drift(points.row(k));
      if (const double size = norm(way); size > 0 && size < inf) add_scaled(points.row(k), step / size, way);
    }
    chord = even_out(points);
  }
  return points;
}

}  // namespace sgdcast
