#include "rule/shapes.hpp"

#include "formula/breakpoints.hpp"

namespace sgdcast {

SchedulePtr shaped_schedule(Shape shape, double peak, double end, double decay_fraction) {
  if (shape == Shape::cosine) {
    return formula_schedule(peak / 2 * (1 + apply(Op::cos, pi * apply(Op::min, Formula::variable(0) / end, 1))));
  }
  const double corner = shape == Shape::wsd ? end * (1 - std::max(decay_fraction, 1e-15)) : 0;
  return piecewise_linear({corner, end}, {peak, 0});
}

}  // namespace sgdcast
