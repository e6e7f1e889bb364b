// The moment recursions against the literal update, averaged over every batch that can be drawn.
#include <fmt/format.h>

#include "linear/curves.hpp"
#include "questions/read.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

struct Sample {
  Vector x;
  double y;
  double probability;
};

// A model with two weights, as its TOML and as a finite list of samples.
struct Finite {
  std::string toml;
  std::vector<Sample> samples;

  Matrix hessian() const {
    Matrix h(2, 2);
    for (const Sample& s : samples) {
      for (size_t i = 0; i < 2; ++i) add_scaled(h.row(i), s.probability * s.x[i], s.x);
    }
    return h;
  }

  Vector optimum() const {
    Vector right(2);
    for (const Sample& s : samples) add_scaled(right, s.probability * s.y, s.x);
    return solve(hessian(), right).value();
  }
};

Finite four_rows() {
  return {"model = { kind = 'least_squares', data = [[0.5, 1], [-1, 0.3], [2, -1], [0.2, 2]] }\n",
          {{{0.5, 1}, 1, 0.25}, {{-1, 1}, 0.3, 0.25}, {{2, 1}, -1, 0.25}, {{0.2, 1}, 2, 0.25}}};
}

// Three Gauss-Hermite points an input have the Gaussian's moments up to the fifth, and the recursion sees four.
Finite gaussian() {
  Finite model{"model = { kind = 'lms', covariance = [[1, 0.5], [0.5, 1.25]], noise_variance = 0.25 }\n"};
  const std::vector<std::pair<double, double>> points{{-std::sqrt(3), 1.0 / 6}, {0, 2.0 / 3}, {std::sqrt(3), 1.0 / 6}};
  for (const auto& [a, p] : points) {
    for (const auto& [b, q] : points) {
      for (const double noise : {-0.5, 0.5}) model.samples.push_back({{a, a / 2 + b}, noise, p * q / 2});
    }
  }
  return model;
}

struct Step {
  double rate;
  double momentum = 0;
  double optimal = 0;   ///< Times the mean Hessian, taken from the momentum.
  double adaptive = 0;  ///< The same for the batch's.
  int batch = 1;        ///< 1, 2, or 0 for all.
  bool precondition = false;
};

// The state is (weights, last step, sum of iterates, 1), on which an update is a matrix.
constexpr size_t step_at = 2;
constexpr size_t sum_at = 4;
constexpr size_t one_at = 6;

Matrix update_matrix(const Finite& model, const Step& step, const std::vector<Sample>& batch) {
  const Matrix hessian = model.hessian();
  Matrix gradient(2, 7);
  Matrix change(2, 7);
  for (size_t i = 0; i < 2; ++i) {
    change(i, step_at + i) = step.momentum;
    add_scaled(change.row(i).subspan(step_at, 2), -step.optimal, hessian.row(i));
    for (const Sample& s : batch) {
      add_scaled(gradient.row(i).first(2), s.probability * s.x[i], s.x);
      gradient(i, one_at) -= s.probability * s.x[i] * s.y;
      add_scaled(change.row(i).subspan(step_at, 2), -step.adaptive * s.probability * s.x[i], s.x);
    }
  }
  add_scaled(change.values, -step.rate, (step.precondition ? solve(hessian, gradient).value() : gradient).values);
  Matrix a = identity(7);
  for (size_t i = 0; i < 2; ++i) {
    std::ranges::copy(change.row(i), a.row(step_at + i).begin());
    add_scaled(a.row(i), 1, change.row(i));
    add_scaled(a.row(sum_at + i), 1, a.row(i));
  }
  return a;
}

// E zz' after one update.
Matrix stepped(const Finite& model, const Step& step, const Matrix& moments) {
  Matrix next(7, 7);
  const auto add = [&](double probability, const std::vector<Sample>& batch) {
    const Matrix a = update_matrix(model, step, batch);
    add_scaled(next.values, probability, multiply(multiply(a, moments), transpose(a)).values);
  };
  if (step.batch == 0) add(1, model.samples);
  for (const Sample& s : model.samples) {
    if (step.batch == 1) add(s.probability, {{s.x, s.y, 1}});
    if (step.batch != 2) continue;
    for (const Sample& r : model.samples) add(s.probability * r.probability, {{s.x, s.y, 0.5}, {r.x, r.y, 0.5}});
  }
  return next;
}

struct Case {
  std::string rule;
  Step (*step)(double t);
  double annealed_after = -1;
  double average_after = inf;
};

