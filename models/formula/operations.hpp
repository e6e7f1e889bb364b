#pragma once

#include "core/vector_math.hpp"
#include "formula/formula.hpp"

namespace sgdcast {

/// Calls `use` with the function (a, b, c) -> value that defines an operation. Folding and batched evaluation both
/// come through here, so they agree to the bit.
template <class Use>
SGDCAST_INLINE void with_operation(Op op, Use use) {
#define SGDCAST_OPERATION(name, value)                                                             \
  case Op::name:                                                                                   \
    return use([]([[maybe_unused]] double a, [[maybe_unused]] double b, [[maybe_unused]] double c) \
                   __attribute__((always_inline)) -> double { return (value); })
  switch (op) {
    SGDCAST_OPERATION(negate, -a);
    SGDCAST_OPERATION(exp, vector_exp(a));
    SGDCAST_OPERATION(log, std::log(a));
    SGDCAST_OPERATION(sqrt, std::sqrt(a));
    SGDCAST_OPERATION(abs, std::abs(a));
    SGDCAST_OPERATION(sign, a > 0 ? 1.0 : a < 0 ? -1.0 : a);
    SGDCAST_OPERATION(floor, std::floor(a));
    SGDCAST_OPERATION(sin, std::sin(a));
    SGDCAST_OPERATION(cos, std::cos(a));
    SGDCAST_OPERATION(tan, std::tan(a));
    SGDCAST_OPERATION(asin, std::asin(a));
    SGDCAST_OPERATION(acos, std::acos(a));
    SGDCAST_OPERATION(atan, std::atan(a));
    SGDCAST_OPERATION(sinh, std::sinh(a));
    SGDCAST_OPERATION(cosh, std::cosh(a));
    SGDCAST_OPERATION(tanh, vector_tanh(a));
    SGDCAST_OPERATION(erf, std::erf(a));
    SGDCAST_OPERATION(sigmoid, vector_sigmoid(a));
    SGDCAST_OPERATION(add, a + b);
    SGDCAST_OPERATION(subtract, a - b);
    SGDCAST_OPERATION(multiply, a * b);
    SGDCAST_OPERATION(divide, a / b);
    SGDCAST_OPERATION(power, std::pow(a, b));
    SGDCAST_OPERATION(min, a < b || std::isnan(a) ? a : b);
    SGDCAST_OPERATION(max, a > b || std::isnan(a) ? a : b);
    SGDCAST_OPERATION(less, a < b ? 1.0 : 0.0);
    SGDCAST_OPERATION(less_equal, a <= b ? 1.0 : 0.0);
    SGDCAST_OPERATION(equal, a == b ? 1.0 : 0.0);
    SGDCAST_OPERATION(select, a != 0 ? b : c);
    case Op::constant:
    case Op::variable:
      return;
  }
#undef SGDCAST_OPERATION
}

inline double operate(Op op, double a, double b = 0, double c = 0) {
  double result = 0;
  with_operation(op, [&](auto function) { result = function(a, b, c); });
  return result;
}

}  // namespace sgdcast
