#include "update/parts.hpp"

#include <numeric>
#include <set>

#include "formula/program.hpp"

namespace sgdcast {

std::vector<Part> independent_parts(const SampledUpdate& update) {
  constexpr size_t none = SIZE_MAX;
  const Program program(update.direction);
  const size_t state = update.direction.size();
  std::vector<size_t> group(update.laws.size() + 1);
  std::iota(group.begin(), group.end(), 0);
  std::vector<std::set<size_t>> draws;
  std::vector<bool> is_linear;
  for (const auto& [op, value, arguments, slot] : program.instructions) {
    std::set<size_t> own;
    if (const auto number = static_cast<size_t>(op == Op::variable ? value : 0); op == Op::variable && number >= state)
      own.insert(number < state + update.rows.columns ? 0 : number - state - update.rows.columns + 1);
    for (size_t k = 0; k < arity(op); ++k) own.insert(draws[arguments[k]].begin(), draws[arguments[k]].end());
    is_linear.push_back(op == Op::add || op == Op::subtract || op == Op::negate ||
                        (op == Op::multiply && draws[arguments[0]].empty()) ||
                        ((op == Op::multiply || op == Op::divide) && draws[arguments[1]].empty()));
    for (const size_t draw : is_linear.back() ? std::set<size_t>() : own)
      std::ranges::replace(group, size_t{group[draw]}, size_t{group[*own.begin()]});
    draws.push_back(std::move(own));
  }

  std::vector<Formula> whole;
  for (const auto& [op, value, at, slot] : program.instructions) {
    const auto argument = [&, &at = at, op = op](size_t k) { return k < arity(op) ? whole[at[k]] : Formula(); };
    whole.push_back(op == Op::constant   ? Formula(value)
                    : op == Op::variable ? Formula::variable(static_cast<size_t>(value))
                                         : apply(op, argument(0), argument(1), argument(2)));
  }
  std::set<size_t> names(group.begin(), group.end());
  names.insert(none);
  std::vector<Part> parts;
  for (const size_t name : names) {
    std::vector<Formula> share;
    for (size_t n = 0; n < whole.size(); ++n) {
      const Op op = program.instructions[n].op;
      const auto& at = program.instructions[n].arguments;
      const auto argument = [&](size_t k) {
        const bool is_factor = (op == Op::multiply || op == Op::divide) && draws[at[k]].empty();
        return k >= arity(op) ? Formula() : is_factor ? whole[at[k]] : share[at[k]];
      };
      const size_t owner = draws[n].empty() ? none : group[*draws[n].begin()];
      share.push_back(is_linear[n] && owner != none ? apply(op, argument(0), argument(1))
                      : owner == name               ? whole[n]
                                                    : 0);
    }
    Part part;
    for (size_t draw = update.rows.empty() ? 1 : 0; draw < group.size(); ++draw) {
      if (group[draw] == name) part.draws.push_back(draw);
    }
    for (size_t i = 0; i < state; ++i) {
      if (share[program.outputs[i]].is(0)) continue;
      part.components.push_back(i);
      part.terms.push_back(share[program.outputs[i]]);
    }
    if (!part.terms.empty()) parts.push_back(std::move(part));
  }
  return parts;
}

// With every draw of the part replaced by the same multiple of one new variable, the degree in that is the total one.
int total_degree(const SampledUpdate& update, const Part& part, const std::function<bool(const Law&)>& counts) {
  const size_t end = first_variable(update, update.laws.size() + 1);
  std::vector<Formula> scaled(end);
  for (size_t k = 0; k < end; ++k) scaled[k] = Formula::variable(k);
  for (const size_t draw : part.draws) {
    if (draw > 0 && counts(update.laws[draw - 1]))
      scaled[first_variable(update, draw)] = scaled[first_variable(update, draw)] * Formula::variable(end);
  }
  int degree = 0;
  for (const Formula& term : part.terms) degree = std::max(degree, term.substitute(scaled).degree(end));
  return degree;
}

}  // namespace sgdcast
