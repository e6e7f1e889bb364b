// Any text is a formula or an InputError, and the two ways of evaluating a formula agree.
#include <cstdlib>

#include "formula/breakpoints.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace sgdcast;
  try {
    const Formula formula = parse_formula({data, size}, scope_of({"t"}));
    for (const Formula& each : {formula, formula.derivative(0)}) {
      const double batched = evaluate(each, Vector{0.75, -2})[0];
      const double single = formula_schedule(each)->at(0.75);
      if (or_inf(batched) != or_inf(single)) std::abort();
    }
    if (!std::ranges::is_sorted(formula_schedule(formula)->breakpoints(0.5, 3))) std::abort();
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
