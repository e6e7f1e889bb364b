#include <fmt/format.h>

#include <numeric>
#include <sstream>
#include <utility>

#include "advice/study.hpp"
#include "core/names.hpp"
#include "output/facts.hpp"

namespace sgdcast::advice {
namespace {

double last(const Group& group, const std::string& name) { return group.at(name).values.back(); }

std::string number(double value) {
  return std::abs(value) >= 100 && std::abs(value) < 1e7 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

std::string paragraph(const std::string& text) {
  constexpr size_t width = 100;
  std::istringstream words(text);
  std::string lines;
  std::string line = " ";
  for (std::string word; words >> word; line += " " + word) {
    if (line.size() > 1 && line.size() + word.size() >= width) lines += std::exchange(line, " ") + "\n";
  }
  return lines + line + "\n";
}

std::string approximation(const Group& group) {
  const std::string& fidelity = group.attributes.at("fidelity");
  return fidelity == "exact" ? "exact" : fidelity + " approximation";
}

// What rounding leaves of the starting loss; ratios of smaller losses mean nothing.
double noise_floor(const Result& result) { return 1e-20 * last(result.at("recommended"), "starting_loss"); }

std::string ratio(const Result& result, double loss, double reference) {
  const double floor = noise_floor(result);
  return number(std::max(loss, floor) / std::max(reference, floor));
}

std::string heading(const Study& study, const Result& result) {
  const Node problem = parse_toml(attribute(result, "problem"), "problem");
  const Node* target = problem.find("model.target");
  const size_t features = study.model()->dimension() - 1;
  return fmt::format("Least-squares SGD on {}\n", printable(attribute(result, "advice"), 200)) +
         paragraph(fmt::format(
             "{} rows, {} feature{} and an intercept; the target is {}. {} updates from zero weights, batch size {}. "
             "{}{}",
             study.model()->rows(), features, features == 1 ? "" : "s",
             target == nullptr ? "the last column" : printable(target->text), study.request.steps,
             study.request.batch_size,
             study.request.raw
                 ? "The features are raw, as they stand in the file."
                 : "Numeric features were standardised to mean 0 and deviation 1, and these rates hold only "
                   "if you do the same (--raw leaves them as they are).",
             std::ranges::any_of(study.preparation->inputs,
                                 [](const Encoding& input) { return input.level.has_value(); })
                 ? " Text is encoded as unscaled columns of 0 and 1."
                 : ""));
}

std::string spike_count(double chance, double runs) {
  const std::string count = fmt::format("{:.0f} of {} simulated runs", chance * runs, runs);
  // With none seen in n runs, the chance is below 3/n at 95% confidence.
  return chance == 0 ? fmt::format("below {:.1f}% ({})", 300 / runs, count)
                     : fmt::format("{:.1f}% ({})", 100 * chance, count);
}

std::string recommendation(const Result& result) {
  const Group& predicted = result.at("recommended");
  const Group& simulated = result.at("confirmation");
  const double excess = last(predicted, "excess_loss");
  const double found = last(simulated, "excess_loss");
  const double error = last(simulated, "excess_loss_stderr");
  std::string verdict = "which confirms this.";
  if (found == inf || std::abs(found - excess) > 3 * error + 0.02 * excess + noise_floor(result)) {
    verdict = fmt::format("which is {} times the prediction: {}.", ratio(result, found, excess),
                          predicted.attributes.at("fidelity") == "exact"
                              ? "rare runs carry the mean, and so few may miss or overweigh them"
                              : "trust the simulation");
  }
  std::string text = "\nRecommendation\n";
  text += paragraph(
      fmt::format("Recommended constant rate: {}. The chance that the loss spikes above {} times its start is {}.",
                  number(last(predicted, "recommended_rate")), spike_factor,
                  spike_count(last(predicted, "spike_chance"), last(result.at("spikes"), "runs"))));
  const std::string& name = predicted.attributes.at("schedule");
  text += paragraph(name == "averaged"
                        ? "Best simple schedule: averaged, a constant rate and the mean of the later weights."
                        : fmt::format("Best simple schedule: {}.", name));
  std::istringstream rule(predicted.attributes.at("rule"));
  for (std::string line; std::getline(rule, line);) text += "    " + line + "\n";
  return text + paragraph(fmt::format(
                    "Expected loss with it: {:.6g}, from {:.6g} at the start. That is {} above the least possible, "
                    "{:.6g} ({}). {} runs of real SGD end {} +- {:.2g} above it, {}",
                    last(predicted, "expected_loss"), last(predicted, "starting_loss"), number(excess),
                    last(predicted, "least_loss"), approximation(predicted), last(simulated, "runs"), number(found),
                    error, verdict));
}

std::string stability(const Result& result) {
  const Group& limits = result.at("limits");
  const double limit = last(limits, "max_rate");
  const bool exact = limits.attributes.at("fidelity") == "exact";
  std::string text =
      "\nStability\n" + paragraph(fmt::format("Largest stable rate: {} ({}{}). The textbook rules give:", number(limit),
                                              approximation(limits), exact ? "" : "; the true limit is no higher"));
  for (const auto& [name, label] : {std::pair{"eigenvalue_rule", "2 / largest eigenvalue"},
                                    {"trace_rule", "2 / trace"},
                                    {"gaussian_rule", "Gaussian inputs"}}) {
    const double rule = last(limits, name);
    text += fmt::format("    {:<24}{:<10}{} times the limit{}\n", label, number(rule), number(rule / limit),
                        rule > 1.005 * limit ? ": unstable" : "");
  }
  const Group& spikes = result.at("spikes");
  std::vector<std::string> chances;
  for (size_t k = spikes.at("rate").size(); k-- > 0;) {
    chances.push_back(
        fmt::format("{:.3g}% at {}", 100 * spikes.at("spike_chance").values[k], number(spikes.at("rate").values[k])));
  }
  return text + paragraph(fmt::format("The limit is a ceiling, not advice. At a constant rate, the share of runs that "
                                      "spike is {}. The schedules below stay within {}.",
                                      listed(chances, ", "), number(last(spikes, "safe_rate"))));
}

std::string limiting_rows(const Study& study, const Group& limits) {
  if (limits.find("limiting_row") == nullptr) return "";
  const double without = last(limits, study.effort.ranks_rows ? "max_rate_without" : "max_rate_without_all");
  const double gain = without / last(limits, "max_rate");
  std::string text = paragraph(fmt::format(
      "{} Without them the limit would be {}, {}.",
      study.effort.ranks_rows ? "These rows limit it most." : "These rows have the longest feature vectors.",
      number(without), std::abs(gain - 1) < 0.03 ? "about the same" : number(gain) + " times as high"));
  const Dataset& data = study.standardized->data();
  const Dataset& used = study.model()->data();
  for (const double line : limits.at("limiting_row").values) {
    const size_t row = std::ranges::find(data.lines, static_cast<size_t>(line)) - data.lines.begin();
    const View features = used.inputs.row(row).first(used.inputs.columns - 1);
    const size_t j = std::ranges::max_element(features, {}, square) - features.begin();
    text += fmt::format("    line {:<8.0f}{}", line, printable(data.feature_names[j]));
    text += study.preparation->inputs[j].level ? "\n"
                                               : fmt::format(" = {:.6g}, {:+.1f} standard deviations\n",
                                                             study.raw->data().inputs(row, j), data.inputs(row, j));
  }
  return text;
}

std::string scales(const Study& study, const Group& limits) {
  const Vector& all = limits.at("feature_scale").values;
  std::vector<size_t> order(all.size() - 1);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t j) { return all[j]; });
  const auto named = [&](size_t j) {
    return fmt::format("{} ({})", printable(study.raw->data().feature_names[j]), number(all[j]));
  };
  const double share = 100 * square(all[order[0]]) / dot(all, all);
  return paragraph(
      fmt::format("Raw feature scales (root mean square) {}. The largest makes up {:.0f}% of the raw trace{}.",
                  order.size() == 1 ? "are " + named(0) + " and the intercept (1)"
                                    : "run from " + named(order.back()) + " to " + named(order[0]),
                  share,
                  share < 70          ? ""
                  : study.request.raw ? ", and so sets the limit"
                                      : ", and would set the limit"));
}

std::string scaling_verdict(const Study& study, const Result& result) {
  const double raw = last(result.at("alternatives"), "raw_excess_loss");
  const double standardized = last(result.at("alternatives"), "standardized_excess_loss");
  if (raw > 1.1 * standardized + noise_floor(result)) {
    return fmt::format("Standardising {} the excess loss by {}.", study.request.raw ? "would divide" : "divides",
                       ratio(result, raw, standardized));
  }
  if (standardized <= 1.1 * raw + noise_floor(result)) return "Standardising makes little difference here.";
  return fmt::format("Standardising does harm here: it multiplies the excess loss by {}{}.",
                     ratio(result, standardized, raw), study.request.raw ? "" : ", so try --raw");
}

std::string gains(const Study& study, const Result& result) {
  const Group& group = result.at("alternatives");
  std::string text = fmt::format("\nStandardising and larger batches ({})\n", approximation(group)) +
                     paragraph("Each is judged by a linear decay whose peak is tuned within half its limit.");
  text += fmt::format("    {:<16}{:<14}{}\n", "", "stable below", "excess loss");
  for (const auto& [name, label] :
       {std::pair<std::string, std::string>{"raw", "raw"}, {"standardized", "standardised"}}) {
    text += fmt::format("    {:<16}{:<14}{}\n", label, number(last(group, name + "_max_rate")),
                        number(last(group, name + "_excess_loss")));
  }
  text += paragraph(scaling_verdict(study, result));
  text += paragraph("A larger batch, given the same number of updates or of rows drawn, ends at this excess loss:");
  text += fmt::format("    {:<16}{:<14}{:<18}{}\n", "", "stable below", "same updates", "same rows");
  for (size_t k = 0; k < group.at("batch").size(); ++k) {
    const auto at = [&](const char* name) { return number(group.at(name).values[k]); };
    text += fmt::format("    batch {:<10}{:<14}{:<18}{}\n", at("batch"), at("batch_max_rate"),
                        at("excess_loss_same_updates"), at("excess_loss_same_rows"));
  }
  return text;
}

std::string schedules(const Study& study, const Result& result) {
  std::vector<const Group*> ranked;
  for (const Group& group : result.groups) {
    if (group.find("objective") != nullptr && group.name != "simulation") ranked.push_back(&group);
  }
  std::ranges::stable_sort(ranked, {}, [](const Group* group) { return last(*group, "objective"); });
  const double optimal = last(result.at("optimal"), "objective");
  std::string text = fmt::format("\nSchedules, best first ({}{})\n", fidelity_name(study.effort.tuning),
                                 study.effort.tuning == Fidelity::exact ? "" : " approximation");
  text += fmt::format("    {:<16}{:<14}{:<18}{}\n", "", "excess loss", "times optimal", "tuned to");
  for (const Group* group : ranked) {
    std::vector<std::string> tuned;
    for (const char* name : {"peak", "tau", "decay_fraction", "average_after"}) {
      if (group->find(name) != nullptr) tuned.push_back(fmt::format("{} {}", name, number(last(*group, name))));
    }
    text += fmt::format("    {:<16}{:<14}{:<18}{}\n", group->name, number(last(*group, "objective")),
                        ratio(result, last(*group, "objective"), optimal),
                        tuned.empty() ? "any shape, without averaging" : listed(tuned, ", "));
  }
  const std::string& name = result.at("recommended").attributes.at("schedule");
  const double simple = last(result.at(name), "objective");
  const std::string subject = name == "averaged" ? "Averaging" : "Tuned " + name;
  if (simple < 0.99 * optimal - noise_floor(result)) return text + paragraph(subject + " beats the optimal schedule.");
  if (simple <= 1.1 * optimal + noise_floor(result))
    return text + paragraph(subject + " is within 10% of the optimal schedule, so it will do.");
  return text + paragraph(fmt::format("{} ends {} times as high as the optimal schedule. To get that one, add -o "
                                      "OUT.h5 and run sgdcast show OUT.h5 --csv optimal.",
                                      subject, ratio(result, simple, optimal)));
}

std::string assumptions(const Study& study) {
  std::string text =
      "Loss is the training loss, the mean of (y - w.x)^2 / 2, and says nothing of new data; excess loss is its "
      "distance from the least possible. Rows are drawn independently, with replacement. Shuffled epochs usually end "
      "lower, and for rows taken in time order the limit is not safe.";
  const Effort& effort = study.effort;
  const auto uses = [&](Fidelity fidelity) {
    return std::ranges::count(std::vector{effort.limits, effort.comparisons, effort.tuning, effort.prediction},
                              fidelity) > 0;
  };
  if (uses(Fidelity::diagonal)) {
    text +=
        " Where the exact method would take too long, the diagonal approximation stands in: it keeps the measured "
        "fourth moments but not the coupling between modes.";
  }
  if (uses(Fidelity::gaussian))
    text += " The gaussian approximation sees only the spectrum, and can be far off on real data.";
  return "\nAssumptions\n" + paragraph(text);
}

}  // namespace

std::string rule_text(const Group& schedule) {
  const std::string& name = schedule.name;
  const auto tuned = [&](const char* variable) { return rounded(last(schedule, variable)); };
  const double peak = tuned("peak");
  if (name == "constant") return fmt::format("learning_rate = {}", peak);
  if (name == "averaged")
    return fmt::format("learning_rate = {}\naverage_after = {:.0f}", peak, last(schedule, "average_after"));
  if (name == "inverse_time")
    return fmt::format(R"toml(learning_rate = "{} / (1 + (t - 1) / {})")toml", peak, tuned("tau"));
  return fmt::format(R"(learning_rate = {{ shape = "{}", peak = {}{} }})", name, peak,
                     name == "wsd" ? fmt::format(", decay_fraction = {}", tuned("decay_fraction")) : "");
}

std::string advice_text(const Study& study, const Result& result) {
  const Group& limits = result.at("limits");
  return heading(study, result) + recommendation(result) + stability(result) + limiting_rows(study, limits) +
         scales(study, limits) + schedules(study, result) + gains(study, result) + assumptions(study) +
         "\n# To reproduce the schedules, save from here on as advice.toml and use: sgdcast run advice.toml\n";
}

}  // namespace sgdcast::advice
