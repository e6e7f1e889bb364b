#include "formula/condition.hpp"

#include "formula/breakpoints.hpp"
#include "formula/enclose.hpp"

namespace sgdcast {
namespace {

Condition frozen(const std::shared_ptr<const Program>& program, size_t dimension, double time) {
  Condition condition = [=](View points, Span values) {
    std::vector<View> inputs = rows_of(points, dimension);
    inputs.emplace_back(&time, 1);
    Evaluator(*program).evaluate(inputs, values);
  };
  condition.enclose = [=](const Box& box) { return enclose(*program, variables_over(box, time, time))[0]; };
  return condition;
}

}  // namespace

Condition condition_of(const Formula& formula, size_t dimension) {
  const auto program = std::make_shared<const Program>(std::vector{apply(Op::less, 0, apply(Op::abs, formula))});
  Condition condition = frozen(program, dimension, 0);
  if (formula.degree(dimension) == 0) return condition;
  condition.motion = std::make_shared<const Condition::Motion>(
      Condition::Motion{[=](double time) { return frozen(program, dimension, time); },
                        [=](const Box& box, double from, double to) {
                          return enclose(*program, variables_over(box, from, to))[0].change > 0;
                        },
                        [=](double from, double to) { return find_breakpoints(*program, dimension, from, to); }});
  return condition;
}

}  // namespace sgdcast
