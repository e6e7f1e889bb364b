// The order-parameter equations, and the adjoint that optimises them and the linear recursions.
#include "control/gradient.hpp"
#include "control/merit.hpp"
#include "control/sweep.hpp"
#include "linear/controlled.hpp"
#include "questions/read.hpp"
#include "sgdcast/control.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

const Observer no_observer;

std::string general_committee(const std::string& activation, const std::string& question) {
  return "model = { kind = 'committee', students = 3, teachers = 2, T = [[1.2, 0.3], [0.3, 0.8]], noise_variance = "
         "0.2, teacher_weights = [1.1, 0.6], activation = '" +
         activation + R"(' }
    rule = { learning_rate = [0.2, 0.3, '0.4 - 0.05*t'], weight_decay = 0.05, output_rate = 0.4 }
    start = { R = [[0.3, -0.1], [0.05, 0.4], [-0.2, 0.2]], Q = [[0.9, 0.2, -0.1], [0.2, 0.7, 0.15], [-0.1, 0.15, 1.3]], student_weights = [0.8, -0.9, 0.5] }
    )" + question;
}

Vector differenced_gradient(Sweep& sweep, Vector values) {
  Vector gradient(values.size());
  for (size_t k = 0; k < values.size(); ++k) {
    const double centre = values[k];
    for (const double step : {-1e-6, 1e-6}) {
      values[k] = centre + step;
      gradient[k] += sweep.evaluate(values, {}) / (2 * step);
    }
    values[k] = centre;
  }
  return gradient;
}

TEST_CASE("for every activation the equations follow real SGD, and their adjoint matches finite differences") {
  for (const char* activation : {"erf", "linear", "relu"}) {
    CAPTURE(activation);
    const std::string toml =
        general_committee(activation,
                          "question = { kind = 'curve', times = [2], methods = ['order_parameters', 'simulation'] "
                          "}\nsimulation = { runs = 48, dimension = 4000 }");
    const Result result = answer(toml);
    for (const char* name : {"generalization_error", "R", "Q", "student_weights"})
      CHECK(standard_errors(result.at("simulation"), result.at("order_parameters"), name) < 4.5);

    const Setup setup = read_setup(Problem::from_text(toml).source());
    const auto system = setup.model.flow.make(setup.context())->system({"unit_rates", "weight_decay"});
    ControlledSystem& dynamics = *system;
    CHECK(check_derivatives(dynamics, 0, setup.start.at, Vector{0.3, 0.5, 0.7, 0.1}) < 1e-6);
    const Knots knots{{0, 1, 3}, {0.2, 0.3, 0.1, 0.05, 0.4, 0.2, 0.3, 0.01, 0.1, 0.15, 0.2, 0.02}};
    const ScheduleOptions options;
    Sweep sweep(dynamics, Merit(dynamics, options), knots, 3, {}, {0.08}, no_observer);
    Vector gradient(knots.values.size());
    sweep.evaluate(knots.values, gradient);
    CHECK(relative_error(gradient, differenced_gradient(sweep, knots.values)) < 1e-6);
    const ScheduleGradient continuous = cvodes_gradient(dynamics, knots, 3, 1e-9);
    scale(gradient, continuous.objective);
    CHECK(relative_error(gradient, continuous.gradient) < 1e-5);
  }
}

