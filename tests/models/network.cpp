#include "network/network.hpp"

#include "formula/program.hpp"
#include "rule/drift.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

struct Case {
  Architecture architecture;
  Vector weights, direction, input, target;

  Case(Hidden hidden, Output output, Loss loss, Random& random)
      : architecture{{5, 6, 3, 2}, hidden, output, loss},
        weights(architecture.weights()),
        direction(weights),
        input(5),
        target(2) {
    for (Vector* each : {&weights, &direction, &input}) random.fill_normal(*each);
    scale(weights, 0.6);
    random.fill_uniform(target);
  }

  Vector moved(double step) const {
    Vector other = weights;
    add_scaled(other, step, direction);
    return other;
  }

  // rate x gradient + curvature x Hessian x direction
  Vector product(const Vector& at, double rate, double curvature, bool full, View goal) const {
    Vector out(at.size());
    Propagator(architecture)
        .accumulate(at.data(), {{}, {&rate, 1}, {&curvature, 1}, direction, full}, input, goal, out.data());
    return out;
  }

  Vector gradient_change(View goal) const {
    Vector change(weights.size());
    for (const double step : {-1e-6, 1e-6}) add_scaled(change, 1 / (2 * step), product(moved(step), 1, 0, false, goal));
    return change;
  }
};

template <class Visit>
void for_each_case(Visit visit) {
  Random random(1, 0);
  for (const Hidden hidden : {Hidden::sigmoid, Hidden::tanh, Hidden::erf, Hidden::relu}) {
    for (const Output output : {Output::linear, Output::sigmoid, Output::softmax}) {
      for (const Loss loss : {Loss::squared, Loss::cross_entropy}) {
        CAPTURE(100 * static_cast<int>(hidden) + 10 * static_cast<int>(output) + static_cast<int>(loss));
        if (loss == Loss::squared || output != Output::linear) visit(Case(hidden, output, loss, random));
      }
    }
  }
}

TEST_CASE("the gradient and both Hessian products match finite differences, for every activation and loss") {
  for_each_case([](const Case& c) {
    Propagator propagator(c.architecture);
    Vector differenced(c.weights.size());
    for (size_t i = 0; i < differenced.size(); ++i) {
      for (const double step : {-1e-5, 1e-5}) {
        Vector weights = c.weights;
        weights[i] += step;
        differenced[i] += propagator.evaluate(weights.data(), c.input, c.target) / (2 * step);
      }
    }
    CHECK(relative_error(c.product(c.weights, 1, 0, false, c.target), differenced) < 1e-7);
    CHECK(relative_error(c.product(c.weights, 0, 1, true, c.target), c.gradient_change(c.target)) < 1e-7);

    // The Gauss-Newton matrix is the Hessian for a target that the network fits (Orr 8.13).
    propagator.evaluate(c.weights.data(), c.input, c.target);
    Vector fitted(propagator.outputs().begin(), propagator.outputs().end());
    if (c.architecture.output == Output::softmax && c.architecture.loss == Loss::cross_entropy)
      scale(fitted, sum(c.target));
    CHECK(relative_error(c.product(c.weights, 0, 1, false, c.target), c.gradient_change(fitted)) < 1e-7);
  });
}

TEST_CASE("the fused momentum step, the curvature's trace and a slice agree with the plain products") {
  for_each_case([](Case c) {
    const double rate = 0.3;
    const double curvature = 0.2;
    const double keep = 0.9;
    Vector step = c.direction;
    Propagator(c.architecture)
        .accumulate(c.weights.data(), {{&keep, 1}, {&rate, 1}, {&curvature, 1}, step, true}, c.input, c.target,
                    step.data());
    Vector expected = c.product(c.weights, rate, curvature, true, c.target);
    add_scaled(expected, keep, c.direction);
    CHECK(relative_error(step, expected) < 1e-14);

    Samples one{Matrix(1, 5), Matrix(1, 2)};
    one.inputs.values = c.input;
    one.targets.values = c.target;
    Matrix line(1, c.weights.size());
    line.values = c.direction;
    const SampledUpdate slice = slice_update(c.architecture, one, c.weights, line);
    Vector point{0.1};
    append(point, slice.rows.values);
    const Program program(slice.direction);
    CHECK(Evaluator(program).at(point)[0] ==
          near(-dot(c.direction, c.product(c.moved(0.1), 1, 0, false, c.target)), 1e-10));

    double trace = 0;
    for (size_t i = 0; i < c.weights.size(); ++i) {
      std::ranges::fill(c.direction, 0);
      c.direction[i] = 1;
      trace += c.product(c.weights, 0, 1, false, c.target)[i];
    }
    CHECK(Propagator(c.architecture).curvature_trace(c.weights.data(), c.input, c.target) == near(trace, 1e-10));
  });
}

std::string on_diabetes(const std::string& kind, const std::string& rest) {
  return "model = { " + kind + ", data = 'data/diabetes.csv', features = ['bmi', 'bp', 's5'], standardize = true }\n" +
         rest;
}

