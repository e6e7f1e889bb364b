#include <fmt/format.h>

#include <sstream>

#include "output/facts.hpp"
#include "report/figures.hpp"
#include "report/markup.hpp"

namespace sgdcast::report {
namespace {

Vector values_of(const Group& group, std::string_view name) { return group.at(name).read(0, group.at(name).size()); }

// Losses far above the baseline would flatten the part that matters, so they stand at its top with the diverged.
void add_rates(Figures& figures, const Group& advice) {
  const Vector rates = values_of(advice, "rates");
  const Vector losses = values_of(advice, "losses");
  const double baseline = values_of(advice, "baseline_loss")[0];
  const double expected = values_of(advice, "expected_loss")[0];
  const double top = 3 * std::max(baseline, expected);
  Series tried{"real runs", {.dots = true}};
  Series lost{"diverged, or off the scale", {5, 0, false, true}};
  for (size_t k = 0; k < rates.size(); ++k) {
    Series& series = losses[k] <= top ? tried : lost;
    series.x.push_back(rates[k]);
    series.y.push_back(std::min(losses[k], top));
  }
  LinePlot plot{"Held-out loss against the learning rate", {"learning rate", true}, {"held-out loss"}, {tried}};
  plot.series.push_back({"constant prediction", {black, 2}, {rates.front(), rates.back()}, {baseline, baseline}});
  const double least = std::min(baseline, std::ranges::min(losses));
  const double most = lost.x.empty() ? std::max(baseline, std::ranges::max(losses)) : top;
  const auto mark = [&](const char* label, const char* name, Style style) {
    if (advice.find(name) != nullptr)
      plot.series.push_back({label, style, Vector(2, values_of(advice, name)[0]), {least, most}});
  };
  mark("advised", "learning_rate", {2});
  mark("limit of a constant rate", "max_rate", {1, 1});
  if (!lost.x.empty()) plot.series.push_back(lost);
  plot.y.log = least > 0 && spans_decades(plot.series);
  figures.push_back(draw(plot));
}

void add_epochs(Figures& figures, const Group& runs) {
  LinePlot plot{"Loss by epoch",
                {"epochs"},
                {"loss"},
                {},
                fmt::format("The mean of {} shuffles, and dashed, their range.", values_of(runs, "runs")[0])};
  for (const size_t is_held : {0, 1}) {
    const std::string name = is_held == 1 ? "test_loss" : "loss";
    const Vector epochs = values_of(runs, "epoch");
    plot.series.push_back({is_held == 1 ? "held-out" : "training", {is_held}, epochs, values_of(runs, name)});
    for (const char* end : {"_low", "_high"})
      plot.series.push_back({"", {is_held, 2}, epochs, values_of(runs, name + end)});
  }
  plot.y.log = spans_decades(plot.series);
  figures.push_back(draw(plot));
}

}  // namespace

void add_advice(Figures& figures, const Result& result) {
  if (const Group* advice = result.find("advice"); advice != nullptr && advice->find("taps") != nullptr) {
    for (const char* name : {"erle_dB", "mse_dB"}) figures.push_back(draw(overlay(result, name, "t")));
    return add_limits(figures, result);
  }
  if (const Group* advice = result.find("advice")) {
    add_rates(figures, *advice);
    add_epochs(figures, result.at("confirmation"));
  }
  add_limiting_rows(figures, result);
}

// Each line that is not indented leads a list of those below it.
std::string advice_html(const std::string& text) {
  std::string html;
  size_t depth = 0;
  std::istringstream lines(text + "\n\n");
  for (std::string line; std::getline(lines, line);) {
    const size_t indent = line.empty() ? 0 : std::min(line.find_first_not_of(' '), line.size());
    for (; depth < indent / 2; ++depth) html += "<ul>\n";
    for (; depth > indent / 2; --depth) html += "</ul>\n";
    if (line.empty()) continue;
    html += fmt::format("<{0}{1}>{2}</{0}>\n", depth > 0 ? "li" : "p", html.empty() ? " class=\"lead\"" : "",
                        escaped(line.substr(indent)));
  }
  return html;
}

}  // namespace sgdcast::report
