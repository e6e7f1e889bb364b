#include "typed/tape.hpp"

#include <numeric>

#include "core/reduce.hpp"
#include "formula/operations.hpp"

namespace sgdcast::typed {
namespace {

using Kind = Tape::Kind;
using Step = Tape::Step;
constexpr size_t lanes = 8;

size_t operands(const Step& step) {
  if (step.kind == Kind::one || step.kind == Kind::each || step.kind == Kind::scaled) return arity(step.op);
  return step.kind == Kind::time || step.kind == Kind::read_one || step.kind == Kind::read_each ? 0 : 1;
}

// Steps of one depth do not depend on each other, so like ones can stand together.
void sort_by_depth(std::vector<Step>& steps, size_t values) {
  std::vector<size_t> depths(values);
  const auto writes = [](const Step& step) { return step.kind == Kind::write_one || step.kind == Kind::write_each; };
  for (const Step& step : steps) {
    for (size_t k = 0; k < operands(step) && !writes(step); ++k)
      depths[step.to] = std::max(depths[step.to], depths[step.from[k]] + 1);
  }
  std::ranges::stable_sort(steps, {}, [&](const Step& step) {
    return std::tuple(writes(step) ? values + 1 : depths[step.to], step.kind, step.op);
  });
}

SGDCAST_INLINE void copy(const double* from, size_t count, double* to) {
  size_t k = 0;
  for (; k + 4 <= count; k += 4) store(to + k, load(from + k));
  for (; k < count; ++k) to[k] = from[k];
}

SGDCAST_KERNEL void execute(std::span<const Step> steps, const Tape::Cells* singles, double* cells, size_t copies,
                            double time, const double* const* from, double* const* to) {
  const size_t blocks = (copies + lanes - 1) / lanes;
  for (const Step& step : steps) {
    double* out = cells + step.to;
    const double* a = cells + step.from[0];
    const double* b = cells + step.from[1];
    const double* c = cells + step.from[2];
    switch (step.kind) {
      case Kind::run:
        with_operation(step.op, [&](auto function) __attribute__((always_inline)) {
          for (const Tape::Cells& at : std::span(singles + step.to, singles + step.from[0]))
            cells[at[0]] = function(cells[at[1]], cells[at[2]], cells[at[3]]);
        });
        break;
      case Kind::one:
        *out = operate(step.op, *a, *b, *c);
        break;
      case Kind::each:
        with_operation(step.op, [&](auto function) __attribute__((always_inline)) {
#pragma GCC ivdep
#pragma GCC unroll 2
          for (size_t k = 0; k < blocks * lanes; ++k) out[k] = function(a[k], b[k], c[k]);
        });
        break;
      case Kind::scaled: {
        const double factor = *a;
#pragma GCC ivdep
        for (size_t k = 0; k < blocks * lanes; ++k) out[k] = factor * b[k];
        break;
      }
      case Kind::spread: {
        const Quad value{*a, *a, *a, *a};
        for (size_t k = 0; k < blocks * lanes; k += 4) store(out + k, value);
        break;
      }
      case Kind::sum:
        *out = interleaved_sum(copies, [=](size_t k) { return a[k]; });
        break;
      case Kind::time:
        *out = time;
        break;
      case Kind::read_one:
        *out = from[step.place.array][step.place.offset];
        break;
      case Kind::read_each:
        copy(from[step.place.array] + step.place.offset, copies, out);
        break;
      case Kind::write_one:
        to[step.place.array][step.place.offset] = *a;
        break;
      default:
        copy(a, copies, to[step.place.array] + step.place.offset);
    }
  }
}

}  // namespace

Tape::Tape(const std::vector<Formula>& formulas, size_t copies, const std::vector<Place>& inputs,
           const std::vector<Place>& outputs)
    : copies_(copies), stride_((copies + lanes - 1) / lanes * lanes) {
  const Graph graph(formulas);
  std::vector<Step> once;
  std::vector<bool> is_wide(graph.entries.size());  // The entries are the first values.
  for (size_t e = 0; e < is_wide.size(); ++e) is_wide[e] = graph.entries[e].is_indexed;
  const auto list_of = [&](size_t e) -> std::vector<Step>& {
    return graph.entries[e].has_input || graph.entries[e].has_time ? steps_ : once;
  };
  std::vector<size_t> spread(graph.entries.size());
  const auto wide = [&](size_t e) {
    if (is_wide[e]) return e;
    if (spread[e] == 0) {
      spread[e] = is_wide.size();
      is_wide.push_back(true);
      list_of(e).push_back({Kind::spread, Op::constant, spread[e], {e}});
    }
    return spread[e];
  };
  for (size_t e = 0; e < graph.entries.size(); ++e) {
    const Graph::Entry& entry = graph.entries[e];
    if (entry.op() == Op::constant || entry.is_variable(index_variable)) continue;
    Step step{entry.is_indexed ? Kind::each : Kind::one, entry.op(), e};
    if (entry.is_variable(time_variable)) step.kind = Kind::time;
    if (entry.is_variable(sum_variable)) step.kind = Kind::sum;
    if (entry.is_input())
      step = {entry.is_indexed ? Kind::read_each : Kind::read_one, step.op, e, {}, inputs[entry.input()]};
    std::vector<size_t> arguments = entry.arguments;
    if (step.kind == Kind::each && step.op == Op::multiply) {
      if (is_wide[arguments[0]]) std::swap(arguments[0], arguments[1]);
      if (!is_wide[arguments[0]]) step.kind = Kind::scaled;
    }
    for (size_t k = 0; k < arguments.size(); ++k)
      step.from[k] = step.kind == Kind::one || step.kind == Kind::scaled ? arguments[k] : wide(arguments[k]);
    list_of(e).push_back(step);
  }
  for (size_t k = 0; k < outputs.size(); ++k) {
    const size_t value = outputs[k].is_indexed ? wide(graph.outputs[k]) : graph.outputs[k];
    steps_.push_back(
        {outputs[k].is_indexed ? Kind::write_each : Kind::write_one, Op::constant, 0, {value}, outputs[k]});
  }
  if (std::ranges::count(steps_, Kind::one, &Step::kind) > 64) sort_by_depth(steps_, is_wide.size());
  const std::vector<size_t> places = allot(once, is_wide);
  for (size_t e = 0; e < graph.entries.size(); ++e) {
    const Graph::Entry& entry = graph.entries[e];
    if (entry.op() == Op::constant) cells_[places[e]] = entry.formula.node().value;
    if (entry.is_variable(index_variable)) std::iota(&cells_[places[e]], &cells_[places[e]] + stride_, 1.0);
  }
  execute(once, nullptr, cells_.data(), copies_, 0, nullptr, nullptr);
  join_runs();
}

// Single values come first, then a row that is kept for i, then rows that are used again once their value is dead.
std::vector<size_t> Tape::allot(std::vector<Step>& once, const std::vector<bool>& is_wide) {
  const size_t first_row = (is_wide.size() + lanes - 1) / lanes * lanes;
  std::vector<size_t> places(is_wide.size());
  for (size_t v = 0; v < places.size(); ++v) places[v] = is_wide[v] ? first_row : v;
  std::vector<size_t> uses(is_wide.size());
  for (const std::vector<Step>* list : {&once, &steps_}) {
    for (const Step& step : *list) {
      for (size_t k = 0; k < operands(step); ++k) ++uses[step.from[k]];
    }
  }
  size_t rows = 1;
  std::vector<size_t> free;
  for (std::vector<Step>* list : {&once, &steps_}) {
    std::vector<bool> is_own(is_wide.size());  // What an earlier list made must last.
    for (Step& step : *list) {
      if (step.kind == Kind::each || step.kind == Kind::scaled || step.kind == Kind::spread ||
          step.kind == Kind::read_each) {
        if (free.empty()) free.push_back(first_row + stride_ * rows++);
        places[step.to] = free.back();
        free.pop_back();
        is_own[step.to] = true;
      }
      step.to = places[step.to];
      for (size_t k = 0; k < operands(step); ++k) {
        const size_t value = step.from[k];
        step.from[k] = places[value];
        if (--uses[value] == 0 && is_own[value]) free.push_back(places[value]);
      }
    }
  }
  if (static_cast<double>(rows) * stride_ > 1e8)
    throw InputError("model.dimension", "the formulas would need over 800 MB at once; lower it");
  cells_.resize(first_row + stride_ * rows);
  return places;
}

void Tape::join_runs() {
  std::vector<Step> joined;
  for (const Step& step : steps_) {
    const bool is_single = step.kind == Kind::one || step.kind == Kind::read_one || step.kind == Kind::write_one;
    const bool is_dear = step.op == Op::power || (arity(step.op) == 1 && step.op != Op::negate);
    cost_ += 5 + (is_dear ? 40.0 : 1.0) * (is_single ? 1 : copies_);
    if (step.kind != Kind::one) {
      joined.push_back(step);
      continue;
    }
    if (joined.empty() || joined.back().kind != Kind::run || joined.back().op != step.op)
      joined.push_back({Kind::run, step.op, singles_.size()});
    Cells& cells = singles_.emplace_back();
    for (size_t k = 0; k < cells.size(); ++k)
      cells[k] = static_cast<std::uint32_t>(k == 0 ? step.to : step.from[k - 1]);
    joined.back().from[0] = singles_.size();
  }
  steps_ = std::move(joined);
}

void Tape::run(double time, std::array<const double*, 3> from, std::array<double*, 2> to) {
  execute(steps_, singles_.data(), cells_.data(), copies_, time, from.data(), to.data());
}

}  // namespace sgdcast::typed
