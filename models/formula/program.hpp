#pragma once

#include "core/aligned.hpp"
#include "formula/formula.hpp"
#include "linear/matrix.hpp"

namespace sgdcast {

/// Formulas as one list of instructions in which each distinct subexpression stands once, arguments first.
struct Program {
  struct Instruction {
    Op op;
    double value;
    std::array<size_t, 3> arguments;  ///< Earlier instructions.
    size_t slot = 0;                  ///< Where an Evaluator keeps the result.
  };

  Program() = default;
  explicit Program(const std::vector<Formula>& formulas);

  std::vector<Instruction> instructions;
  std::vector<size_t> outputs;
  size_t slots = 0;
};

/// Runs a program over batches of points. It holds scratch space, so each thread needs its own.
class Evaluator {
 public:
  static constexpr size_t block = 64;

  /// The program must outlive the evaluator.
  explicit Evaluator(const Program& program);

  /// Variable k takes the values inputs[k]; one of length one holds for every point. `outputs` is (formula, point).
  void evaluate(std::span<const View> inputs, Span outputs);

  /// The formulas' values at one point.
  Vector at(View point);

 private:
  const Program* program_;
  AlignedVector scratch_;
  std::vector<const double*> results_;
};

/// A formula in variable 0 at each of the points.
Vector evaluate(const Formula& formula, View points);

}  // namespace sgdcast
