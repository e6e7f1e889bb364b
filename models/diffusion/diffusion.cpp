#include "diffusion/diffusion.hpp"

#include "formula/breakpoints.hpp"
#include "formula/condition.hpp"
#include "formula/enclose.hpp"

namespace sgdcast {

FormulaDiffusion::FormulaDiffusion(std::vector<std::string> names, const std::vector<Formula>& drift,
                                   const std::vector<Formula>& diffusion)
    : names_(std::move(names)), drift_(drift), diffusion_(diffusion) {
  std::vector<Formula> slopes;
  for (const Formula& each : drift) {
    for (size_t j = 0; j < names_.size(); ++j) slopes.push_back(each.derivative(j));
  }
  jacobian_ = Program(slopes);
  is_plain_ = are_plain(drift, names_.size()) && are_plain(diffusion, names_.size());
  const auto is_timed = [&](const Formula& formula) { return formula.degree(names_.size()) > 0; };
  depends_on_time_ = std::ranges::any_of(drift, is_timed) || std::ranges::any_of(diffusion, is_timed);
}

void FormulaDiffusion::coefficients(double time, View points, Span drift, Span diffusion) const {
  std::vector<View> inputs = rows_of(points, dimension());
  inputs.emplace_back(&time, 1);
  Evaluator(drift_).evaluate(inputs, drift);
  Evaluator(diffusion_).evaluate(inputs, diffusion);
}

Vector FormulaDiffusion::breakpoints(double from, double to) const {
  if (!depends_on_time_) return {};
  try {
    return merge_times(find_breakpoints(drift_, dimension(), from, to),
                       find_breakpoints(diffusion_, dimension(), from, to));
  } catch (const InputError& error) {
    throw InputError("model", error.what());
  }
}

Enclosure FormulaDiffusion::enclose(const Box& box, double from, double to) const {
  const std::vector<Extremes> variables = variables_over(box, from, to);
  return {sgdcast::enclose(drift_, variables), sgdcast::enclose(diffusion_, variables), false, is_plain_};
}

Linearisation FormulaDiffusion::linearise(double time, View state) const {
  const size_t d = dimension();
  Linearisation local{Vector(d), Matrix(d, d), Matrix(d, d)};
  coefficients(time, state, local.drift, local.noise.values);
  scale(local.noise.values, 2);
  Vector point(state.begin(), state.end());
  point.push_back(time);
  local.jacobian.values = Evaluator(jacobian_).at(point);
  return local;
}

}  // namespace sgdcast
