#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

// The models and rules that combinations.cpp crosses with every question and method. Rates are small and starts near a
// minimum, so that the approximations hold.
namespace sgdcast::testing {

/// The true value of a variable, at the last time, where no second method gives it.
struct Known {
  std::string question;
  std::string variable;
  double value;
  double tolerance;
  std::string rule;  ///< Empty for every rule.
};

struct ModelRow {
  std::string title;
  std::string toml;
  double rate;         ///< 0 if it has no rule.
  std::string target;  ///< Reached by about half of the runs within the times asked.
  std::string bounds;  ///< With a fixed count of cells, they bound the time that a grid takes.
  std::string times = "[10, 30]";
  std::string objective;  ///< Of a schedule, if the model needs one.
  std::vector<Known> known;
};

inline std::vector<ModelRow> model_rows() {
  const std::string logistic =
      "[model]\nkind = 'network'\nlayers = [1, 1]\nloss = 'cross_entropy'\nrows = [[-1, 0.2], [0, 0.7], [1, 0.6], [2, "
      "0.9]]\n";
  const double committee_limit = 2.3068276961;  // For two erf units, from the eigenvalues about the perfect student.
  return {
      {"`lms`", "start = { at = 1, std = 0.1 }\nmodel = { kind = 'lms', eigenvalues = [0.8], noise_variance = 6 }",
       0.02, "w1 < 0.75", "[[-1.5, 2.5]]"},
      {"`least_squares`",
       "start = { at = [1, 0], std = 0.1 }\n[model]\nkind = 'least_squares'\n"
       "data = [[0.5, 1], [-1, -0.7], [1.5, 0], [0.2, 2], [-1.2, 1], [-0.4, -1]]",
       0.02, "w1 < 0.8", "[[-0.4, 1.5], [-0.5, 1]]"},
      {"`logistic`",
       "start = { at = [0.75, 0.05], std = 0.05 }\n[model]\nkind = 'logistic'\n"
       "data = [[0.5, 1], [-1, 0], [1.5, 0], [0.2, 1], [-1.2, 1], [-0.4, 0]]",
       0.02, "w1 < 0.7", "[]"},
      {"`logistic` with three classes",
       "start = { at = 0.1, std = 0.05 }\n[model]\nkind = 'logistic'\n"
       "data = [[0.5, 1], [-1, 0], [1.5, 2], [0.2, 1], [-1.2, 2], [-0.4, 0]]",
       0.02, "w1 < 0", "[]"},
      {"`network`",
       "start = { at = [0.75, 0.05], std = 0.05 }\n" + logistic,
       0.1,
       "w1 > 0.85",
       "[[0.4, 1.25], [-0.3, 0.5]]",
       "[10, 30]",
       "",
       {{"stability", "largest_eigenvalue", 0.30432,
         0.1}}},  // Of the rows' mean of s (1 - s) xx', for the outputs s at the start.
      {"`network` with a `slice`",
       "start = { at = 0.7, std = 0.05 }\n" + logistic + "slice = { origin = [0, 0.1], directions = [[1, 0]] }", 0.1,
       "w1 > 0.8", "[[0.4, 1.3]]"},
      {"`filter`",
       "model = { kind = 'filter', system = [1, -0.5], input = { law = 'choice', values = [-1, 1] }, noise_variance = "
       "1 }",
       0.02, "w1 < 0", "[]"},
      {"`filter` on a recording",
       "model = { kind = 'filter', system = [1, -0.5], input = [1, 0.6, -1.2, 0.3, -0.8, -1, 1.4, 0.2, -0.9, 1.1, "
       "0.7], "
       "noise_variance = 1 }",
       0.02, "w1 < 0", "[]", "[22, 66]"},
      {"`competitive`",
       "start = { at = [0.8, 0.1], std = 0.03 }\nmodel = { kind = 'competitive', width = 2, height = 1 }", 0.02,
       "w1 < 0.72", "[[0.35, 0.95], [-0.22, 0.25]]"},
      {"`custom`",
       "start = { at = 1, std = 0.1 }\n"
       "model = { kind = 'custom', state = ['w'], loss = '(w - x)^2/2 + w^4/20', random.x = { law = 'normal', std = 3 "
       "} }",
       0.02, "w < 0.75", "[[-1.5, 2]]"},
      {"`diffusion`",
       "start = { at = 1, std = 0.1 }\nmodel = { kind = 'diffusion', state = ['x'], drift = ['-x - x^3/5'], diffusion "
       "= [[0.02]] }",
       0, "x < 0.7", "[[-0.7, 1.5]]", "[0.2, 0.5]"},
      {"`committee`",
       "start = { R = [[0.3, 0.1], [0, 0.2]], Q = [[0.5, 0.1], [0.1, 0.4]] }\n"
       "model = { kind = 'committee', students = 2, teachers = 2, noise_variance = 0.1 }",
       0.5,
       "w1 < 0",
       "[]",
       "[0.2, 0.5]",
       "",
       {{"stability", "max_rate", committee_limit, 1e-6, "constant rate"},
        {"stability", "max_rate", 0.7 * committee_limit, 1e-6, "momentum"}}},
      {"`ode`",
       "start.at = 1\nmodel = { kind = 'ode', state = ['loss'], derivative = ['u^2 - u*loss'], controls.u = { low = 0, "
       "value = 0.3 } }",
       0,
       "loss < 0.7",
       "[]",
       "[1, 3]",
       "loss",
       // The best u is loss / 2, under which the loss is 1 / (1 + t/4).
       {{"curve", "loss", 0.3 + 0.7 * std::exp(-0.9), 1e-8}, {"schedule", "objective", 4.0 / 7, 1e-5}}},
  };
}

struct QuestionRow {
  std::string kind;
  std::string variant;             ///< The key of [question] that sets it apart from the plain question.
  std::vector<std::string> rules;  ///< If any, it is slow, is asked under these alone, and is not listed.