Group literal_curve(const Finite& model, const Case& each, int until) {
  const Vector start{1, -0.5, 0, 0, 0, 0, 1};
  Matrix moments(7, 7);
  for (size_t i = 0; i < 7; ++i) add_scaled(moments.row(i), start[i], start);
  moments(0, 0) += 0.25;
  const Vector optimum = model.optimum();
  Vector mean;
  Vector mean_square;
  Vector excess_loss;
  for (int t = 0; t <= until; ++t) {
    if (t > 0) moments = stepped(model, each.step(t), moments);
    Matrix event = identity(7);
    Matrix error(2, 7);
    for (size_t i = 0; i < 2; ++i) {
      if (t == each.annealed_after) event(step_at + i, step_at + i) = 0;
      if (t <= each.average_after) std::ranges::copy(event.row(i), event.row(sum_at + i).begin());
      error(i, sum_at + i) = 1 / std::max(1.0, t - each.average_after + 1);
      error(i, one_at) = -optimum[i];
    }
    moments = multiply(multiply(event, moments), transpose(event));
    const Matrix half = multiply(error, moments);
    const Matrix second = multiply(half, transpose(error));
    append(mean, Vector{half(0, one_at) + optimum[0], half(1, one_at) + optimum[1]});
    mean_square.push_back(second(0, 0) + second(1, 1));
    excess_loss.push_back(dot(second.values, model.hessian().values) / 2);
  }
  return {.variables = {{.name = "mean", .values = mean},
                        {.name = "mean_square", .values = mean_square},
                        {.name = "excess_loss", .values = excess_loss}}};
}

std::vector<Case> rules() {
  return {
      {"learning_rate = 0.1", [](double) { return Step{0.1}; }},
      {"learning_rate = '0.2/sqrt(t)', momentum = '0.5 - 1/t'",
       [](double t) { return Step{0.2 / std::sqrt(t), 0.5 - 1 / t}; }},
      {"learning_rate = { times = [2, 6], values = [0.2, 0] }",
       [](double t) { return Step{std::clamp(0.3 - t / 20, 0.0, 0.2)}; }},
      {"learning_rate = 0.1, batch_size = 'if(t < 7, 1, 2.5)'",
       [](double t) { return Step{.rate = 0.1, .batch = t < 7 ? 1 : 2}; }},
      {"learning_rate = 0.3, batch_size = 'all', momentum = 0.5", [](double) { return Step{0.3, 0.5, 0, 0, 0}; }},
      {"learning_rate = 0.05, momentum = 0.7, momentum_ramp = true",
       [](double t) { return Step{0.05, 0.7 * (t - 1) / t}; }},
      {"learning_rate = 0.1, momentum = 0.4, precondition = 'inverse_hessian'",
       [](double) { return Step{.rate = 0.1, .momentum = 0.4, .precondition = true}; }},
      {"learning_rate = 0.1, momentum = 0.6, anneal = { after = 3, offset = 1.5 }",
       [](double t) { return t <= 3 ? Step{0.1} : Step{0.1 / (t - 1.5), 0.6}; }, 3},
      {"learning_rate = 0.1, momentum = 'optimal', anneal = { after = 2 }",
       [](double t) { return t <= 2 ? Step{0.1} : Step{0.1 / (t - 2), 1, 0.1}; }, 2},
      {"learning_rate = 0.05, momentum = 'adaptive'", [](double) { return Step{0.05, 1, 0, 0.05}; }},
      {"learning_rate = 0.1, momentum = 'adaptive', anneal = { after = 2 }, momentum_ramp = true, batch_size = 2",
       [](double t) {
         const double ramp = t <= 2 ? 0 : (t - 3) / (t - 2);
         return Step{0.1 / std::max(1.0, t - 2), ramp, 0, 0.1 * ramp, 2};
       },
       2},
      {"learning_rate = 0.1, average_after = 0", [](double) { return Step{0.1}; }, -1, 0},
      {"learning_rate = 0.1, average_after = 3, momentum = 0.5", [](double) { return Step{0.1, 0.5}; }, -1, 3},
      {"learning_rate = 0.1, average_after = 2, momentum = 'adaptive', anneal = { after = 4 }",
       [](double t) { return t <= 4 ? Step{0.1} : Step{0.1 / (t - 4), 1, 0, 0.1}; }, 4, 2},
  };
}