TEST_CASE("the recursion's adjoint matches finite differences, on data and with momentum") {
  const Setup setup = read_setup(Problem::from_text(R"(
    model = { kind = 'least_squares', data = [[1, 2, 3], [0.5, -1, 1], [2, 0.3, -2], [-1, 1, 0.5], [0.2, 0.4, 2]] }
    rule = { learning_rate = 0.05, batch_size = 2 }
    start = { at = [0.3, -0.2, 0.1], std = 0.2 }
    question = { kind = 'curve', until = 30 })")
                                     .source());
  const auto& model = *setup.model.quadratic;
  for (const Fidelity fidelity : {Fidelity::exact, Fidelity::diagonal, Fidelity::gaussian}) {
    for (const bool momentum : {false, true}) {
      const auto noise = model.noise(fidelity, 100);
      ControlledRecursion system({noise, setup.rule, model.mode_start(setup.start, *noise)}, true, momentum);
      const Knots knots{{1, 7, 30}, momentum ? Vector{0.1, 0.2, 0.05, 0.6, 0.02, 0.4} : Vector{0.1, 0.05, 0.02}};
      const ScheduleOptions options;
      Sweep sweep(system, Merit(system, options), knots, 30, {}, {}, no_observer);
      Vector gradient(knots.values.size());
      sweep.evaluate(knots.values, gradient);
      CHECK(relative_error(gradient, differenced_gradient(sweep, knots.values)) < 1e-7);
    }
  }
}

TEST_CASE("strides over many updates converge on the recursion, and have an exact adjoint") {
  const Setup setup = read_setup(Problem::from_text(R"(
    model = { kind = 'lms', eigenvalues = [1, 0.3], noise_variance = 1 }
    start.at = 10
    question = { kind = 'schedule', until = 40000 })")
                                     .source());
  const auto& model = *setup.model.quadratic;
  const auto noise = model.noise(Fidelity::exact, 100);
  ControlledRecursion system({noise, setup.rule, model.mode_start(setup.start, *noise)}, true, false);
  const Knots knots{{1, 10, 60, 10000, 40000}, {0.2, 0.01, 4e-4, 2e-4, 1e-4}};
  const ScheduleOptions options;
  const Merit merit(system, options);
  const auto error = [&](const Knots& own, double fineness) {
    return std::abs(Sweep(system, merit, own, 40000, {}, {fineness}, no_observer).first_value(own) -
                    Sweep(system, merit, own, 40000, {}, {}, no_observer).first_value(own));
  };
  const Knots ramp{{1, 40000}, {3e-4, 1e-4}};
  // The error has terms in the stride's fourth power, and in its square times the rate.
  CHECK(error(ramp, 0.4) > 4 * error(ramp, 0.2));
  Sweep coarse(system, merit, knots, 40000, {}, {0.8}, no_observer);
  CHECK(coarse.steps() < 100);
  CHECK(error(knots, 0.8) < 1e-3);
  Vector gradient(knots.values.size());
  coarse.evaluate(knots.values, gradient);
  CHECK(relative_error(gradient, differenced_gradient(coarse, knots.values)) < 1e-5);
}

// x' = -u (x - y) / 1000 beside y' = -u (y - 1).
struct TwoRates final : ControlledSystem {
  Vector initial_state() override { return {3, 2}; }
  void rhs(double /*time*/, View x, View u, Span rate) override {
    rate[0] = -u[0] * (x[0] - x[1]) / 1000;
    rate[1] = -u[0] * (x[1] - 1);
  }

  void pull_back(double /*time*/, View x, View u, View costate, Span by_state, Span by_controls) override {
    by_state[0] = -u[0] * costate[0] / 1000;
    by_state[1] = -by_state[0] - u[0] * costate[1];
    by_controls[0] = -costate[0] * (x[0] - x[1]) / 1000 - costate[1] * (x[1] - 1);
  }

  double objective(View x, Span gradient) override {
    gradient[0] = gradient[1] = 1;
    return x[0] + x[1] - 2;
  }
};

TEST_CASE("stabilised steps are of second order, far fewer than classical ones, and have an exact adjoint") {
  TwoRates system;
  const ScheduleOptions options;
  const Knots knots{{0, 1500, 4000}, {1, 2, 0.5}};
  constexpr double integral = 1500 * 1.5 + 2500 * 1.25;  // Of the control.
  const double exact = std::log(2 + 1.0 / 999) - integral / 1000;
  const auto sweep = [&](double share) {
    return Sweep(system, Merit(system, options), knots, 4000, {},
                 {.fineness = 1.7, .has_real_rates = true, .stabilised = share}, no_observer);
  };
  Sweep coarse = sweep(1);
  const double error = std::abs(coarse.first_value(knots) - exact);
  CHECK(error < 5e-3);
  CHECK(error / std::abs(sweep(0.5).first_value(knots) - exact) == near(4, 0.15));
  CHECK(coarse.cost() < sweep(0).cost() / 5);
  Vector gradient(knots.values.size());
  coarse.evaluate(knots.values, gradient);
  CHECK(relative_error(gradient, differenced_gradient(coarse, knots.values)) < 1e-6);
  CHECK(relative_error(gradient, Vector{-0.75, -2, -1.25}) < 5e-3);
}

