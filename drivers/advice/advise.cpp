#include <fmt/format.h>

#include <boost/math/distributions/students_t.hpp>
#include <chrono>

#include "advice/study.hpp"
#include "core/names.hpp"
#include "questions/method.hpp"

namespace sgdcast {
namespace {

using advice::last;
using advice::Study;
using tuning::Choice;
using tuning::Outcome;

// Of the training rows' mean, or their shares of the classes.
double baseline_loss(const Study& study) {
  const Matrix& seen = study.data.training.targets;
  const Matrix& held = study.data.test.targets;
  Vector mean = multiply_transposed(seen, Vector(seen.rows, 1.0 / seen.rows));
  double total = 0;
  for (size_t r = 0; r < held.rows; ++r) {
    const double y = held(r, 0);
    total += !study.loop.has_classes() ? square(y - mean[0])
             : held.columns > 1        ? -std::log(dot(held.row(r), mean))
                                       : -std::log(y > 0 ? mean[0] : 1 - mean[0]);
  }
  return total / held.rows * study.loss_unit();
}

struct Spread {
  Vector mean, error, low, high;
};

Spread over_runs(const Choice& choice, Vector Outcome::* curve, double unit) {
  Spread spread;
  const double count = choice.runs.size();
  for (size_t i = 0; i < choice.marks.size(); ++i) {
    Vector losses;
    for (const Outcome& run : choice.runs) losses.push_back(std::isnan((run.*curve)[i]) ? inf : (run.*curve)[i] * unit);
    const double mean = spread.mean.emplace_back(sum(losses) / count);
    double squares = 0;
    for (const double loss : losses) squares += square(loss - mean);
    spread.error.push_back(mean == inf ? inf : std::sqrt(squares / (count - 1) / count));
    spread.low.push_back(std::ranges::min(losses));
    spread.high.push_back(std::ranges::max(losses));
  }
  return spread;
}

void add_curves(Result& result, const Study& study, const Choice& choice) {
  Group recommended{"recommended"};
  recommended.set_coordinate("t", "updates", choice.marks);
  Variable epochs{"epoch", "epochs", {"t"}, choice.marks};
  scale(epochs.values, 1 / study.epoch());
  recommended.set(epochs);
  Group confirmation = recommended;
  confirmation.name = "confirmation";
  confirmation.set_scalar("runs", "shuffles", choice.runs.size());
  const std::string loss = study.loop.has_classes() ? "log loss" : "mean squared error";
  for (const bool is_held : {false, true}) {
    const std::string name = is_held ? "test_loss" : "loss";
    const std::string meaning = (is_held ? "held-out " : "training ") + loss;
    const Spread spread =
        over_runs(choice, is_held ? &Outcome::test_curve : &Outcome::training_curve, study.loss_unit());
    recommended.set({name, meaning, {"t"}, spread.mean});
    confirmation.set({name, meaning, {"t"}, spread.mean});
    confirmation.set({name + "_stderr", "standard error of the " + meaning, {"t"}, spread.error});
    confirmation.set({name + "_low", "lowest " + meaning, {"t"}, spread.low});
    confirmation.set({name + "_high", "highest " + meaning, {"t"}, spread.high});
  }
  Variable rates{"learning_rate", "rate of the next update", {"t"}};
  for (const double t : choice.marks)
    rates.values.push_back(choice.rate * study.loop.share_of_rate(static_cast<size_t>(t)));
  recommended.set(rates);
  recommended.set_scalar("recommended_rate", "advised learning rate", choice.rate);
  recommended.set_scalar("starting_loss", "held-out loss at zero weights", recommended.at("test_loss").values[0]);
  recommended.set_scalar("expected_loss", "expected final held-out loss", last(recommended, "test_loss"));
  result.groups.insert(result.groups.end(), {recommended, confirmation});
}

// It holds nine new shuffles in ten or more. The extremes of a few hold fewer, and Student's law widens them.
Vector loss_range(const Group& runs) {
  constexpr double missed = 0.1;
  const double count = last(runs, "runs");
  const double mean = last(runs, "test_loss");
  const double deviation = last(runs, "test_loss_stderr") * std::sqrt(count + 1);
  const double reach =
      2 / (count + 1) > missed ? deviation * quantile(boost::math::students_t(count - 1), 1 - missed / 2) : 0;
  return {std::clamp(mean - reach, 0.0, last(runs, "test_loss_low")),
          std::max(mean + reach, last(runs, "test_loss_high"))};
}

Group advice_group(const Study& study, const Choice& choice, const Group& runs) {
  const AdviceRequest& request = study.request;
  Group group{.name = "advice",
              .attributes = {{"schedule", study.loop.is_averaged ? "averaged" : "linear"},
                             {"task", request.task},
                             {"framework", request.framework},
                             {"optimizer", request.optimizer},
                             {"features", write_toml_value(Node::list(study.data.training.feature_names))}}};
  if (study.loop.has_classes()) group.attributes["classes"] = study.setup.attributes.at("classes");
  group.set_scalar("learning_rate", "advised learning rate", choice.rate);
  group.set_scalar("expected_loss", "mean held-out loss over shuffles", last(runs, "test_loss"));
  group.set_index("end", "lowest and highest", 2);
  group.set({"loss_range", "held-out loss over shuffles", {"end"}, loss_range(runs)});
  group.set_scalar("baseline_loss", "held-out loss of a constant prediction", baseline_loss(study));
  if (study.loop.has_classes()) {
    double accuracy = 0;
    for (const Outcome& run : choice.runs) accuracy += run.test_accuracy / choice.runs.size();
    group.set_scalar("expected_accuracy", "mean held-out accuracy over shuffles", accuracy);
  }
  Vector rates;
  Variable losses{"losses", "held-out loss", {"rates"}};
  for (const auto& [rate, loss] : choice.losses) {
    rates.push_back(rate);
    losses.values.push_back(loss * study.loss_unit());
  }
  group.set_coordinate("rates", "learning rate", rates);
  group.set(losses);
  if (!study.loop.has_classes() && !study.loop.is_adaptive() && study.loop.momentum == 0) {
    const double slope = study.loop.loss == tuning::Loss::squared ? 2 : 1;
    const double added = 2 + 2 * study.loop.weight_decay / slope;  // The intercept, in the peak and in the mean.
    group.set_scalar("safe_rate", "rate that is safe in file order",
                     safe_row_rate(study.data.training.inputs, added) / slope);
  }
  group.set_scalar("momentum", "momentum", request.momentum);
  group.set_scalar("weight_decay", "weight decay", request.weight_decay);
  group.set_scalar("epochs", "epochs begun", request.epochs);
  group.set_scalar("batch_size", "rows in a batch", request.batch_size);
  group.set_scalar("updates", "updates", study.loop.updates);
  group.set_scalar("test_fraction", "share of the rows held out", request.test_fraction);
  group.set_scalar("train_rows", "rows trained on", study.data.training.inputs.rows);
  group.set_scalar("test_rows", "rows held out", study.data.test.inputs.rows);
  return group;
}

Choice tune(const Study& study, const Curvature& curvature, int threads, const Observer& observer) {
  constexpr double usual_runs = 20;
  const tuning::PackedRows training(study.data.training);
  const std::string obstacle = work_obstacle(
      {usual_runs * tuning::width * training_work(study.loop, training), "ask for fewer epochs or steps"});
  if (!obstacle.empty()) throw InputError("no advice for this budget: " + obstacle);
  return choose_rate(study.loop, training, tuning::PackedRows(study.data.test), curvature, threads, observer);
}

void add_limits(Result& result, const Study& study, const Curvature& curvature, const Observer& observer) {
  constexpr double negligible = 0.01;
  const Group& limits = result.groups.emplace_back(advice::limits(study, curvature, observer));
  // The limit knows no weight decay, which adds to every eigenvalue.
  if (limits.find("max_rate") == nullptr || study.loop.weight_decay > negligible * curvature.largest_eigenvalue) return;
  result.groups[0].set_scalar("max_rate", "largest stable constant rate",
                              last(limits, "max_rate") / (study.loop.loss == tuning::Loss::squared ? 2 : 1));
}

Result study_data(const AdviceRequest& request, const RunOptions& options) {
  using Clock = std::chrono::steady_clock;
  const auto observer = [&](std::string_view stage) {
    return [&options, stage](double fraction) { return !options.progress || options.progress(stage, fraction); };
  };
  poll(observer("reading"), 0);
  const Study study = advice::read_study(request);
  const Clock::time_point began = Clock::now();
  const Curvature curvature = input_curvature(study.data.training.inputs);
  const Choice choice = tune(study, curvature, options.threads, observer("tuning"));

  Result result{.warnings = study.setup.warnings, .attributes = study.setup.attributes};
  add_curves(result, study, choice);
  result.groups.insert(result.groups.begin(), advice_group(study, choice, result.at("confirmation")));
  const Clock::time_point tuned = Clock::now();
  result.groups[0].seconds = std::chrono::duration<double>(tuned - began).count();
  if (!study.loop.has_classes() && !study.loop.is_adaptive()) {
    add_limits(result, study, curvature, observer("limits"));
    result.groups.back().seconds = std::chrono::duration<double>(Clock::now() - tuned).count();
  }
  result.attributes.insert({{"software_version", std::string(version())},
                            {"model", study.setup.model_name},
                            {"question", "curve"},
                            {"problem", advice::problem_text(study, choice.rate)},
                            {"advice", request.table ? "the table" : as_utf8(request.data.filename().string())},
                            {"code", advice::python_code(study, result.groups[0])}});
  result.attributes["answer"] = advice::advice_text(study, result);
  return result;
}

}  // namespace

Result advise(const AdviceRequest& request, const RunOptions& options) {
  try {
    return (request.taps != 0 ? advice::advise_on_signal : study_data)(request, options);
  } catch (const Interrupted&) {
    return {.interrupted = true};
  }
}

// A problem's loss is half the squared error. So under MSELoss, SGD's rate doubles, and what is added to the gradient
// halves.
std::string advice::problem_text(const Study& study, double rate) {
  const tuning::Loop& loop = study.loop;
  Node root = study.model;
  if (loop.is_averaged && loop.has_classes()) return write_toml(root);
  const double slope = loop.loss == tuning::Loss::squared ? 2 : 1;
  const double peak = loop.is_adaptive() ? rate : slope * rate;
  root.put("rule.kind", Node::of(study.request.optimizer));
  root.put("rule.learning_rate",
           loop.is_averaged ? Node::of(peak) : Node::of(fmt::format("{} * (1 - (t - 1) / {})", peak, loop.updates)));
  if (loop.is_averaged) root.put("rule.average_after", Node::of(std::floor(loop.updates / 2.0) + 1));
  if (loop.momentum > 0) root.put("rule.momentum", Node::of(loop.momentum));
  if (loop.momentum > 0 && loop.step == tuning::Step::buffer) root.put("rule.momentum_form", Node::of("buffer"));
  if (loop.is_adaptive()) root.put("rule.epsilon", Node::of(tuning::adam_epsilon / slope));
  if (loop.weight_decay > 0 || loop.step == tuning::Step::adamw)
    root.put("rule.weight_decay", Node::of(loop.weight_decay / (loop.step == tuning::Step::adamw ? 1 : slope)));
  root.put("rule.batch_size", Node::of(static_cast<double>(loop.batch)));
  root.put("rule.order", Node::of("shuffled"));
  root.put("question.kind", Node::of("curve"));
  root.put("question.until", Node::of(static_cast<double>(loop.updates)));
  return write_toml(root);
}

}  // namespace sgdcast