TEST_CASE("under every rule, exact and simulation follow the literal update") {
  for (const Finite& model : {four_rows(), gaussian()}) {
    for (const Case& each : rules()) {
      INFO(model.toml, each.rule);
      const Result result = answer(model.toml + "rule = { " + each.rule + R"( }
        start = { at = [1, -0.5], std = [0.5, 0] }
        question = { kind = "curve", until = 8, methods = ["exact", "simulation"] }
        simulation.runs = 40000)");
      const Group literal = literal_curve(model, each, 8);
      for (const Variable& variable : literal.variables) {
        INFO(variable.name);
        CHECK(relative_error(values(result, "exact", variable.name), variable.values) < 1e-12);
        CHECK(standard_errors(result.at("simulation"), literal, variable.name) < 4.5);
      }
    }
  }
}

// The weight after `rows` of x = (1, 2, 3), y = (1, 0, 2), from zero, under capped adaptive momentum.
double capped_weight(const std::vector<int>& rows) {
  const double rate = 0.2;
  double weight = 0;
  double step = 0;
  for (const int row : rows) {
    const double x = row + 1;
    const double y = Vector{1, 0, 2}[row];
    step = step * (1 - std::min(1.0, rate * x * x)) + rate * (y - weight * x) * x;
    weight += step;
  }
  return weight;
}

TEST_CASE("the rules without a recursion are simulated as they are defined") {
  const auto simulated = [](std::string_view order, int until) {
    return answer(fmt::format(R"(
      model = {{ kind = "least_squares", data = [[1, 1], [2, 0], [3, 2]], intercept = false }}
      rule = {{ learning_rate = 0.2, momentum = "adaptive", momentum_cap = true, order = "{}" }}
      question = {{ kind = "curve", times = [{}] }}
      simulation.runs = 40000)",
                              order, until));
  };
  CHECK(values(simulated("sequential", 5), "simulation", "mean")[0] == near(capped_weight({0, 1, 2, 0, 1}), 1e-14));

  std::vector<int> rows{0, 1, 2, 0, 1, 2};
  double mean = 0;
  do {
    do {
      mean += capped_weight(rows) / 36;
    } while (std::next_permutation(rows.begin() + 3, rows.end()));
  } while (std::next_permutation(rows.begin(), rows.begin() + 3));
  const Result shuffled = simulated("shuffled", 6);
  CHECK(std::abs(values(shuffled, "simulation", "mean")[0] - mean) <
        4 * values(shuffled, "simulation", "mean_stderr")[0]);
}

// The spectral radius of the update of the second moments of (weights, last step).
double growth(const Finite& model, const Step& step) {
  Matrix map(16, 16);
  for (size_t k = 0; k < 16; ++k) {
    Matrix unit(7, 7);
    unit(k / 4, k % 4) = 1;
    const Matrix image = stepped(model, step, unit);
    for (size_t m = 0; m < 16; ++m) map(m, k) = image(m / 4, m % 4);
  }
  double radius = 0;
  for (const std::complex<double> value : eigenvalues(map)) radius = std::max(radius, std::abs(value));
  return radius;
}

TEST_CASE("at max_rate the literal update is on the edge of growth, and below it settles as predicted") {
  const std::vector<Case> cases{
      {"momentum = 0", [](double rate) { return Step{rate}; }},
      {"momentum = 0.8", [](double rate) { return Step{rate, 0.8}; }},
      {"momentum = -0.5", [](double rate) { return Step{rate, -0.5}; }},
      {"momentum = 0.3, batch_size = 2", [](double rate) { return Step{rate, 0.3, 0, 0, 2}; }},
      {"momentum = 0.3, batch_size = 'all'", [](double rate) { return Step{rate, 0.3, 0, 0, 0}; }},
      {"precondition = 'inverse_hessian'", [](double rate) { return Step{.rate = rate, .precondition = true}; }},
      {"momentum = 'optimal', batch_size = 2", [](double rate) { return Step{rate, 1, rate, 0, 2}; }},
      {"momentum = 'adaptive', batch_size = 2", [](double rate) { return Step{rate, 1, 0, rate, 2}; }}};
  for (const Finite& model : {four_rows(), gaussian()}) {
    for (const Case& each : cases) {
      INFO(model.toml, each.rule);
      const auto ask = [&](double rate, std::string_view question) {
        return answer(fmt::format("{}rule = {{ learning_rate = {}, {} }}\nquestion = {{ methods = ['exact'], {} }}",
                                  model.toml, rate, each.rule, question));
      };
      const double limit = scalar(ask(0.01, "kind = 'stability'"), "exact", "max_rate");
      CAPTURE(limit);
      if (limit == 0) {
        CHECK(growth(model, each.step(1e-3)) > 1);
        continue;
      }
      CHECK(growth(model, each.step(limit * (1 - 1e-6))) < 1);
      CHECK(growth(model, each.step(limit * (1 + 1e-6))) > 1);
      const Result settled = ask(limit / 2, "kind = 'stability'");
      const Result curve = ask(limit / 2, "kind = 'curve', times = [20000]");
      for (const char* name : {"mean_square", "excess_loss"}) {
        CHECK(std::abs(scalar(settled, "exact", name) - values(curve, "exact", name)[0]) <
              1e-9 * scalar(settled, "exact", name) + 1e-25);
      }
    }
  }
}

