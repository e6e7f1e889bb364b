#include "report/figures.hpp"

namespace sgdcast::report {
namespace {

bool is_confirmed(const Result& result) {
  return result.find("recommended") != nullptr && result.find("confirmation") != nullptr;
}

void add_recommended(Figures& figures, const Result& result) {
  Result pair{.groups = {result.at("recommended"), result.at("confirmation")}};
  pair.groups[0].name = "predicted";
  pair.groups[1].name = "simulation";
  LinePlot plot = overlay(pair, "excess_loss", "t");
  plot.title = "Excess loss with the recommended schedule";
  plot.y.log = spans_decades(plot.series);
  figures.push_back(draw(plot));
}

void add_spikes(Figures& figures, const Result& result) {
  LinePlot plot = overlay(result, "spike_chance", "rate");
  if (plot.series.empty() || plot.series[0].x.size() < 2) return;
  plot.x = {"constant learning rate"};
  plot.y.label = "fraction of simulated runs";
  plot.series[0].label = "";
  plot.series[0].style = {.dots = true};
  figures.push_back(draw(plot));
}

void add_batches(Figures& figures, const Result& result) {
  LinePlot plot{
      "What larger batches buy", {"batch size", true}, {"final excess loss"}, {}, "Each with a tuned linear decay."};
  for (const auto& [name, label] :
       {std::pair{"excess_loss_same_updates", "as many updates"}, {"excess_loss_same_rows", "as many rows drawn"}}) {
    for (Series series : overlay(result, name, "batch").series) {
      series.label = label;
      series.style = {plot.series.size(), plot.series.size(), true, true};
      plot.series.push_back(std::move(series));
    }
  }
  plot.y.log = spans_decades(plot.series);
  if (!plot.series.empty()) figures.push_back(draw(plot));
}

}  // namespace

void add_advice(Figures& figures, const Result& result) {
  if (is_confirmed(result)) add_recommended(figures, result);
  add_limits(figures, result);
  add_spikes(figures, result);
  Result schedules = result;
  std::erase_if(schedules.groups, [](const Group& group) { return group.find("objective") == nullptr; });
  add_schedules(figures, schedules);
  LinePlot losses = overlay(schedules, "excess_loss", "t");
  losses.title = "Excess loss with each schedule";
  losses.y.log = spans_decades(losses.series);
  if (!losses.series.empty()) figures.push_back(draw(losses));
  add_batches(figures, result);
}

}  // namespace sgdcast::report
