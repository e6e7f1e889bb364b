#pragma once

#include "core/aligned.hpp"
#include "typed/graph.hpp"

namespace sgdcast::typed {

/// Where an input or an output stands: in which of the arrays that `run` is given, and from which entry on.
struct Place {
  size_t array = 0;
  size_t offset = 0;
  bool is_indexed = false;
};

/// Evaluates formulas with sums. Each part is evaluated once in a run, and those that depend on i alone once for all
/// runs. It holds scratch space.
class Tape {
 public:
  /// Input k is read from inputs[k], and formula k written to outputs[k].
  Tape(const std::vector<Formula>& formulas, size_t copies, const std::vector<Place>& inputs,
       const std::vector<Place>& outputs);

  void run(double time, std::array<const double*, 3> from, std::array<double*, 2> to);
  /// Rough count of arithmetic in one run.
  double cost() const { return cost_; }

  enum class Kind { one, run, each, scaled, spread, sum, time, read_one, read_each, write_one, write_each };
  /// Until they are given places in `cells_`, `to` and `from` count the values.
  struct Step {
    Kind kind;
    Op op = Op::constant;
    size_t to = 0;
    std::array<size_t, 3> from{};
    Place place;
  };
  /// The cells of one operation on single values: its result, and its arguments. A run does those from `to` up to
  /// `from[0]`.
  using Cells = std::array<std::uint32_t, 4>;

 private:
  /// Returns where each value stands.
  std::vector<size_t> allot(std::vector<Step>& once, const std::vector<bool>& is_wide);

  /// Joins like operations on single values, for which choosing the operation is most of the work.
  void join_runs();

  size_t copies_;
  size_t stride_;  ///< The copies in whole vectors.
  std::vector<Step> steps_;
  std::vector<Cells> singles_;
  double cost_ = 100;
  AlignedVector cells_;
};

}  // namespace sgdcast::typed
