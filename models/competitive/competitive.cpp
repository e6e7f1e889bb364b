#include "competitive/competitive.hpp"

namespace sgdcast {

SampledUpdate competitive_update(double width, double height) {
  const std::array<double, 2> half{width / 2, height / 2};
  const std::array<Formula, 2> w{Formula::variable(0), Formula::variable(1)};
  const std::array<Formula, 2> x{Formula::variable(2), Formula::variable(3)};
  const Formula side = apply(Op::select, apply(Op::less, x[0] * w[0] + x[1] * w[1], 0), -1, 1);
  SampledUpdate update{.direction = {side * x[0] - w[0], side * x[1] - w[1]},
                       .laws = {Law::uniform(-half[0], half[0]), Law::uniform(-half[1], half[1])}};

  // On the unit square, with r the smaller weight over the larger, E side x is (1 - r^2/3)/2 along the larger and r/3
  // along the smaller, times the larger one's sign.
  const std::array<Formula, 2> p{half[0] * w[0], half[1] * w[1]};
  const Formula first_leads = apply(Op::less_equal, apply(Op::abs, p[1]), apply(Op::abs, p[0]));
  const Formula larger = apply(Op::select, first_leads, p[0], p[1]);
  const Formula r = apply(Op::select, first_leads, p[1], p[0]) / apply(Op::select, larger, larger, 1);
  const Formula along = apply(Op::sign, larger) * (1 - r * r / 3) / 2;
  const Formula across = apply(Op::sign, larger) * r / 3;
  const std::array<Formula, 2> pull{half[0] * apply(Op::select, first_leads, along, across),
                                    half[1] * apply(Op::select, first_leads, across, along)};
  update.moments = {pull[0] - w[0], pull[1] - w[1]};
  for (size_t i = 0; i < 2; ++i) {
    for (size_t j = 0; j < 2; ++j)
      update.moments.push_back((i == j ? square(half[i]) / 3 : 0) - (pull[i] * w[j] + w[i] * pull[j]) + w[i] * w[j]);
  }
  return update;
}

}  // namespace sgdcast