constexpr const char* one_layer = "kind = 'network', layers = [3, 1]";

TEST_CASE("without a hidden layer a network follows least squares, under every rule") {
  for (const char* rule :
       {"momentum = 'adaptive', anneal = { after = 5, offset = 3 }, momentum_ramp = true",
        "momentum = 'adaptive', momentum_cap = true, batch_size = 2", "momentum = 'optimal'",
        "momentum = 0.5, batch_size = '1 + t/4', average_after = 8", "precondition = 'inverse_hessian'",
        "anneal = { after = 'drift', warm_up = 4, switch_back = true }"}) {
    const std::string rest = std::string("start.at = 0\nrule = { learning_rate = 0.2, order = 'sequential', ") + rule +
                             " }\nquestion = { kind = 'curve', times = [60], methods = ['simulation'] }";
    CAPTURE(rule);
    CHECK(relative_error(View(values(answer(on_diabetes(one_layer, rest)), "simulation", "final_weights")).first(4),
                         values(answer(on_diabetes("kind = 'least_squares'", rest)), "simulation", "mean")) < 1e-7);
  }
}

TEST_CASE("conjugate gradient, the on-line eigenvalue and the local prediction find the least-squares answers") {
  const Result exact = answer(on_diabetes(
      "kind = 'least_squares'", "rule.learning_rate = 0.002\nquestion = { kind = 'stability', methods = ['exact'] }"));
  const double least = scalar(exact, "exact", "excess_loss") / scalar(exact, "exact", "misadjustment");
  const Result batch = answer(on_diabetes(
      one_layer, "start.at = 0\nrule.kind = 'conjugate_gradient'\nquestion = { kind = 'curve', times = [15] }"));
  CHECK(values(batch, "simulation", "loss")[0] == near(least, 1e-9));
  const Result power = answer(on_diabetes(one_layer, "question.kind = 'stability'"));
  CHECK(scalar(power, "power_iteration", "largest_eigenvalue") ==
        near(scalar(exact, "exact", "largest_eigenvalue"), 0.03));
  CHECK(scalar(power, "power_iteration", "trace") == near(4, 1e-12));
  const Result local = answer(on_diabetes(one_layer,
                                          "start.at = 0\nrule.learning_rate = 0.002\nquestion = { kind = 'curve', "
                                          "times = [50000], methods = ['small_noise'] }"));
  CHECK(values(local, "small_noise", "excess_loss")[0] ==
        near(scalar(exact, "exact", "excess_loss"), 0.02));  // They differ by order rate x trace.
}

TEST_CASE("the drift ends the search once the gradient is noise, and resumes it when a trend returns") {
  constexpr size_t components = 500;
  DriftSwitch drift(
      components,
      {.by_drift = true, .switch_back = true, .warm_up = 200, .threshold = default_drift_threshold(components)});
  Random random(3, 0);
  Vector gradient(components);
  double t = 0;
  const auto feed = [&](int updates, double trend) {
    for (int k = 0; k < updates; ++k) {
      random.fill_normal(gradient);
      gradient[7] += trend;
      drift.observe(++t, gradient.data(), 1);
    }
  };
  feed(1000, 1);
  CHECK(drift.switches() == 0);
  feed(5000, 0);
  CHECK(drift.switches() == 1);
  CHECK(drift.first_switch() > 1000);
  feed(500, 1);
  CHECK(drift.is_searching());
}

TEST_CASE("a run that diverges is counted, and leaves the others their results") {
  const Result wild = answer(
      "model = { kind = 'network', layers = [1, 1], rows = [[1, 1], [1e100, 1], [0.5, 1], [2, 0]] "
      "}\nrule.learning_rate = 0.01\nstart.at = 0\n"
      "question = { kind = 'curve', times = [1] }\nsimulation.runs = 40");
  const double lost = std::ranges::count(values(wild, "simulation", "final_loss"), inf);
  CHECK(lost > 0);
  CHECK(lost < 25);
  CHECK(scalar(wild, "simulation", "diverged_fraction") == near(lost / 40, 1e-12));
  CHECK(values(wild, "simulation", "loss")[0] == inf);
  CHECK(wild.warned("unstable"));
}

TEST_CASE("layers, labels and start weights must match the data") {
  const std::string rest = "rule.learning_rate = 0.1\nquestion = { kind = 'curve', until = 5 }\n";
  CHECK_MENTIONS(refusal(on_diabetes("kind = 'network', layers = [4, 1]", rest)), "the data has 3 features");
  CHECK_MENTIONS(refusal(on_diabetes("kind = 'network', layers = [3, 5]", rest)), "214 different labels");
  CHECK_MENTIONS(refusal(on_diabetes("kind = 'network', layers = [3, 1], output = 'sigmoid'", rest)), "from 25 to 346");
  CHECK_MENTIONS(refusal(on_diabetes(one_layer, rest + "start.at = [1, 2]")), "needs 4 values");
}

}  // namespace
}  // namespace sgdcast::testing