LinearProblem diabetes(std::string_view settings, double products) {
  const std::string toml = fmt::format(
      "question = {{ kind = 'curve', until = 1 }}\n{}\n[model]\nkind = 'least_squares'\ndata = 'data/diabetes.csv'\n"
      "standardize = true",
      settings);
  const Setup setup = read_setup(Problem::from_text(toml, source_folder() / "examples").source());
  const auto& model = *setup.model.quadratic;
  const auto noise = model.noise(Fidelity::exact, products);
  return {noise, setup.rule, model.mode_start(setup.start, *noise)};
}

TEST_CASE("the table of fourth moments and the pass over the rows give the same curve") {
  const char* rule = "rule = { learning_rate = 0.005, momentum = 0.5 }";
  const LinearProblem by_rows = diabetes(rule, 1);
  const LinearProblem by_table = diabetes(rule, 1e6);
  REQUIRE(by_table.noise->cost() < by_rows.noise->cost());
  CHECK(exact_curve(by_rows, Vector{300})[0].excess_loss ==
        near(exact_curve(by_table, Vector{300})[0].excess_loss, 1e-12));
}

TEST_CASE("leaping to far times agrees with stepping there") {
  const Vector times{0, 10, 999, 5000, 20001};
  for (const char* rate : {"0.0002", "0.1"}) {
    LinearProblem problem = diabetes(fmt::format("rule.learning_rate = {}", rate), 1e6);
    REQUIRE(can_leap(problem.rule));
    const LinearCurve leapt = exact_curve(problem, times);
    problem.rule.rate = piecewise_linear({0, 1, 2}, {0, std::stod(rate), std::stod(rate)});
    REQUIRE_FALSE(can_leap(problem.rule));
    const LinearCurve stepped = exact_curve(problem, times);
    for (size_t j = 0; j < times.size(); ++j) {
      CHECK(leapt[j].excess_loss == near(stepped[j].excess_loss, 1e-8));
      CHECK(leapt[j].mean_square == near(stepped[j].mean_square, 1e-8));
      CHECK(distance_l1(leapt[j].mean, stepped[j].mean) < 1e-10 * sum_abs(stepped[0].mean));
    }
  }
}

TEST_CASE("the adjoint of one update is its transpose, with the derivatives in rate and momentum") {
  const LinearProblem problem = diabetes("rule = { learning_rate = 0.01, momentum = 0.5, batch_size = 2 }", 1);
  MomentRecursion recursion(problem.noise, problem.rule);
  const Update update = problem.rule.at(1);
  const auto change = [&](const Update& each, View state) {
    Vector out(state.size());
    recursion.change(each, state, out);
    return out;
  };
  // States that the recursion reaches have the symmetries that it relies on.
  Vector state = recursion.initial(problem.start);
  for (int t = 0; t < 3; ++t) add_scaled(state, 1, change(update, state));
  const Vector direction = change(update, state);
  const Vector costate = change(update, direction);
  Vector gradient(state.size());
  const auto [by_rate, by_momentum, by_batch] = recursion.pull_back(update, state, costate, gradient);

  Vector moved = state;
  add_scaled(moved, 1, direction);
  CHECK(dot(gradient, direction) == near(dot(costate, change(update, moved)) - dot(costate, direction), 1e-10));
  // The change is quadratic in the first two, so central differences are exact there.
  const auto slope = [&](double Update::* control) {
    Update high = update;
    Update low = update;
    high.*control += 1e-3;
    low.*control -= 1e-3;
    return (dot(costate, change(high, state)) - dot(costate, change(low, state))) / 2e-3;
  };
  CHECK(by_rate == near(slope(&Update::rate), 1e-9));
  CHECK(by_momentum == near(slope(&Update::momentum), 1e-9));
  CHECK(by_batch == near(slope(&Update::batch), 1e-5));
}

}  // namespace
}  // namespace sgdcast::testing
