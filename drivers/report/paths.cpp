#include "report/figures.hpp"

namespace sgdcast::report {

// Methods differ in their points, so each path is drawn against the share of it that is done.
void add_paths(Figures& figures, const Result& result) {
  std::vector<const Group*> groups = holders(result, "path");
  std::erase_if(groups, [](const Group* group) { return group->at("path").dimensions != Names{"point", "component"}; });
  if (groups.empty()) return;
  LinePlot plot{"Path of least action", {"share of the path"}, {"state"}};
  const Names names = entry_names(result, *groups[0], "component");
  if (names.size() > palette_size) plot.caption = "Only the first components are drawn.";
  for (size_t dash = 0; dash < groups.size(); ++dash) {
    for (size_t i = 0; i < std::min(names.size(), palette_size); ++i) {
      Series series = series_along(*groups[dash], groups[dash]->at("path"), "point", {{"component", i}});
      for (size_t k = 0; k < series.x.size(); ++k) series.x[k] = k / (series.x.size() - 1.0);
      series.label = dash == 0 ? names[i] : "";
      series.style = {i, dash};
      plot.series.push_back(std::move(series));
    }
  }
  for (size_t dash = 0; dash < groups.size(); ++dash) plot.series.push_back({groups[dash]->name, {black, dash}});
  figures.push_back(draw(plot));
}

}  // namespace sgdcast::report
