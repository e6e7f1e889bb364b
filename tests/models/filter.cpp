#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>

#include "filter/input.hpp"
#include "sgdcast/advice.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

Result ask(const std::string& model, const std::string& rule, const std::string& question, int runs = 0) {
  return answer(fmt::format("[model]\nkind = 'filter'\n{}\n[rule]\n{}\n[question]\n{}\n{}", model, rule, question,
                            runs > 0 ? fmt::format("[simulation]\nruns = {}", runs) : ""));
}

// The textbook loop. x begins with a full delay line. Returns the squared errors.
Vector plain_filter(View x, View h, size_t taps, double rate, double leak, std::optional<double> regularization) {
  Vector w(taps);
  Vector squares;
  for (size_t t = h.size() - 1; t < x.size(); ++t) {
    double error = 0;
    double energy = 0;
    for (size_t i = 0; i < h.size(); ++i) error += (h[i] - (i < taps ? w[i] : 0)) * x[t - i];
    for (size_t i = 0; i < taps; ++i) energy += square(x[t - i]);
    squares.push_back(square(error));
    for (size_t i = 0; i < taps; ++i)
      w[i] = (1 - rate * leak) * w[i] + rate * error * x[t - i] / (regularization ? *regularization + energy : 1);
  }
  return squares;
}

