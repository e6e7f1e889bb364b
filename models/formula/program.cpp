#include "formula/program.hpp"

#include <bit>
#include <tuple>
#include <unordered_map>

#include "formula/operations.hpp"

namespace sgdcast {
namespace {

class Compiler {
 public:
  explicit Compiler(std::vector<Program::Instruction>& instructions) : instructions_(instructions) {}

  size_t emit(const Formula::Node& node) {
    if (const auto known = by_node_.find(&node); known != by_node_.end()) return known->second;
    std::array<size_t, 3> arguments{};
    for (size_t k = 0; k < arity(node.op); ++k) arguments[k] = emit(*node.arguments[k]);
    if ((node.op == Op::add || node.op == Op::multiply) && arguments[0] > arguments[1])
      std::swap(arguments[0], arguments[1]);
    const auto [entry, is_new] = by_content_.emplace(
        std::tuple(node.op, std::bit_cast<std::uint64_t>(node.value), arguments), instructions_.size());
    if (is_new) instructions_.push_back({node.op, node.value, arguments});
    return by_node_[&node] = entry->second;
  }

 private:
  std::vector<Program::Instruction>& instructions_;
  std::unordered_map<const Formula::Node*, size_t> by_node_;
  std::map<std::tuple<Op, std::uint64_t, std::array<size_t, 3>>, size_t> by_content_;
};

// Slots are reused once their value is dead, which keeps the scratch space in the first-level cache.
void assign_slots(Program& program) {
  const size_t count = program.instructions.size();
  std::vector<size_t> last_use(count);
  for (size_t i = 0; i < count; ++i) {
    const Program::Instruction& instruction = program.instructions[i];
    for (size_t k = 0; k < arity(instruction.op); ++k) last_use[instruction.arguments[k]] = i;
  }
  for (const size_t output : program.outputs) last_use[output] = count;
  std::vector<size_t> free;
  for (size_t i = 0; i < count; ++i) {
    Program::Instruction& instruction = program.instructions[i];
    if (free.empty() || instruction.op == Op::constant) free.push_back(program.slots++);
    instruction.slot = free.back();
    free.pop_back();
    for (size_t k = 0; k < arity(instruction.op); ++k) {
      const size_t argument = instruction.arguments[k];
      if (last_use[argument] != i || program.instructions[argument].op == Op::constant) continue;
      free.push_back(program.instructions[argument].slot);
      last_use[argument] = count;
    }
  }
}

SGDCAST_WIDE_KERNEL void run_block(const Program& program, std::span<const View> inputs, size_t first, size_t count,
                                   double* scratch, const double** results) {
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    const Program::Instruction& instruction = program.instructions[i];
    double* __restrict out = scratch + instruction.slot * Evaluator::block;
    results[i] = out;
    if (instruction.op == Op::variable) {
      const View input = inputs[static_cast<size_t>(instruction.value)];
      if (input.size() == 1) {
        std::fill_n(out, count, input[0]);
      } else {
        results[i] = input.data() + first;
      }
    }
    const double* a = results[instruction.arguments[0]];
    const double* b = results[instruction.arguments[1]];
    const double* c = results[instruction.arguments[2]];
    with_operation(instruction.op, [&](auto function) __attribute__((always_inline)) {
#pragma GCC ivdep
#pragma GCC unroll 2
      for (size_t k = 0; k < count; ++k) out[k] = function(a[k], b[k], c[k]);
    });
  }
}

}  // namespace

Program::Program(const std::vector<Formula>& formulas) {
  Compiler compiler(instructions);
  for (const Formula& formula : formulas) outputs.push_back(compiler.emit(formula.node()));
  assign_slots(*this);
}

Evaluator::Evaluator(const Program& program)
    : program_(&program), scratch_(program.slots * block), results_(program.instructions.size()) {
  for (const Program::Instruction& instruction : program.instructions) {
    if (instruction.op == Op::constant) std::fill_n(&scratch_[instruction.slot * block], block, instruction.value);
  }
}

void Evaluator::evaluate(std::span<const View> inputs, Span outputs) {
  if (program_->outputs.empty()) return;
  const size_t points = outputs.size() / program_->outputs.size();
  for (size_t first = 0; first < points; first += block) {
    const size_t count = std::min(block, points - first);
    run_block(*program_, inputs, first, count, scratch_.data(), results_.data());
    for (size_t j = 0; j < program_->outputs.size(); ++j) {
      std::copy_n(results_[program_->outputs[j]], count, &outputs[j * points + first]);
    }
  }
}

Vector Evaluator::at(View point) {
  std::vector<View> inputs(point.size());
  for (size_t k = 0; k < point.size(); ++k) inputs[k] = point.subspan(k, 1);
  Vector values(program_->outputs.size());
  evaluate(inputs, values);
  return values;
}

Vector evaluate(const Formula& formula, View points) {
  const Program program({formula});
  Vector values(points.size());
  Evaluator(program).evaluate({&points, 1}, values);
  return values;
}

}  // namespace sgdcast
