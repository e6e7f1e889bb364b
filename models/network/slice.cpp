#include "network/network.hpp"

namespace sgdcast {
namespace {

using Formulas = std::vector<Formula>;

// In pairs, which keeps the expression shallow.
Formula total(std::span<const Formula> terms) {
  if (terms.size() <= 1) return terms.empty() ? 0 : terms[0];
  return total(terms.first(terms.size() / 2)) + total(terms.subspan(terms.size() / 2));
}

Formula activation(Hidden kind, const Formula& x) {
  if (kind == Hidden::relu) return apply(Op::max, x, 0);
  return kind == Hidden::erf ? apply(Op::erf, x / std::numbers::sqrt2)
                             : apply(kind == Hidden::tanh ? Op::tanh : Op::sigmoid, x);
}

Formulas output_values(Output kind, Formulas sums) {
  if (kind == Output::linear) return sums;
  Formula highest = sums[0];
  for (const Formula& z : sums) highest = apply(Op::max, highest, z);
  for (Formula& z : sums) z = kind == Output::sigmoid ? apply(Op::sigmoid, z) : apply(Op::exp, z - highest);
  const Formula norm = kind == Output::softmax ? total(sums) : 1;
  for (Formula& y : sums) y = y / norm;
  return sums;
}

}  // namespace

SampledUpdate slice_update(const Architecture& architecture, const Samples& samples, View origin,
                           const Matrix& directions) {
  const size_t d = directions.rows;
  Formulas values;
  for (size_t i = 0; i < architecture.inputs(); ++i) values.push_back(Formula::variable(d + i));
  for (size_t l = 1, at = 0; l < architecture.layers.size(); ++l) {
    values.emplace_back(1);
    Formulas sums;
    for (size_t unit = 0; unit < architecture.layers[l]; ++unit, at += values.size()) {
      const auto weighted = [&](View weights) {
        Formulas terms;
        for (size_t i = 0; i < values.size(); ++i) terms.push_back(weights[at + i] * values[i]);
        return total(terms);
      };
      Formula z = weighted(origin);
      for (size_t k = 0; k < d; ++k) z = z + Formula::variable(k) * weighted(directions.row(k));
      sums.push_back(l + 1 < architecture.layers.size() ? activation(architecture.hidden, z) : z);
    }
    values = std::move(sums);
  }

  // A cross-entropy is differentiated by the output sums, where it has no logarithm to overflow.
  const Formulas outputs = output_values(architecture.output, values);
  Formulas targets;
  for (size_t j = 0; j < outputs.size(); ++j) targets.push_back(Formula::variable(d + architecture.inputs() + j));
  const bool squared = architecture.loss == Loss::squared;
  const Formula mass = !squared && architecture.output == Output::softmax ? total(targets) : 1;
  SampledUpdate update{.rows = Matrix(samples.inputs.rows, architecture.inputs() + outputs.size())};
  for (size_t k = 0; k < d; ++k) {
    Formulas terms;
    for (size_t j = 0; j < outputs.size(); ++j)
      terms.push_back((targets[j] - mass * outputs[j]) * (squared ? outputs[j] : values[j]).derivative(k));
    update.direction.push_back(total(terms));
  }
  for (size_t row = 0; row < update.rows.rows; ++row) {
    std::ranges::copy(samples.targets.row(row),
                      std::ranges::copy(samples.inputs.row(row), update.rows.row(row).begin()).out);
  }
  return update;
}

}  // namespace sgdcast