  std::string title() const { return "`" + kind + (variant.empty() ? "`" : "` with `" + variant + "`"); }
};

inline std::vector<QuestionRow> question_rows() {
  return {{"curve"},
          {"stability"},
          {"stability", "tail"},
          {"density"},
          {"equilibrium"},
          {"passage"},
          {"passage", "targets", {"constant rate", "momentum"}},
          {"spectrum"},
          {"action"},
          {"schedule"},
          {"schedule", "samples"}};
}

struct RuleRow {
  std::string title;
  std::vector<std::pair<std::string, std::string>> keys;  ///< "{}" in a value stands for the model's rate.
  bool is_listed = true;                                  ///< Otherwise it only varies or joins rules that are listed.
};

inline std::vector<RuleRow> rule_rows() {
  const std::pair<std::string, std::string> anneal{"anneal", "{{ after = 15, offset = 2 }}"};
  return {
      {"constant rate", {}},
      {"scheduled rate", {{"learning_rate", "{} * max(0.5, 1 - t/20)"}}},
      {"annealing", {anneal}},
      {"annealing by drift", {{"anneal", "{{ after = 'drift', warm_up = 3 }}"}}},
      {"momentum", {{"momentum", "0.3"}}},
      {"scheduled momentum", {{"momentum", "min(0.3, t/50)"}}},
      {"ramped momentum", {{"momentum", "0.3"}, {"momentum_ramp", "true"}}},
      {"optimal momentum", {anneal, {"momentum", "optimal"}}},
      {"adaptive momentum", {anneal, {"momentum", "adaptive"}}},
      {"capped momentum", {anneal, {"momentum", "adaptive"}, {"momentum_cap", "true"}}},
      {"full Hessian", {anneal, {"momentum", "adaptive"}, {"hessian", "full"}}},
      {"preconditioning", {{"precondition", "inverse_hessian"}}},
      {"batches", {{"batch_size", "3"}}},
      {"scheduled batches", {{"batch_size", "if(t < 8, 1, 3)"}}},
      {"batch descent", {{"batch_size", "all"}}},
      {"averaging", {{"average_after", "5"}}},
      {"shuffled rows", {{"order", "shuffled"}}},
      {"sequential rows", {{"order", "sequential"}}},
      {"conjugate gradient", {{"kind", "conjugate_gradient"}}},
      {"unit rates", {{"learning_rate", "[{0}, 0.3]"}}},
      {"weight decay", {{"weight_decay", "0.05"}}},
      {"PyTorch's momentum", {{"momentum", "0.3"}, {"momentum_form", "buffer"}}},
      {"Nesterov's momentum", {{"momentum", "0.3"}, {"nesterov", "true"}}},
      {"the Adam family", {{"kind", "adam"}, {"batch_size", "3"}}},
      {"sign descent", {{"kind", "sign"}}},
      {"NLMS", {{"kind", "nlms"}, {"regularization", "10"}}},
      {"sign-error", {{"kind", "sign_error"}}},
      {"RLS", {{"kind", "rls"}, {"forgetting", "0.99"}, {"regularization", "30"}}},
      {"clipping", {{"clip_norm", "0.5"}}},
      {"learnt output weights", {{"output_rate", "0.3"}}},
      {"friction", {{"friction", "4"}}},
      {"AdamW", {{"kind", "adamw"}, {"weight_decay", "0.5"}, {"batch_size", "3"}}, false},
      {"RMSprop", {{"kind", "rmsprop"}, {"betas", "[0, 0.5]"}, {"epsilon", "1"}, {"batch_size", "3"}}, false},
      {"shuffled Adam", {{"kind", "adam"}, {"batch_size", "4"}, {"order", "shuffled"}}, false},
      {"shuffled PyTorch",
       {{"momentum", "0.3"},
        {"momentum_form", "buffer"},
        {"weight_decay", "0.05"},
        {"batch_size", "4"},
        {"order", "shuffled"}},
       false},
      {"leaky NLMS", {{"kind", "nlms"}, {"regularization", "10"}, {"weight_decay", "0.05"}}, false},
  };
}

}  // namespace sgdcast::testing
