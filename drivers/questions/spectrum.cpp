// The question spectrum: its keys, its methods and its answer.
#include <fmt/format.h>

#include "core/names.hpp"
#include "output/facts.hpp"
#include "phase/solve.hpp"
#include "questions/grid.hpp"
#include "questions/grid_momentum.hpp"
#include "spectrum/solve.hpp"

namespace sgdcast {
namespace {

constexpr double max_modes = 30;

void read_spectrum(const Section& question, Setup& setup) {
  setup.question.modes = static_cast<size_t>(question.number("modes", Range::count(1, max_modes), 4));
  close_names(
      setup, {"mode", "decay_rate", "slowest_rate", "frequency", "left_real", "left_imag", "right_real", "right_imag"});
  if (!question.has("target")) return;
  read_target(question, setup);
  if (!setup.question.targets.empty() && target_of(setup).motion)
    question.fail("target", "the target of a spectrum may not depend on t");
}

std::string spectrum_answer(const Result& /*result*/, const Group& best) {
  const Vector rates = best.at("decay_rate").read(0, best.at("mode").size());
  const double frequency = best.at("frequency").read(0, 1)[0];
  std::string text = fmt::format("The slowest mode decays at the rate {}, by a factor e in a time of {}",
                                 format_number(rates[0]), format_number(1 / rates[0]));
  if (frequency > 0) text += fmt::format(", and has the period {}", format_number(2 * pi / frequency));
  text += fmt::format(" ({}).", best.name);
  std::vector<std::string> others(std::min<size_t>(rates.size(), 6) - 1);
  for (size_t k = 0; k < others.size(); ++k) others[k] = format_number(rates[k + 1]);
  if (others.empty()) return text;
  return text + fmt::format("\nThe next {} {}.", others.size() == 1 ? "rate is" : "rates are", listed(others, " and "));
}

template <bool IsExact>
void solve_spectrum(const Task& task) {
  const Setup& setup = task.setup;
  const GridOptions options = task.grid();
  const SpectrumProblem problem{density_problem(setup), target_of(setup), setup.question.modes};
  SpectrumSolution solution;
  if (setup.rule.has_momentum()) {
    solution = momentum_spectrum(MomentumViews(task, IsExact).ball(), problem, options, task.observer);
  } else if (IsExact) {
    if (!problem.target && diverges(setup))
      throw SolverError("at this rate the weight diverges with probability one; lower rule.learning_rate");
    solution = chain_spectrum(*task.view(setup.model.chain, task.context()), problem, options, task.observer);
  } else {
    solution = diffusion_spectrum(*task.view(setup.model.diffusion, task.context())->equation, problem, options,
                                  task.observer);
  }
  if (!IsExact)
    solution.summary.model_error = quadrature_error(*diffusion_view(setup, setup.settings.approximation.form), setup);
  store_solution(task, solution);
}

}  // namespace

const QuestionKind spectrum_question{.name = "spectrum",
                                     .keys = {"modes", "target"},
                                     .read = read_spectrum,
                                     .answer = spectrum_answer,
                                     .headlines = {{{"decay_rate"}}},
                                     .settles = true};

std::vector<Method> spectrum_methods() {
  return {exact_row(spectrum_question, solve_spectrum<true>),
          fokker_planck_row(spectrum_question, solve_spectrum<false>)};
}

}  // namespace sgdcast
