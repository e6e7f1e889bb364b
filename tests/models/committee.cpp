#include "committee/dynamics.hpp"
#include "sgdcast/control.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("the limits of a committee are those of the closed-form Jacobian") {
  const auto limits = [](int units) {
    return answer("model = { kind = 'committee', students = " + std::to_string(units) +
                  ", teachers = " + std::to_string(units) + " }\nquestion.kind = 'stability'");
  };
  CHECK(scalar(limits(1), "order_parameters", "max_rate") == near(pi * std::sqrt(5.0 / 3), 1e-9));
  const Result three = limits(3);
  CHECK(scalar(three, "order_parameters", "optimal_rate") == near(1.2803767318, 1e-6));
  CHECK(scalar(three, "order_parameters", "max_rate") == near(1.6206745061, 1e-9));
  CHECK(scalar(three, "order_parameters", "decay_rate") == near(0.0963681866, 1e-6));
}

TEST_CASE("an idle student changes nothing, whichever kernel takes the averages") {
  const auto overlaps = [](const std::string& rest) {
    const Result result = answer(
        "rule.learning_rate = 1\nquestion = { kind = 'curve', times = [30], methods = ['order_parameters'] }\n"
        "model = { kind = 'committee', teachers = 2, noise_variance = 0.1, students = " +
        rest);
    const Vector& r = values(result, "order_parameters", "R");
    return Vector{r[0], r[1], r[2], r[3], values(result, "order_parameters", "generalization_error")[0]};
  };
  CHECK(relative_error(overlaps("2 }\nstart = { R = [[0.05, 0], [0.01, 0.1]], Q = [[0.1, 0.02], [0.02, 0.2]] }"),
                       overlaps("3 }\nstart = { R = [[0.05, 0], [0.01, 0.1], [0, 0]], Q = [[0.1, 0.02, 0], [0.02, 0.2, "
                                "0], [0, 0, 0.1]], student_weights = [1, 1, 0] }")) < 1e-8);
}

TEST_CASE("the adjoint matches finite differences at random states of every size") {
  for (size_t trial = 0; trial < 16; ++trial) {
    CAPTURE(trial);
    Random random(trial, 0);
    Committee model;
    model.students = 1 + trial % 4;
    model.teacher_overlaps = identity(1 + trial / 4);
    model.teacher_weights.assign(model.teachers(), 1);
    model.noise_variance = 0.1;
    Matrix r(model.students, model.teachers());
    random.fill_normal(r.values);
    scale(r.values, trial % 3 == 0 ? 0.05 : 0.6);
    Matrix q = multiply(r, transpose(r));
    add_scaled(q.values, 0.1, identity(model.students).values);
    Vector weights(model.students);
    random.fill_normal(weights);
    const Vector state = model.pack(r, q, weights);
    Rule rule;
    rule.output_rate = 0.3;
    CommitteeDynamics dynamics(model, rule, state, {CommitteeControls::Rates::shared, true});
    CHECK(check_derivatives(dynamics, 0, state, Vector{0.7, 0.1}) < 1e-6);
  }
}

TEST_CASE("rectified students follow their error down to its rounding, and rest there") {
  for (const auto& [students, floor] : {std::pair("2", 1e-10), {"3", 1e-6}}) {
    const Result result = answer(
        std::string("model = { kind = 'committee', teachers = 2, activation = 'relu', students = ") + students +
        " }\nrule.learning_rate = 0.8\nquestion = { kind = 'curve', methods = ['order_parameters'], times = [3000] }");
    CHECK(values(result, "order_parameters", "generalization_error")[0] < floor);
    CHECK(result.warned("precision_floor"));
  }
}

TEST_CASE("a committee's bad input is refused, and its traps are named") {
  const std::string model =
      "model = { kind = 'committee', students = 2, teachers = 2 }\nquestion = { kind = 'curve', until = 100, methods = "
      "['order_parameters'] }\n";
  CHECK_MENTIONS(refusal(model + "rule.learning_rate = 1\nstart = { R = [[0, 0], [0, 0]], Q = [[1, 0.1], [0, 1]] }"),
                 "symmetric");
  CHECK_MENTIONS(refusal(model + "rule.learning_rate = 1\nstart = { R = [[0, 0]], Q = [[1, 0], [0, 1]] }"), "2 x 2");
  CHECK(answer(model + "rule.learning_rate = 1\nstart = { R = [[0, 0], [0, 0]], Q = [[0.2, 0], [0, 0.4]] }")
            .warned("unreachable"));
  CHECK(
      answer("model = { kind = 'committee', students = 1, teachers = 1, activation = 'relu' }\nrule.learning_rate = 1\n"
             "question = { kind = 'curve', until = 100, methods = ['order_parameters'] }")
          .warned("precision_floor"));
  CHECK(answer(model + "rule.learning_rate = 3").warned("unstable"));
  CHECK(answer(model + "rule.learning_rate = 2").warnings.empty());
}

}  // namespace
}  // namespace sgdcast::testing
