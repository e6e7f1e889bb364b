#include <fmt/format.h>

#include "advice/study.hpp"
#include "core/names.hpp"
#include "output/facts.hpp"

namespace sgdcast::advice {
namespace {

constexpr size_t shown_rows = 3;

std::string counted(double count, std::string_view thing) {
  return fmt::format("{} {}{}", fmt::group_digits(std::llround(count)), thing, count == 1 ? "" : "s");
}

std::string loop_line(const Study& study) {
  const AdviceRequest& request = study.request;
  const tuning::Loop& loop = study.loop;
  std::string text;
  if (study.framework == Framework::sklearn) {
    text = loop.has_classes() ? "scikit-learn SGDClassifier with log_loss" : "scikit-learn SGDRegressor";
  } else {
    constexpr std::array frameworks{"PyTorch", "", "Keras", "NumPy"};
    const bool is_torch = study.framework == Framework::pytorch;
    const char* loss = loop.loss == tuning::Loss::softmax ? (is_torch ? "CrossEntropyLoss" : "the cross-entropy")
                       : loop.has_classes() ? (is_torch ? "BCEWithLogitsLoss" : "the binary cross-entropy")
                                            : (is_torch ? "MSELoss" : "the mean squared error");
    const char* optimizer = !loop.is_adaptive() ? "SGD" : loop.step == tuning::Step::adam ? "Adam" : "AdamW";
    text = fmt::format("{} {} with {}", frameworks[static_cast<size_t>(study.framework)], optimizer, loss);
  }
  if (loop.momentum > 0) text += fmt::format(", momentum {}", loop.momentum);
  if (loop.weight_decay > 0) text += fmt::format(", weight decay {}", loop.weight_decay);
  const std::string updates = counted(loop.updates, "update");
  return fmt::format("  {}: batch {}, {}.\n", text, request.batch_size,
                     request.steps > 0 ? updates + " in shuffled epochs"
                                       : fmt::format("{} ({})", counted(request.epochs, "shuffled epoch"), updates));
}

std::string recommendation(const Study& study, const Group& advice) {
  constexpr double least_gain = 0.99;
  const bool has_classes = study.loop.has_classes();
  const double loss = last(advice, "expected_loss");
  const double baseline = last(advice, "baseline_loss");
  const Vector& range = advice.at("loss_range").values;
  return fmt::format("Use learning rate {}, {}.\n", number(last(advice, "learning_rate")),
                     study.loop.is_averaged ? "constant, and average the weights over the second half"
                                            : "falling linearly to zero") +
         loop_line(study) +
         fmt::format("  Expect a held-out {} of {} ({} to {} over shuffles){}.\n",
                     has_classes ? "log loss" : "mean squared error", number(loss), number(range[0]), number(range[1]),
                     has_classes ? fmt::format(", and {:.1f}% right", 100 * last(advice, "expected_accuracy")) : "") +
         fmt::format("  Always predicting the {} gives {}{}.\n", has_classes ? "shares of the classes" : "mean",
                     number(baseline),
                     loss < least_gain * baseline ? "" : ", so this loop gains nothing on these data");
}

std::string text_columns(const Preparation& preparation) {
  std::map<std::string, size_t> counts;
  for (const Encoding& input : preparation.inputs) {
    if (input.level) ++counts[input.column];
  }
  size_t total = 0;
  for (const auto& [name, count] : counts) total += count;
  if (counts.empty()) return "";
  return fmt::format("; {} {} of 0/1",
                     counts.size() == 1 ? printable(counts.begin()->first, 40) + " is"
                                        : fmt::format("{} text columns are", counts.size()),
                     counted(total, "column"));
}

std::string data_lines(const Study& study, const Result& result) {
  const Dataset& data = study.data.training;
  const bool has_classes = study.loop.has_classes();
  return fmt::format("\n{}: {}{} from {}; {} to train, {} held out.\n", printable(attribute(result, "advice"), 60),
                     printable(study.target().column, 40),
                     has_classes ? fmt::format(" ({} classes)", std::max<size_t>(2, data.targets.columns)) : "",
                     counted(data.inputs.columns, "feature"), counted(data.inputs.rows, "row"),
                     fmt::group_digits(study.data.test.inputs.rows)) +
         fmt::format("  Numbers {}{}.\n",
                     study.request.raw ? "are left as they are"
                     : has_classes     ? "are standardised"
                                       : "and the target are standardised",
                     text_columns(study.preparation())) +
         "  The rate holds only so. --code train.py writes exactly this loop.\n";
}

std::string neighbours(const Group& advice) {
  constexpr double near = 0.1;
  const Vector& rates = advice.at("rates").values;
  const auto ratio = [&](double factor) {
    const size_t place = std::ranges::find(rates, factor * last(advice, "learning_rate")) - rates.begin();
    const double loss = advice.at("losses").values[place];
    return loss == last(advice, "expected_loss") ? 1 : loss / last(advice, "expected_loss");
  };
  const double change = std::max(std::abs(ratio(0.5) - 1), std::abs(ratio(2) - 1));
  if (change <= near)
    return fmt::format("Half or twice the rate ends within {}% of that loss.", std::max(1.0, std::ceil(100 * change)));
  return fmt::format("Half the rate ends at {} that loss, and twice the rate {}.", times(ratio(0.5)),
                     ratio(2) == inf ? "diverges" : "at " + times(ratio(2)));
}

std::string row_line(const Study& study, double line) {
  const Dataset& data = study.data.training;
  const View row = data.inputs.row(std::ranges::find(data.lines, static_cast<size_t>(line)) - data.lines.begin());
  const size_t j = std::ranges::max_element(row, {}, square) - row.begin();
  const Encoding& input = study.preparation().inputs[j];
  std::string text = fmt::format("    line {:<6.0f} {}", line, printable(input.name(), 40));
  if (!input.level) text += fmt::format(" = {:.6g}", input.mean + input.deviation * row[j]);
  if (!input.level && !study.request.raw) text += fmt::format(", {:+.1f} standard deviations", row[j]);
  return text + "\n";
}

std::string limit_lines(const Study& study, const Group& advice, const Group* limits) {
  constexpr double telling_gain = 1.1;
  if (limits == nullptr || advice.find("max_rate") == nullptr) return "\n";
  const double room = last(advice, "max_rate") / last(advice, "learning_rate");
  std::string text = fmt::format(" Held constant, {}{} the rate is unstable.\n",
                                 limits->attributes.at("fidelity") == "exact" ? "" : "at most ", times(room));
  const Variable* lines = limits->find("limiting_row");
  if (lines == nullptr) return text;
  const size_t count = std::min(shown_rows, lines->size());
  if (const Variable* without = limits->find("max_rate_without")) {
    const double gain = without->values[count - 1] / last(*limits, "max_rate");
    if (gain < telling_gain) return text + "  No few rows set that limit.\n";
    text += fmt::format("  These rows set that limit; without them it is {} as high:\n", times(gain));
  } else {
    text += "  These rows have the longest feature vectors, which lower that limit most:\n";
  }
  for (const double line : View(lines->values).first(count)) text += row_line(study, line);
  return text;
}

}  // namespace

std::string number(double value) {
  const std::string text = fmt::format("{:.3g}", value);
  const size_t mark = text.find('e');
  return mark == std::string::npos ? text
                                   : fmt::format("{}e{}", text.substr(0, mark), std::stoi(text.substr(mark + 1)));
}

std::string times(double ratio) { return fmt::format("{:g} times", tuning::rounded(ratio, 2)); }

std::string advice_text(const Study& study, const Result& result) {
  const Group& advice = result.at("advice");
  std::string text = recommendation(study, advice) + data_lines(study, result) + "\n" + neighbours(advice) +
                     limit_lines(study, advice, result.find("limits"));
  if (advice.find("safe_rate") != nullptr && result.warned("serial_rows")) {
    text = fmt::format(
        "In file order, keep the learning rate below {} (safe_rate).\n  The rows are a delay line, which "
        "the filter model predicts: sgdcast advise SIGNAL --taps N.\n  What follows holds only if you "
        "shuffle them.\n\n{}",
        number(last(advice, "safe_rate")), text);
  } else if (advice.find("safe_rate") != nullptr && study.has_ordered_rows) {
    text += fmt::format("The rows are in some order, so they must be shuffled; in file order, {} the rate is safe.\n",
                        times(last(advice, "safe_rate") / last(advice, "learning_rate")));
  }
  text.pop_back();
  return text;
}

}  // namespace sgdcast::advice
