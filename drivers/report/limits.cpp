#include <fmt/format.h>

#include "output/facts.hpp"
#include "report/figures.hpp"

namespace sgdcast::report {
namespace {

constexpr size_t most_rows = 20;

double scalar(const Group& group, const std::string& name) { return group.at(name).read(0, 1)[0]; }

void add_rates(Figures& figures, const Result& result) {
  DotPlot plot{"Limits on the learning rate", {"learning rate"}};
  Vector values;
  const std::vector<std::pair<std::string, std::string>> rates{{"max_rate", "stable below"},
                                                               {"max_rate_mean", "mean alone stable below"},
                                                               {"eigenvalue_rule", "2 / largest eigenvalue"},
                                                               {"trace_rule", "2 / trace"},
                                                               {"gaussian_rule", "rule for Gaussian inputs"},
                                                               {"safe_rate", "safe in any order"},
                                                               {"divergence_rate", "every run diverges above"},
                                                               {"optimal_rate", "optimal"},
                                                               {"critical_rate", "slower than 1/t below"},
                                                               {"plateau_rate", "plateau"},
                                                               {"learning_rate", "this problem"}};
  for (const auto& rate : rates) {
    const std::string& name = rate.first;
    const std::string& meaning = rate.second;
    std::vector<const Group*> groups = holders(result, name);
    std::erase_if(groups, [&](const Group* group) { return !group->at(name).dimensions.empty(); });
    // The step of an advised NLMS is no rate of LMS.
    if (groups.empty() || (name == "learning_rate" && groups[0]->find("regularization") != nullptr)) continue;
    const auto agrees = [&](const Group* group) { return scalar(*group, name) == scalar(*groups[0], name); };
    const bool shared = std::ranges::all_of(groups, agrees);
    for (const Group* group : std::span(groups).first(shared ? 1 : groups.size())) {
      plot.dots.push_back({shared ? meaning : fmt::format("{} ({})", meaning, group->name), scalar(*group, name),
                           !shared              ? method_style(result, *group).colour
                           : name == "max_rate" ? 0
                                                : black});
      values.push_back(plot.dots.back().value);
    }
  }
  if (plot.dots.empty()) return;
  plot.x.log = spans_decades(values);
  if (!plot.x.log) plot.x.range.include(0);
  figures.push_back(draw(plot));
}

}  // namespace

void add_limiting_rows(Figures& figures, const Result& result) {
  for (const Group* group : holders(result, "limiting_row")) {
    if (filled(*group, "max_rate") == nullptr || filled(*group, "max_rate_without") == nullptr) continue;

    // An advice gives rates in its framework's terms.
    const Group* advice = result.find("advice");
    const double all = scalar(advice != nullptr && advice->find("max_rate") != nullptr ? *advice : *group, "max_rate");
    DotPlot plot{"Rows that limit the rate",
                 {"largest stable rate", false, {0, 0}},
                 {{"all rows", all}},
                 "Each step leaves out one more line of the data file."};
    for (size_t k = 0; k < std::min(group->at("limiting_row").size(), most_rows); ++k) {
      plot.dots.push_back({fmt::format("{}without line {}", k == 0 ? "" : "and ",
                                       format_number(fact_at(*group, "limiting_row", k).value)),
                           fact_at(*group, "max_rate_without", k).value * all / scalar(*group, "max_rate")});
    }
    figures.push_back(draw(plot));
  }
}

void add_limits(Figures& figures, const Result& result) {
  add_rates(figures, result);
  add_limiting_rows(figures, result);
}

}  // namespace sgdcast::report
