// Advice for an adaptive filter, from real runs on a recording.
#include <fmt/format.h>

#include <chrono>

#include "advice/study.hpp"
#include "core/names.hpp"
#include "filter/limits.hpp"
#include "filter/theory.hpp"
#include "questions/method.hpp"
#include "tuning/filter_search.hpp"

namespace sgdcast::advice {
namespace {

using filter::Model;
using filter::Trial;

constexpr size_t stretches = 100;

Node keys_of(const AdviceRequest& request) {
  const AdviceRequest plain;
  if (!request.target.empty() || !request.task.empty() || request.steps != 0 || request.epochs != 0 ||
      request.batch_size != 0 || request.raw || request.momentum != 0 || request.weight_decay != 0 ||
      request.optimizer != plain.optimizer || request.test_fraction != plain.test_fraction)
    throw InputError("with taps the data are a signal, which takes no target, task, budget, batch, split or optimizer");
  if (!(std::abs(request.snr) <= 200))
    throw InputError(fmt::format("the snr must be from -200 to 200 dB, not {}", request.snr));
  Problem given = request.table.value_or(Problem::from_text(""));
  set_keys(given, request,
           {"model.input.channel", "model.input.column", "model.desired.channel", "model.desired.column",
            "model.separator", "model.decimal", "model.header"});
  Node keys = given.source().root;
  keys.put("model.kind", Node::of("filter"));
  keys.put("model.taps", Node::of(request.taps));
  if (!request.data.empty()) keys.put("model.input.file", Node::of(request.data.string()));
  if (!request.desired.empty()) keys.put("model.desired.file", Node::of(request.desired.string()));
  return keys;
}

// Gives the model a test system, and the recording that a microphone would make of it.
void invent_echo(Model& model, double snr, Node& problem) {
  Random random(0, 0);
  Vector system(model.taps);
  random.fill_normal(system);
  for (size_t i = 0; i < system.size(); ++i)
    system[i] = tuning::rounded(system[i] * std::exp(-4.0 * (i + 1) / model.taps), 4);
  const Vector reversed(system.rbegin(), system.rend());
  const View x = model.input.recording->samples;
  Vector heard(x.size());
  for (size_t t = 0; t < x.size(); ++t) {
    const size_t count = std::min(t + 1, model.taps);
    heard[t] = dot(x.subspan(t + 1 - count, count), View(reversed).last(count));
  }
  const double noise = tuning::rounded(dot(heard, heard) / heard.size() * std::pow(10, -snr / 10), 4);
  for (double& sample : heard) sample += std::sqrt(noise) * random.normal();
  model.desired = std::make_shared<filter::Recording>(std::move(heard));
  problem.put("model.system", Node::list(system));
  problem.put("model.noise_variance", Node::of(noise));
}

Group curve_of(const std::string& name, const Trial& trial, View desired, size_t stretch) {
  Group group{name};
  Vector times;
  Variable mse{"mse", "mean squared error", {"t"}};
  Variable erle{"erle", "echo return loss enhancement", {"t"}};
  for (size_t k = 0; (k + 1) * stretch <= desired.size(); ++k) {
    const double power = square(norm(desired.subspan(k * stretch, stretch)));
    times.push_back((k + 1) * stretch - 1);
    mse.values.push_back(trial.errors[k] / stretch);
    erle.values.push_back(power == trial.errors[k] ? 1 : power / trial.errors[k]);
  }
  group.set_coordinate("t", "updates", times);
  group.set(mse);
  group.set(erle);
  return group;
}

std::string text_of(const AdviceRequest& request, const Model& model, const Group& advice, bool is_invented,
                    bool spares_sound) {
  const auto value = [&](std::string_view name) { return last(advice, name); };
  const auto shown = [&](std::string_view name) { return number(value(name)); };
  const double sample_rate = model.input.recording->sample_rate;
  const double gain = value("erle_db") - value("lms_erle_db");
  std::string text = fmt::format(
      "Use NLMS with step size {} and regularization {}.\n"
      "  w += step * e * u / (regularization + |u|^2), with {} taps.\n"
      "  Over the whole recording its ERLE is {:.1f} dB. LMS at its safe rate {} gives {:.1f} dB{}.\n",
      shown("learning_rate"), shown("regularization"), model.taps, value("erle_db"), shown("safe_rate"),
      value("lms_erle_db"), gain < 0 && !spares_sound ? ", and will do as well" : "");
  if (spares_sound) {
    text +=
        "  The desired recording holds more than an echo, such as near-end speech, and that limits any ERLE.\n"
        "  A larger step would show more, but only by distorting that sound.\n";
  } else if (value("erle_db") < 1) {
    text += "  That is next to no gain: check the taps, and the delay between the recordings.\n";
  }
  text += fmt::format(
      "\nFor LMS, safe_rate is {}, and every run diverges above {}.\n"
      "  The loudest stretch sets both. It ends at {}.\n"
      "  The textbook rules know nothing of it: 2 / trace is {} the rate of divergence{}.\n"
      "  LMS rates hold only at this recording's level.\n",
      shown("safe_rate"), shown("divergence_rate"),
      sample_rate > 0 ? fmt::format("{:.2f} s", value("loudest_time"))
                      : fmt::format("sample {}", value("loudest_sample")),
      times(value("trace_rule") / value("divergence_rate")),
      advice.find("gaussian_rule") == nullptr
          ? ""
          : ", and the Gaussian limit " + times(value("gaussian_rule") / value("divergence_rate")));
  text += is_invented ? fmt::format(
                            "\nAssumed: a test echo of {} random taps that die away, with noise {:g} dB below it.\n"
                            "  --desired mic.wav uses your own echo instead.\n",
                            model.taps, request.snr)
                      : "\nAssumed: nothing. These are real runs on both recordings, in time order.\n";
  return text + "  --problem filter.toml writes the problem file of the recommended curve.";
}

void store_limits(Group& advice, const Model& model, const Observer& observer) {
  constexpr size_t most_matrix_taps = 1024;
  const filter::Energy energy = tap_energy(model.input, model.taps);
  advice.set_scalar("safe_rate", "LMS rate below which no update enlarges the error", safe_rate(model, {}));
  advice.set_scalar("divergence_rate", "LMS rate above which every run diverges", divergence_rate(model, {}, observer));
  advice.set_scalar("loudest_sample", "last sample of the loudest tap vector", energy.peak_at + 1);
  if (const double rate = model.input.recording->sample_rate; rate > 0)
    advice.set_scalar("loudest_time", "its time in seconds", energy.peak_at / rate);
  advice.set_scalar("trace_rule", "2 over the trace", 2 / energy.mean);
  if (model.taps > most_matrix_taps) return;
  advice.set_scalar("gaussian_rule", "limit for independent Gaussian inputs",
                    filter::independent_limit(filter::Wiener(model).modes.values, 0));
}

void finish_problem(Node& problem, const Trial& best, const Group& curve, size_t stretch, bool is_invented) {
  constexpr double runs = 16;
  problem.put("rule.kind", Node::of("nlms"));
  problem.put("rule.learning_rate", Node::of(best.rate));
  problem.put("rule.regularization", Node::of(best.regularization));
  problem.put("question.kind", Node::of("curve"));
  problem.put("question.methods", Node::list(Names{is_invented ? "simulation" : "exact"}));
  problem.put("question.times", Node::list(curve.at("t").values));
  problem.put("question.window", Node::of(static_cast<double>(stretch)));
  if (is_invented) problem.put("simulation.runs", Node::of(runs));
}

}  // namespace

Result advise_on_signal(const AdviceRequest& request, const RunOptions& options) {
  const auto observer = [&](std::string_view stage) {
    return [&options, stage](double fraction) { return !options.progress || options.progress(stage, fraction); };
  };
  poll(observer("reading"), 0);
  const Node keys = keys_of(request);
  Node problem;
  Setup setup;
  try {
    read_model(Section(keys, problem, "model"), std::filesystem::current_path(), setup);
  } catch (const InputError& error) {
    const bool is_setting = error.key().ends_with(".channel") || error.key().ends_with(".column");
    throw InputError(is_setting
                         ? fmt::format("{} (with --set {}=VALUE)", error.what(), error.key())
                         : fmt::format("{}: {}", error.key().substr(6, error.key().find('.', 6) - 6), error.what()));
  }
  Model model = *setup.model.filter;
  const size_t length = model.input.recording->samples.size();
  if (length <= model.taps)
    throw InputError(fmt::format("the recording's {} samples are too few for {} taps", length, model.taps));
  if (const std::string obstacle =
          work_obstacle({2 * divergence_work(model, {}), "use fewer taps, or a shorter recording"});
      !obstacle.empty())
    throw InputError("no advice for this filter: " + obstacle);

  const auto began = std::chrono::steady_clock::now();
  const bool is_invented = !model.desired;
  if (is_invented) invent_echo(model, request.snr, problem);
  const size_t stretch = std::max<size_t>(1, length / stretches);
  const auto [best, lms, spares_sound] =
      filter::tune(model, !is_invented, stretch, options.threads, observer("tuning"));
  const View desired = model.desired->samples;
  const auto erle_db = [&](const Trial& trial) { return 10 * std::log10(dot(desired, desired) / sum(trial.errors)); };
  Group advice{.name = "advice", .attributes = {{"rule", "nlms"}}};
  advice.set_scalar("learning_rate", "advised step size", best.rate);
  advice.set_scalar("regularization", "advised regularization", best.regularization);
  advice.set_scalar("taps", "taps", model.taps);
  advice.set_scalar("erle_db", "ERLE over the whole recording, in dB", erle_db(best));
  advice.set_scalar("lms_erle_db", "the same for LMS at the safe rate", erle_db(lms));
  if (is_invented) advice.set_scalar("snr", "assumed echo over noise, in dB", request.snr);
  store_limits(advice, model, observer("limits"));
  advice.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();

  Result result{{advice, curve_of("recommended", best, desired, stretch), curve_of("lms", lms, desired, stretch)},
                setup.warnings,
                false,
                setup.attributes};
  finish_problem(problem, best, result.at("recommended"), stretch, is_invented);
  result.attributes.insert({{"software_version", std::string(version())},
                            {"model", setup.model_name},
                            {"question", "curve"},
                            {"problem", write_toml(problem)},
                            {"advice", request.data.empty() ? "the signal" : as_utf8(request.data.filename().string())},
                            {"answer", text_of(request, model, advice, is_invented, spares_sound)}});
  return result;
}

}  // namespace sgdcast::advice
