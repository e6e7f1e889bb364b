#include "typed/graph.hpp"

#include <bit>

#include "formula/breakpoints.hpp"

namespace sgdcast::typed {
namespace {

Formula sum_node(const Formula& term) {
  return Formula(std::make_shared<Formula::Node>(
      Formula::Node{Op::variable, sum_variable, {term.shared()}, term.node().depth + 1}));
}

// In pairs, which keeps the formula shallow.
Formula total(std::span<const Formula> terms) {
  if (terms.size() < 2) return terms.empty() ? 0 : terms[0];
  return total(terms.first(terms.size() / 2)) + total(terms.subspan(terms.size() / 2));
}

bool is_choice(Op op) { return op == Op::select || op == Op::min || op == Op::max; }

}  // namespace

Formula sum_over(const Formula& term, size_t copies) {
  return is_indexed(term) ? sum_node(term) : static_cast<double>(copies) * term;
}

Graph::Graph(const std::vector<Formula>& formulas) {
  for (const Formula& formula : formulas) outputs.push_back(add(formula));
}

size_t Graph::add(const Formula& formula) {
  const Formula::Node& node = formula.node();
  if (const auto known = by_node_.find(&node); known != by_node_.end()) return known->second;
  Entry entry{formula};
  const bool is_sum = entry.is_variable(sum_variable);
  entry.is_indexed = node.op == Op::variable && std::fmod(node.value, 2) == 1;
  entry.has_time = entry.is_variable(time_variable);
  entry.has_input = entry.is_input();
  for (size_t k = 0; k < (is_sum ? 1 : arity(node.op)); ++k) {
    const Entry& below = entries[entry.arguments.emplace_back(add(formula.argument(k)))];
    entry.is_indexed = entry.is_indexed || (below.is_indexed && !is_sum);
    entry.has_time = entry.has_time || below.has_time;
    entry.has_input = entry.has_input || below.has_input;
  }
  std::vector<size_t> key = entry.arguments;
  if (node.op == Op::add || node.op == Op::multiply) std::ranges::sort(key);
  const auto [place, is_new] =
      by_content_.emplace(std::tuple(node.op, std::bit_cast<std::uint64_t>(node.value), key), entries.size());
  if (is_new) entries.push_back(std::move(entry));
  return by_node_[&node] = place->second;
}

std::vector<size_t> Graph::inputs() const {
  std::vector<size_t> all;
  for (const Entry& entry : entries) {
    if (entry.is_input()) all.push_back(entry.input());
  }
  return all;
}

bool is_indexed(const Formula& formula) { return Graph({formula}).entries.back().is_indexed; }

std::vector<Formula> rewritten(const std::vector<Formula>& formulas,
                               const std::function<std::optional<Formula>(const Formula& part)>& replacement) {
  const Graph graph(formulas);
  std::vector<Formula> parts;
  parts.reserve(graph.entries.size());
  for (const Graph::Entry& entry : graph.entries) {
    std::array<Formula, 3> below;
    for (size_t k = 0; k < entry.arguments.size(); ++k) below[k] = parts[entry.arguments[k]];
    parts.push_back(replacement(entry.formula)
                        .value_or(entry.arguments.empty()      ? entry.formula
                                  : entry.op() == Op::variable ? sum_node(below[0])
                                                               : apply(entry.op(), below[0], below[1], below[2])));
  }
  std::vector<Formula> all(formulas.size());
  for (size_t k = 0; k < all.size(); ++k) all[k] = parts[graph.outputs[k]];
  return all;
}

std::vector<Formula> gradient_of(const Formula& formula, size_t count) {
  struct Adjoint {
    std::vector<Formula> terms;
    std::vector<Formula> from_copies;  ///< To be summed over them.
    bool may_be_idle = false;          ///< In a branch that is not taken it may have no value.
  };
  const Graph graph({formula});
  std::vector<Adjoint> adjoints(graph.entries.size());
  adjoints.back().terms = {1};
  std::vector<Formula> gradient(count);
  for (size_t e = adjoints.size(); e-- > 0;) {
    const Graph::Entry& entry = graph.entries[e];
    const Adjoint own = std::move(adjoints[e]);
    const Formula spread = total(own.from_copies);
    const Formula adjoint = total(own.terms) + (spread.is(0) ? spread : sum_node(spread));
    if (entry.is_input() && entry.input() < count) gradient[entry.input()] = adjoint;
    for (size_t k = 0; k < entry.arguments.size() && !adjoint.is(0); ++k) {
      const Graph::Entry& argument = graph.entries[entry.arguments[k]];
      if (!argument.has_input) continue;
      std::array<Formula, 3> change;
      change[k] = adjoint;
      Formula term = entry.op() == Op::variable ? adjoint : differentiate(entry.formula, change);
      if (own.may_be_idle && term.shared() != adjoint.shared()) term = apply(Op::select, adjoint, term, 0);
      Adjoint& below = adjoints[entry.arguments[k]];
      below.may_be_idle = below.may_be_idle || own.may_be_idle || is_choice(entry.op());
      (entry.is_indexed && !argument.is_indexed ? below.from_copies : below.terms).push_back(term);
    }
  }
  return gradient;
}

Vector breakpoints_of(const std::vector<Formula>& formulas, size_t copies, double end) {
  constexpr size_t most_searched_copies = 2000;
  const Graph graph(formulas);
  std::vector<Formula> parts = formulas;
  std::vector<Formula> by_copy;  // The largest parts that depend on t and i alone.
  std::vector<bool> has_sum;
  const auto is_bare = [&](size_t e) { return !graph.entries[e].has_input && !has_sum[e]; };
  const auto note = [&](size_t e) {
    const Graph::Entry& entry = graph.entries[e];
    if (is_bare(e) && entry.is_indexed && entry.formula.degree(time_variable) == Formula::rough)
      by_copy.push_back(entry.formula);
  };
  for (const Graph::Entry& entry : graph.entries) {
    if (entry.is_variable(sum_variable)) parts.push_back(entry.formula.argument(0));
    has_sum.push_back(entry.is_variable(sum_variable) ||
                      std::ranges::any_of(entry.arguments, [&](size_t e) -> bool { return has_sum[e]; }));
    if (!is_bare(has_sum.size() - 1)) std::ranges::for_each(entry.arguments, note);
  }
  std::ranges::for_each(graph.outputs, note);
  Vector times = find_breakpoints(Program(parts), time_variable, 0, end);
  for (size_t i = 1; i <= copies && copies <= most_searched_copies && !by_copy.empty(); ++i) {
    std::vector<Formula> own;
    own.reserve(by_copy.size());
    for (const Formula& part : by_copy)
      own.push_back(part.substitute(std::array{Formula::variable(time_variable), Formula(static_cast<double>(i))}));
    times = merge_times(times, find_breakpoints(Program(own), time_variable, 0, end));
    if (times.size() > max_breakpoints) throw InputError("the copies have too many jumps in t; shorten the window");
  }
  return times;
}

}  // namespace sgdcast::typed
