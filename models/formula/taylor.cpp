#include "formula/taylor.hpp"

#include "formula/operations.hpp"

namespace sgdcast {
namespace {

Vector constant_series(double value, size_t length) {
  Vector series(length);
  series[0] = value;
  return series;
}

Vector combination(double p, Vector a, double q, View b) {
  scale(a, p);
  add_scaled(a, q, b);
  return a;
}

Vector quotient(View a, View b) {
  Vector q(a.begin(), a.end());
  for (size_t k = 0; k < q.size(); ++k) {
    for (size_t j = 0; j < k; ++j) q[k] -= q[j] * b[k - j];
    q[k] /= b[0];
  }
  return q;
}

// f(a), where f(a(0)) = value and f' = slope(f). Coefficient k of f needs the slope only below k.
template <class Slope>
Vector composed(View a, double value, const Slope& slope) {
  Vector f = constant_series(value, a.size());
  for (size_t k = 1; k < a.size(); ++k) {
    const Vector derivative = slope(f);
    for (size_t j = 1; j <= k; ++j) f[k] += j * a[j] * derivative[k - j] / k;
  }
  return f;
}

Vector exponential_series(View a) {
  return composed(a, std::exp(a[0]), [](const Vector& f) { return f; });
}

Vector sine_series(View a, double phase) {
  Vector rest(a.begin(), a.end());
  rest[0] = 0;
  Vector power = constant_series(1, a.size());
  Vector total(a.size());
  for (size_t k = 0; k < a.size(); ++k) {
    add_scaled(total, std::sin(a[0] + phase + k * pi / 2) / std::tgamma(k + 1.0), power);
    power = series_product(power, rest);
  }
  return total;
}

Vector series_of(Op op, const Vector& a, const Vector& b, const Vector& c) {
  const double value = operate(op, a[0], b[0], c[0]);
  const Vector one = constant_series(1, a.size());
  const auto with_slope = [&](double first, const Vector& slope) {
    return composed(a, first, [&](const Vector&) { return slope; });
  };
  const auto logarithm = [&] { return with_slope(std::log(a[0]), quotient(one, a)); };
  switch (op) {
    case Op::negate:
      return combination(-1, a, 0, one);
    case Op::add:
      return combination(1, a, 1, b);
    case Op::subtract:
      return combination(1, a, -1, b);
    case Op::multiply:
      return series_product(a, b);
    case Op::divide:
      return quotient(a, b);
    case Op::exp:
      return exponential_series(a);
    case Op::log:
      return logarithm();
    case Op::sqrt:
      return composed(a, value, [&](const Vector& f) { return quotient(one, combination(2, f, 0, one)); });
    case Op::power:
      return exponential_series(series_product(b, logarithm()));
    case Op::sin:
      return sine_series(a, 0);
    case Op::cos:
      return sine_series(a, pi / 2);
    case Op::tan:
      return composed(a, value, [&](const Vector& f) { return combination(1, series_product(f, f), 1, one); });
    case Op::asin:
    case Op::acos: {
      const Vector root = series_of(Op::sqrt, combination(-1, series_product(a, a), 1, one), b, c);
      return with_slope(value, quotient(constant_series(op == Op::asin ? 1 : -1, a.size()), root));
    }
    case Op::atan:
      return with_slope(value, quotient(one, combination(1, series_product(a, a), 1, one)));
    case Op::sinh:
    case Op::cosh:
      return with_slope(value, combination(0.5, exponential_series(a), op == Op::sinh ? 0.5 : -0.5,
                                           exponential_series(combination(-1, a, 0, one))));
    case Op::tanh:
      return composed(a, value, [&](const Vector& f) { return combination(-1, series_product(f, f), 1, one); });
    case Op::sigmoid:
      return composed(a, value, [](const Vector& f) { return combination(-1, series_product(f, f), 1, f); });
    case Op::erf: {
      const Vector bell = exponential_series(combination(-1, series_product(a, a), 0, one));
      return with_slope(value, combination(2 * std::numbers::inv_sqrtpi, bell, 0, one));
    }
    case Op::abs:
      return combination(a[0] < 0 ? -1 : 1, a, 0, one);
    case Op::min:
    case Op::max:
      return value == a[0] ? a : b;
    case Op::select:
      return a[0] != 0 ? b : c;
    default:
      return constant_series(value, a.size());
  }
}

}  // namespace

Vector series_product(View a, View b) {
  Vector product(a.size());
  for (size_t j = 0; j < a.size(); ++j) {
    if (a[j] != 0) add_scaled(Span(product).subspan(j), a[j], b);
  }
  return product;
}

Vector taylor_coefficients(const Program& program, View point, size_t length) {
  std::vector<Vector> series;
  for (const Program::Instruction& instruction : program.instructions) {
    const auto [a, b, c] = instruction.arguments;
    if (instruction.op == Op::constant) {
      series.push_back(constant_series(instruction.value, length));
    } else if (instruction.op == Op::variable) {
      series.push_back(constant_series(point[static_cast<size_t>(instruction.value)], length));
      if (instruction.value == 0 && length > 1) series.back()[1] = 1;
    } else {
      const auto is_fixed = [&](size_t k) {
        return sum_abs(View(series[instruction.arguments[k]]).subspan(1)) == 0 || k >= arity(instruction.op);
      };
      series.push_back(is_fixed(0) && is_fixed(1) && is_fixed(2)
                           ? constant_series(operate(instruction.op, series[a][0], series[b][0], series[c][0]), length)
                           : series_of(instruction.op, series[a], series[b], series[c]));
    }
  }
  return series[program.outputs[0]];
}

}  // namespace sgdcast