TEST_CASE("in a long window one mode's optimum is still the greedy schedule, and takes few gradients") {
  const Result result = answer(R"(model = { kind = 'lms', eigenvalues = [2], noise_variance = 1 }
    start.at = 1
    question = { kind = 'schedule', until = 100000, methods = ['optimal', 'greedy'] })");
  CHECK(scalar(result, "optimal", "objective") == near(scalar(result, "greedy", "objective"), 6e-4));
  CHECK(scalar(result, "optimal", "gradient_evaluations") < 120);
  CHECK(result.warnings.empty());
}

TEST_CASE("once a committee has left its plateau, one over its best error grows in proportion to the window") {
  Vector inverse;
  for (const char* window : {"2000", "4000", "20000"}) {
    const Result result = answer(
        "model = { kind = 'committee', students = 2, teachers = 2, noise_variance = 0.01 }\n"
        "question = { kind = 'schedule', methods = ['optimal'], until = " +
        std::string(window) + " }");
    inverse.push_back(1 / scalar(result, "optimal", "objective"));
  }
  CHECK((inverse[2] - inverse[1]) / 16000 == near((inverse[1] - inverse[0]) / 2000, 5e-3));
}

TEST_CASE("the optimum is found where only a narrow band of rates leaves the plateau in time") {
  for (const char* toml :
       {"model = { kind = 'committee', students = 3, teachers = 3, noise_variance = 0.1, T = [[1, 0, 0], [0, 2, 0], "
        "[0, 0, 3]] }\nquestion = { kind = 'schedule', until = 300, methods = ['optimal', 'wsd'] }",
        "model = { kind = 'committee', students = 5, teachers = 5, noise_variance = 0.01 }\n"
        "question = { kind = 'schedule', until = 1500, methods = ['optimal', 'wsd'] }"}) {
    const Result result = answer(toml);
    CHECK(scalar(result, "optimal", "objective") < 0.95 * scalar(result, "wsd", "objective"));
    CHECK(!result.warned("not_converged"));
  }
}

TEST_CASE("more controls never do worse, and no baseline beats the optimum") {
  const std::string committee =
      "model = { kind = 'committee', students = 2, teachers = 2, T = [[1, 0], [0, 3]], noise_variance = 0.1 }\n"
      "start = { R = [[0.1, 0], [0, 0.05]], Q = [[0.5, 0], [0, 0.3]] }\n";
  const std::string lms =
      "model = { kind = 'lms', eigenvalues = [1, 0.02], noise_variance = 0.01 }\nrule.batch_size = 20\nstart.at = 1\n";
  for (const auto& [model, controls] :
       {std::pair(committee, "['unit_rates', 'weight_decay']"), {lms, "['learning_rate', 'momentum']"}}) {
    const Result plain = answer(model +
                                "question = { kind = 'schedule', until = 40, methods = ['optimal', 'constant', "
                                "'linear', 'cosine', 'wsd', 'inverse_time', 'greedy'] }");
    for (const Group& group : plain.groups)
      CHECK(scalar(plain, "optimal", "objective") <= group.at("objective").values[0] * 1.0005);
    const Result wider = answer(
        model + "question = { kind = 'schedule', until = 40, methods = ['optimal'], controls = " + controls + " }");
    CHECK(scalar(wider, "optimal", "objective") < scalar(plain, "optimal", "objective"));
    CHECK(!wider.warned("not_converged"));
  }
}

