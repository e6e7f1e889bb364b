#pragma once

#include <optional>
#include <unordered_map>

#include "formula/formula.hpp"

// Formulas over `copies` copies, counted by i. A variable with an odd number has a value for each copy.
namespace sgdcast::typed {

constexpr size_t time_variable = 0;
constexpr size_t index_variable = 1;
constexpr size_t sum_variable = 2;  ///< It carries its term as an argument, which only this folder sees.
constexpr size_t first_input = 4;

inline Formula input(size_t number, bool is_indexed) {
  return Formula::variable(first_input + 2 * number + (is_indexed ? 1 : 0));
}

Formula sum_over(const Formula& term, size_t copies);

/// Formulas with each distinct part once, arguments first, through their sums.
class Graph {
 public:
  struct Entry {
    Formula formula;
    std::vector<size_t> arguments;
    bool is_indexed = false;
    bool has_time = false;
    bool has_input = false;

    Op op() const { return formula.node().op; }
    bool is_variable(size_t number) const { return op() == Op::variable && formula.node().value == number; }
    bool is_input() const { return op() == Op::variable && formula.node().value >= first_input; }
    size_t input() const { return (static_cast<size_t>(formula.node().value) - first_input) / 2; }
  };

  explicit Graph(const std::vector<Formula>& formulas);

  /// The numbers of the inputs that it uses.
  std::vector<size_t> inputs() const;

  std::vector<Entry> entries;
  std::vector<size_t> outputs;

 private:
  size_t add(const Formula& formula);

  std::unordered_map<const Formula::Node*, size_t> by_node_;
  std::map<std::tuple<Op, std::uint64_t, std::vector<size_t>>, size_t> by_content_;
};

bool is_indexed(const Formula& formula);

/// The formulas with each part replaced for which `replacement` gives something.
std::vector<Formula> rewritten(const std::vector<Formula>& formulas,
                               const std::function<std::optional<Formula>(const Formula& part)>& replacement);

/// The derivatives of a formula that is not indexed by each of the first `count` inputs. They are found in reverse, and
/// share their parts, so all of them together cost a few times the formula.
std::vector<Formula> gradient_of(const Formula& formula, size_t count);

/// The jumps and corners in (0, end) of the parts that depend on the time and on no input.
Vector breakpoints_of(const std::vector<Formula>& formulas, size_t copies, double end);

}  // namespace sgdcast::typed
