// Spectra whose slow modes are lumped, against the recursion over every mode.
#include "linear/lumping.hpp"

#include "questions/read.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

LinearProblem spectrum(const std::string& eigenvalues, const std::string& rule) {
  const Setup setup = read_setup(
      Problem::from_text(
          "model = { kind = 'lms', dimension = 3000, noise_variance = 0.1, eigenvalues = '" + eigenvalues +
          "' }\nstart = { at = 'cos(i)/sqrt(i)', std = 0.01 }\nquestion = { kind = 'curve', until = 400 }\nrule = { " +
          rule + " }")
          .source());
  const auto& model = *setup.model.quadratic;
  const auto noise = model.noise(Fidelity::exact, 400);
  return {noise, setup.rule, model.mode_start(setup.start, *noise)};
}

TEST_CASE("lumping slow modes changes a curve by rounding alone") {
  for (const char* eigenvalues : {"i^-1.5", "exp(-i/8)/5", "1e-5*(1 + sin(i))", "if(i < 3, 1, 1e-12)"}) {
    for (const char* rule :
         {"learning_rate = 0.2", "learning_rate = '0.2*(1 + sin(t))/(1 + t/50)', batch_size = 3",
          "learning_rate = 0.03, momentum = 0.9", "learning_rate = 0.1, momentum = 0.5, average_after = 0",
          "learning_rate = 0.3, anneal = { after = 100 }", "learning_rate = 0.8"}) {
      CAPTURE(std::string(eigenvalues));
      CAPTURE(std::string(rule));
      const LinearProblem problem = spectrum(eigenvalues, rule);
      const std::optional<LinearProblem> fewer = lump_slow_modes(problem, 400, {});
      CHECK(fewer.value_or(problem).noise->modes() < 1500);

      MomentRecursion recursion(problem.noise, problem.rule);
      const bool averages = problem.rule.average_after.has_value();
      Vector state = recursion.initial(problem.start);
      Vector scratch(state.size());
      if (averages) recursion.begin_averaging(state);
      for (int t = 1; t <= 400; ++t) recursion.advance(problem.rule.at(t), state, scratch, averages);
      const LinearMeasures expected = recursion.measure(state, averages ? 401 : 0);
      const LinearMeasures got = exact_curve(problem, Vector{400})[0];
      CHECK(got.mean_square == near(expected.mean_square, 1e-11));
      CHECK(got.excess_loss == near(expected.excess_loss, 1e-11));
      CHECK(got.mean.empty());
    }
  }
}

TEST_CASE("a loss that only tiny modes carry keeps its digits") {
  const auto loss = [](const std::string& tiny) {
    const Result result =
        answer("model = { kind = 'lms', dimension = 1001, noise_variance = 0, eigenvalues = 'if(i == 1, 1, " + tiny +
               ")' }\nstart.at = 'i == 1'\nrule.learning_rate = 0.3\nquestion = { kind = 'curve', times = [1000], "
               "methods = ['exact'] }");
    return values(result, "exact", "excess_loss")[0];
  };
  // Each tiny mode gathers rate^2 times its eigenvalue times the sum of the first mode's mean squares, and together
  // they feed that mode in the same proportion.
  const double gathered = 0.09 / (1 - (1 - 0.6 + 3 * 0.09));
  CHECK(loss("1e-18") == near(1000 * gathered * (1 + gathered) * 1e-36 / 2, 1e-10));
}

TEST_CASE("modes that relax within the run are not lumped") {
  CHECK_FALSE(lump_slow_modes(spectrum("1", "learning_rate = 3e-4"), 1e5, {}));
  CHECK_FALSE(lump_slow_modes(spectrum("i^-2", "learning_rate = 1e-4, precondition = 'inverse_hessian'"), 400, {}));
}

}  // namespace
}  // namespace sgdcast::testing