TEST_CASE("first guesses that diverge do not keep a rectified student from its teacher") {
  for (const std::string until : {"100", "1000"}) {
    const Result result = answer(
        "model = { kind = 'committee', students = 1, teachers = 1, activation = 'relu' }\n"
        "question = { kind = 'schedule', methods = ['optimal'], until = " +
        until + " }");
    CHECK(scalar(result, "optimal", "objective") < 1e-10);
    CHECK(result.warned("precision_floor"));
  }
}

// Against weight decay the best schedule overshoots in a long burst of unstable rates, and lets the decay bring the
// student back. A short burst at the end is a local optimum, above 5e-6. The values are the least that any start has
// given.
TEST_CASE("against weight decay a search uses the whole window, and does not tune its steps' error") {
  const std::string problem =
      "model = { kind = 'committee', students = 2, teachers = 2 }\nrule.weight_decay = 1e-3\n"
      "start = { R = [[8e-7, 3e-7], [1e-7, 6e-7]], Q = [[0.2, 5e-7], [5e-7, 0.4]] }\n";
  for (const auto& [until, best] : {std::pair("900", 3.2777e-6), {"950", 3.2416e-6}, {"1200", 3.1141e-6}}) {
    const Result result =
        answer(problem + "question = { kind = 'schedule', methods = ['optimal'], until = " + until + " }");
    CHECK(scalar(result, "optimal", "objective") == near(best, 1e-3));
    CHECK(scalar(result, "optimal", "gradient_evaluations") < 4000);
    CHECK(result.warnings.empty());
  }
}

TEST_CASE("a spike at the start gets knots of its own, and the rest of the schedule no more") {
  const Result result = answer(
      "model = { kind = 'committee', students = 3, teachers = 3, noise_variance = 0.01 }\n"
      "question = { kind = 'schedule', methods = ['optimal'], until = 1000 }");
  const Vector& knots = values(result, "optimal", "knot");
  CHECK(knots.size() < 200);
  CHECK(knots[1] < 0.1);
  CHECK(result.warnings.empty());
}

TEST_CASE("a search can be interrupted within a sweep") {
  int asked = 0;
  const Result result = run(Problem::from_text("model = { kind = 'committee', students = 10, teachers = 10 }\n"
                                               "question = { kind = 'schedule', methods = ['optimal'], until = 6000 }"),
                            {2, [&](std::string_view, double) { return ++asked < 5; }});
  CHECK(result.interrupted);
}

TEST_CASE("among the many orders of long and short steps, a wider bound never does worse") {
  double narrower = inf;
  for (const std::string bound : {"3", "10", "100"}) {
    const double objective =
        scalar(answer("model = { kind = 'lms', eigenvalues = 'i^-2', dimension = 12, noise_variance = 1 }\n"
                      "rule.batch_size = 1024\nstart.at = 'i'\n"
                      "question = { kind = 'schedule', until = 20, methods = ['optimal'], max_rate = " +
                      bound + " }"),
               "optimal", "objective");
    CHECK(objective < narrower);
    narrower = objective;
  }
}

TEST_CASE("without noise, and with room above the stability limit, the optimum does as well as Chebyshev's steps") {
  constexpr int updates = 8;
  constexpr double low = 0.05;
  const Result result = answer(R"(model = { kind = 'lms', eigenvalues = '0.05 + 0.95*(i - 1)/29', dimension = 30 }
    rule.batch_size = 'all'
    start.at = 1
    question = { kind = 'schedule', until = 8, max_rate = 20, methods = ['optimal'] })");
  double chebyshev = 0;
  for (int i = 0; i < 30; ++i) {
    const double eigenvalue = low + (1 - low) * i / 29;
    double error = 1;
    for (int k = 0; k < updates; ++k)
      error *= 1 - 2 * eigenvalue / (1 + low + (1 - low) * std::cos(pi * (k + 0.5) / updates));
    chebyshev += eigenvalue * error * error / 2;
  }
  CHECK(scalar(result, "optimal", "objective") < chebyshev);
}

}  // namespace
}  // namespace sgdcast::testing