std::string list_of(View values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

TEST_CASE("the exact chain is the mean over every input sequence") {
  constexpr size_t steps = 6;
  const Vector h{1, -0.5, 0.3};
  for (const bool is_normalised : {false, true}) {
    double mean = 0;
    for (unsigned bits = 0; bits < 1U << (steps + 4); ++bits) {
      Vector x;
      double chance = 1;
      const auto draw = [&](size_t k) { return (bits >> k & 1U) == 1 ? 2.0 : -1.0; };
      for (size_t k = 0; k < steps + 4; ++k) chance *= draw(k) > 0 ? 1.0 / 3 : 2.0 / 3;
      for (size_t k = 1; k < steps + 4; ++k) x.push_back(draw(k) + 0.4 * draw(k - 1));
      mean += chance * plain_filter(x, h, 2, 0.1, 0.3, is_normalised ? std::optional(0.5) : std::nullopt)[steps];
    }
    const Result result =
        ask("taps = 2\nsystem = [1, -0.5, 0.3]\nma = [0.4]\ninput = { law = 'choice', values = [-1, 2], probabilities "
            "= ['2/3', '1/3'] }",
            fmt::format("learning_rate = 0.1\nweight_decay = 0.3\n{}",
                        is_normalised ? "kind = 'nlms'\nregularization = 0.5" : ""),
            "kind = 'curve'\ntimes = [6]\nmethods = ['exact']");
    CHECK(values(result, "exact", "mse")[0] == near(mean, 1e-11));
  }
}

TEST_CASE("on a recording, both methods are the textbook loop, in any window") {
  Random random(1, 0);
  for (int trial = 0; trial < 12; ++trial) {
    const size_t taps = 1 + random.below(trial % 3 == 0 ? 150 : 12);
    const size_t window = 1 + random.below(60);
    Vector h(taps + random.below(3));
    Vector recording(97);
    random.fill_normal(h);
    random.fill_normal(recording);
    const bool is_normalised = trial % 2 == 0;
    const double rate = is_normalised ? 0.3 : 0.05 / taps;
    const double leak = trial % 4 == 1 ? 0.2 : 0;
    Vector x(h.size() - 1);
    for (size_t t = 0; t <= 700; ++t) x.push_back(recording[t % recording.size()]);
    const Vector squares = plain_filter(x, h, taps, rate, leak, is_normalised ? std::optional(0.1) : std::nullopt);
    const Vector times{0, 1, 8, 31, 64, 65, 333, 340, 700};
    const Result result = ask(fmt::format("taps = {}\nsystem = {}\ninput = {}", taps, list_of(h), list_of(recording)),
                              fmt::format("learning_rate = {}\nweight_decay = {}\n{}", rate, leak,
                                          is_normalised ? "kind = 'nlms'\nregularization = 0.1" : ""),
                              fmt::format("kind = 'curve'\nwindow = {}\ntimes = {}", window, list_of(times)));
    Vector expected;
    for (const double t : times) {
      const size_t count = std::min<size_t>(window, t + 1);
      expected.push_back(sum(View(squares).subspan(t + 1 - count, count)) / count);
    }
    for (const char* method : {"exact", "simulation"})
      CHECK(relative_error(values(result, method, "mse"), expected) < 1e-11);
    CHECK(values(result, "exact", "erle")[0] == near(1, 1e-12));
  }
}

TEST_CASE("exact moments agree with real filters under noise, drift and colour") {
  const std::string speech =
      "input = { file = 'data/speech.wav' }\nsystem = '0.8^i'\ntaps = 5\nnoise_variance = 1e-5\n";
  const std::string question = "kind = 'curve'\nmethods = ['exact', 'simulation']\ntimes = ";
  for (const auto& [model, rule, times] : std::vector<std::array<std::string, 3>>{
           {"system = [1, 2]\nar = [0.7]\nnoise_variance = 0.1\ndrift_variance = 1e-3",
            "learning_rate = '0.02 / (1 + t/50)'", "[3, 40]"},
           {"system = [1, 2, 1]\ntaps = 2\ninput = { law = 'exponential' }", "learning_rate = 0.01\nweight_decay = 1",
            "[3, 40]"},
           {speech + "drift_variance = 1e-7", "kind = 'rls'\nforgetting = 0.99", "[100, 900]"},
           {speech + "system_length = 7", "kind = 'nlms'\nlearning_rate = 0.5\nweight_decay = 0.01", "[100, 900]"}}) {
    const Result result = ask(model, rule, question + times, times == "[3, 40]" ? 20'000 : 400);
    for (const char* name : {"mse", "misalignment", "mean", "erle"})
      CHECK_MESSAGE(standard_errors(result.at("simulation"), result.at("exact"), name) < 4.5, model, name);
  }
}

TEST_CASE("RLS gives the weighted least-squares solution") {
  const Result result = ask("taps = 1\ninput = [1, 2, -1]\ndesired = [3, 1, 2]",
                            "kind = 'rls'\nforgetting = 0.5\nregularization = 8", "kind = 'curve'\ntimes = [3]");
  for (const char* method : {"exact", "simulation"})
    CHECK(values(result, method, "mean")[0] == near((0.25 * 3 + 0.5 * 2 - 2) / (1 + 0.25 + 0.5 * 4 + 1), 1e-13));
}

TEST_CASE("one white tap has the limit and the steady state of independent draws") {
  const Result result = ask("system = [2]\nnoise_variance = 0.5", "learning_rate = 0.04\nweight_decay = 0.5",
                            "kind = 'stability'\nmethods = ['exact', 'gaussian']");
  for (const char* name : {"max_rate", "mse", "misalignment"})
    CHECK(scalar(result, "exact", name) == near(scalar(result, "gaussian", name), 1e-7));
  CHECK(scalar(result, "exact", "max_rate") == near(3 / (0.25 + 1 + 3), 1e-7));
}

TEST_CASE("a steady state is where its curve ends") {
  for (const auto& [method, rule] :
       std::vector<std::array<std::string, 2>>{{"exact", "learning_rate = 0.03"},
                                               {"delay_line", "kind = 'nlms'\nlearning_rate = 0.3"},
                                               {"gaussian", "kind = 'nlms'\nlearning_rate = 0.3"},
                                               {"gaussian", "kind = 'sign_error'\nlearning_rate = 0.02"},
                                               {"gaussian", "kind = 'rls'\nforgetting = 0.95"}}) {
    const std::string model =
        "taps = 2\nsystem = [1, 2, 0.5]\nnoise_variance = 0.2\ndrift_variance = 1e-4\ninput = { law = 'uniform', low = "
        "-1, high = 1 }";
    const std::string methods = "\nmethods = ['" + method + "']";
    const Result curve = ask(model, rule, "kind = 'curve'\ntimes = [4000]" + methods);
    const Result steady = ask(model, rule, "kind = 'stability'" + methods);
    for (const char* name : {"mse", "misalignment"})
      CHECK_MESSAGE(scalar(steady, method, name) == near(values(curve, method, name)[0], 1e-7), method, rule);
  }
}

TEST_CASE("real runs check a steady state, and answer where the approximation is poor") {
  const std::string system = "taps = 16\nsystem = 'cos(i^2) * exp(-i/4)'\n";
  const Result small =
      ask("taps = 3\nsystem = [1, 2, 0.5]\nnoise_variance = 0.1", "learning_rate = 0.02", "kind = 'stability'");
  for (const char* name : {"excess_mse", "misalignment"})
    CHECK(standard_errors(small.at("simulation"), small.at("exact"), name) < 4);
  const Result coloured =
      ask(system + "ar = [0.99]\nnoise_variance = 1e-3", "kind = 'nlms'\nlearning_rate = 1", "kind = 'stability'");
  CHECK(coloured.attributes.at("trusted_method") == "simulation");
  CHECK(scalar(coloured, "simulation", "misadjustment") > 1);  // Step one at least doubles the noise.
  for (const std::string noise :
       {"law = 'choice', values = [-3, -0.03, 0.03, 3], probabilities = [0.01, 0.49, 0.49, 0.01]",
        "law = 'uniform', low = -1, high = 1"}) {
    const Result signs = ask(fmt::format("{}noise = {{ {} }}", system, noise),
                             "kind = 'sign_error'\nlearning_rate = 0.002", "kind = 'stability'");
    CHECK(scalar(signs, "gaussian", "excess_mse") == near(scalar(signs, "simulation", "excess_mse"), 0.08));
  }
}

TEST_CASE("a theory that is wrong early does not lead, though it ends near the runs") {
  const Result result = ask("taps = 32\nsystem = 'cos(i^2)'\nnoise_variance = 1e-3", "kind = 'rls'",
                            "kind = 'curve'\ntimes = [16, 500]", 200);
  CHECK(result.attributes.at("trusted_method") == "simulation");
}

TEST_CASE("the theory of long filters keeps the balance of energy, and follows real filters") {
  const std::string model = "taps = 64\nsystem = 'cos(i^2) * exp(-i/20)'\nar = [0.8]\nnoise_variance = 0.01";
  const Result steady = ask(model, "learning_rate = 0.001", "kind = 'stability'\nmethods = ['delay_line']");
  CHECK(scalar(steady, "delay_line", "mse") == near(2 * 0.01 / (2 - 0.001 * 64 / 0.36), 1e-6));
  const Result curve =
      ask(model, "kind = 'nlms'\nlearning_rate = 0.8", "kind = 'curve'\ntimes = [300, 1000, 3000]\nwindow = 100", 64);
  for (size_t k = 0; k < 3; ++k) {
    const double ratio = values(curve, "delay_line", "excess_mse")[k] / values(curve, "simulation", "excess_mse")[k];
    CHECK(std::abs(10 * std::log10(ratio)) < 1);
  }
}

TEST_CASE("the limits on a recording are those of its loop") {
  // One tap on (1, 2): a loop multiplies v by (1 - rate)(1 - 4 rate), which is one at the rate 5/4.
  const Result result = ask("taps = 1\ninput = [1, 2]", "learning_rate = 1", "kind = 'stability'");
  CHECK(scalar(result, "exact", "safe_rate") == near(2 / (4 + 2.5), 1e-14));
  CHECK(scalar(result, "exact", "max_rate") == near(1.25, 1e-3));
  CHECK(scalar(result, "simulation", "divergence_rate") == near(1.25, 1e-2));
  CHECK((result.warned("may_burst") && !result.warned("unstable")));
  const Result above = ask("system = [1]\ninput = [1, 2]", "learning_rate = 1.3", "kind = 'curve'\nuntil = 10");
  CHECK(above.warned("unstable"));
}

TEST_CASE("a long silence under a leak does not hide the growth that follows") {
  // The loop multiplies v by ((1 - rate)(1 - 101 rate))^60000, and its first half by less than 1e-308.
  Vector x(60'000);
  x.resize(120'000, 10);
  const Result result = ask("taps = 1\ninput = " + list_of(x), "weight_decay = 1", "kind = 'stability'");
  const double limit = (102 - std::sqrt(102 * 102 - 8 * 101)) / 202;
  CHECK(scalar(result, "exact", "max_rate") == near(limit, 1e-3));
  CHECK(scalar(result, "simulation", "divergence_rate") == near(limit, 1e-2));
}

TEST_CASE("a schedule stays below the safe rate, and holds in time order") {
  const std::string model = "taps = 16\nsystem = '0.8^i'\nar = [0.7]\nnoise_variance = 0.1";
  const Result result = ask(model, "", "kind = 'schedule'\nuntil = 600", 2000);
  const double safe = scalar(ask(model, "", "kind = 'stability'\nmethods = ['gaussian']"), "gaussian", "safe_rate");
  CHECK(max_abs(values(result, "optimal", "knot_rate")) <= safe * (1 + 1e-12));
  CHECK(scalar(result, "simulation", "objective") == near(scalar(result, "optimal", "objective"), 0.2));
  for (const char* other : {"constant", "greedy", "cosine"})
    CHECK(scalar(result, "optimal", "objective") <= scalar(result, other, "objective") * 1.001);
  CHECK(result.warnings.empty());
}

TEST_CASE("an ARMA process has its closed-form autocorrelation") {
  const filter::Input input{.ar = {0.5}, .ma = {0.4}};
  const double first = (1 + 0.5 * 0.4) * 0.9 / 0.75;
  CHECK(relative_error(input.autocorrelation(3), Vector{(1 + 0.4 + 0.16) / 0.75, first, first / 2}) < 1e-14);
}

TEST_CASE("bad filters are refused by their cause") {
  for (const auto& [model, cause] : std::vector<std::array<std::string, 2>>{
           {"system = [1]\nar = [0.5, 0.5]", "unstable"},
           {"system = [1]\ninput = [0, 0]", "silent"},
           {"system = [1]\ninput = { law = 'normal', mean = 1 }", "mean must be 0"},
           {"taps = 2", "model.system"},
           {"taps = 1e6\nsystem = 'i'", "65536"},
           {"taps = 1\ninput = [1, 2]\ndesired = [1]", "length"},
           {"system = [1]\ninput = { file = 'data/speech.wav', channel = 2 }", "no channel 2"},
           {"system = [1]\ninput = { file = 'data/camera.pgm' }", "cannot be read as sound"},
           {"system = [1]\ninput = { file = 'data/diabetes.csv' }", "name one"}}) {
    CHECK_MENTIONS(refusal([&, &model = model] { ask(model, "learning_rate = 0.1", "kind = 'curve'\nuntil = 5"); }),
                   cause);
  }
}

TEST_CASE("a gap in a column of samples is an error") {
  const Scratch scratch;
  for (const char* text : {"x\n1\n2\n\n3\n", "x\n1\n\n2\n3\n", "x,y\n1,1\n,2\n3,3\n", "x\n1\nNA\n3\n"}) {
    const std::string input =
        fmt::format("taps = 1\ninput = {{ file = '{}', column = 'x' }}", scratch.write("a.csv", text).string());
    CHECK_MENTIONS(refusal([&] { ask(input, "", "kind = 'stability'"); }), "shift time");
  }
}

TEST_CASE("advice on a signal is what its problem file gives") {
  const Scratch scratch;
  const std::string speech = (source_folder() / "examples/data/speech.wav").string();
  CHECK_MENTIONS(scratch.shell("sgdcast advise " + speech).error, "--taps");
  const Outcome advised = scratch.shell(
      "sgdcast advise " + speech + " --taps 16 -o advice.h5 --problem p.toml --report a.html && sgdcast run p.toml");
  REQUIRE_MESSAGE(advised.status == 0, advised.error);
  const Result advice = load(scratch.path() / "advice.h5");
  const Result rerun = load(scratch.path() / "p.h5");
  CHECK(sum(values(advice, "recommended", "mse")) == near(sum(values(rerun, "simulation", "mse")), 0.05));
  CHECK(scalar(advice, "advice", "safe_rate") < scalar(advice, "advice", "divergence_rate"));
  CHECK(scalar(advice, "advice", "erle_db") > 20);
}

TEST_CASE("advice spares a sound that the input does not explain, but not an echo that is too long") {
  const Scratch scratch;
  const auto advised = [&](double foreign, double tail) {
    Random random(0, 0);
    std::string csv = "x,d\n";
    Vector x(100);
    double sound = 0;
    for (int t = 0; t < 40'000; ++t) {
      x.push_back(0.97 * x.back() + random.normal());
      sound = 0.97 * sound + (t / 2000 % 4 == 0 ? random.normal() : 0);
      csv += fmt::format("{},{}\n", x.back(), x.end()[-3] + tail * x.end()[-90] + foreign * sound);
    }
    const std::filesystem::path file = scratch.write("both.csv", csv);
    return scalar(advise({.data = file,
                          .data_keys = {{"model.input.column", "x"}, {"model.desired.column", "d"}},
                          .taps = 8,
                          .desired = file}),
                  "advice", "learning_rate");
  };
  CHECK(advised(1, 0) < 0.25);
  CHECK(advised(0, 0.5) >= 0.25);
}

TEST_CASE("a table of lagged samples is known for a delay line, and the same rows shuffled are not") {
  Random random(2, 0);
  Vector x(200);
  random.fill_normal(x);
  for (const size_t stride : {1, 7}) {
    std::string rows;
    for (size_t k = 0; k < 197; ++k) rows += list_of(View(x).subspan(k * stride % 197, 4)) + ",";
    const Result result =
        answer("model = { kind = 'least_squares', data = [" + rows +
               "] }\nrule = { learning_rate = 0.3, order = 'sequential' }\nquestion.kind = 'stability'");
    CHECK(result.warned("serial_rows") == (stride == 1));
    CHECK(result.warned("may_burst"));
    CHECK(result.at("exact").find("max_rate") == nullptr);
  }
}

}  // namespace
}  // namespace sgdcast::testing
