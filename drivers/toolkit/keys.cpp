#include "toolkit/keys.hpp"

#include <algorithm>
#include <array>

#include "grid/option.hpp"

namespace sgdcast {
namespace {

std::string key_of(Option option) {
  constexpr std::array keys{"model",           "model.drift", "model.diffusion", "start.at",   "question.times",
                            "question.target", "grid",        "grid.bounds",     "grid.walls", "grid.cells",
                            "grid.tolerance"};
  return keys.at(static_cast<size_t>(option));
}

std::string in_keys(std::string text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> names{
      {{"`bounds`", "grid.bounds"},
       {"`walls`", "grid.walls"},
       {"`cells`", "grid.cells"},
       {"`tolerance`", "grid.tolerance"},
       {"`integrator`", "fokker_planck.integrator"},
       {"`relative`", "ode.tolerance"},
       {"`method`", "ode.integrator"},
       {"`highest`", "question.max_rate"},
       {"`start`", "start.at"}}};
  for (const auto& [member, key] : names) {
    for (size_t at = text.find(member); at != std::string::npos; at = text.find(member, at))
      text.replace(at, member.size(), key);
  }
  return text;
}

}  // namespace

void rethrow_with_keys() {
  try {
    throw;
  } catch (const OptionError& error) {
    throw InputError(key_of(error.option()), in_keys(error.what()));
  } catch (const SolverError& error) {
    throw SolverError(in_keys(error.what()));
  }
}

}  // namespace sgdcast
