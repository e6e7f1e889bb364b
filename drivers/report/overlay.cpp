#include <fmt/format.h>

#include <cctype>

#include "questions/method.hpp"
#include "report/figures.hpp"

namespace sgdcast::report {
namespace {

// Of a covariance the diagonal, and of Q the upper triangle.
std::vector<Position> distinct_entries(const Group& group, const Variable& variable, const Names& others) {
  if (variable.name == "covariance" && has(others, "component")) {
    std::vector<Position> entries = positions(group, {"component"}, palette_size + 1);
    for (Position& entry : entries) entry["component2"] = entry["component"];
    return entries;
  }
  std::vector<Position> entries = positions(group, others, 4 * palette_size);
  if (has(others, "student") && has(others, "student2"))
    std::erase_if(entries, [](const Position& entry) { return entry.at("student") > entry.at("student2"); });
  return entries;
}

Names entry_labels(const Result& result, const Group& group, const Variable& variable, const Names& others,
                   const std::vector<Position>& entries) {
  const Names shown = variable.name == "covariance" ? Names{others[0]} : others;
  Names labels(entries.size());
  for (const std::string& dimension : shown) {
    const Names names = entry_names(result, group, dimension);
    for (size_t k = 0; k < entries.size(); ++k) {
      const std::string& name = names[entries[k].at(dimension)];
      const bool bare = shown.size() == 1 && name.find_first_not_of("0123456789.") == std::string::npos;
      labels[k] += fmt::format("{}{}{}", labels[k].empty() ? "" : ",", bare ? dimension + " " : "", name);
    }
  }
  for (std::string& label : labels) label = shown.size() > 1 ? fmt::format("{}[{}]", variable.name, label) : label;
  return labels;
}

// Colour tells the entries apart, so only dashes are left for the methods.
void add_entries(LinePlot& plot, const Result& result, const std::vector<const Group*>& groups, const std::string& name,
                 const std::string& dimension, const Names& others) {
  const Variable& first = groups[0]->at(name);
  std::vector<Position> entries = distinct_entries(*groups[0], first, others);
  if (entries.size() > palette_size) plot.caption = fmt::format("Only the first {} entries are drawn.", palette_size);
  entries.resize(std::min(entries.size(), palette_size));
  const Names labels = entry_labels(result, *groups[0], first, others, entries);
  for (size_t k = 0; k < entries.size(); ++k) plot.series.push_back({labels[k], {k}});
  size_t dash = 0;
  for (const Group* group : groups) {
    if (!std::ranges::all_of(others, [&](const auto& d) { return group->at(d).values == groups[0]->at(d).values; }))
      continue;
    // Other schedules differ on purpose, and would bury the first.
    if (group != groups[0] && !is_sampled(*group) && group->find("objective") != nullptr) continue;
    Style style = method_style(result, *group);
    style.dash = dash++;
    for (size_t k = 0; k < entries.size(); ++k) {
      style.colour = k;
      plot.series.emplace_back(series_along(*group, group->at(name), dimension, entries[k])).style = style;
    }
    style.colour = black;
    plot.series.push_back({group->name, style});
  }
}

}  // namespace

Style method_style(const Result& result, const Group& group) {
  if (is_sampled(group)) return {.colour = black, .line = result.groups.size() == 1, .dots = true};
  const size_t index = &group - result.groups.data();
  return {.colour = index, .dash = index == 0 ? 0 : 1 + (index - 1) % 5};
}

std::vector<const Group*> holders(const Result& result, std::string_view variable) {
  std::vector<const Group*> groups;
  for (const Group& group : result.groups) {
    if (filled(group, variable) != nullptr) groups.push_back(&group);
  }
  return groups;
}

std::string axis_label(const Group& group, const std::string& dimension) {
  const std::string& meaning = group.at(dimension).long_name;
  if (meaning.empty()) return dimension;
  return meaning == dimension || meaning.starts_with(dimension + " ") ? meaning
                                                                      : fmt::format("{} ({})", dimension, meaning);
}

std::string capitalised(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

Series series_along(const Group& group, const Variable& variable, const std::string& dimension, const Position& at) {
  Series series{.x = group.at(dimension).values, .y = along(group, variable, dimension, at)};
  if (const Variable* error = filled(group, variable.name + "_stderr"))
    series.error = along(group, *error, dimension, at);
  return series;
}

bool spans_decades(const std::vector<Series>& curves) {
  Vector values;
  for (const Series& series : curves) append(values, series.y);
  return spans_decades(values);
}

LinePlot overlay(const Result& result, const std::string& variable, const std::string& dimension) {
  std::vector<const Group*> groups = holders(result, variable);
  std::erase_if(groups, [&](const Group* group) { return !has(group->at(variable).dimensions, dimension); });
  if (groups.empty()) return {};
  const Variable& first = groups[0]->at(variable);
  std::erase_if(groups, [&](const Group* group) { return group->at(variable).dimensions != first.dimensions; });
  const bool variances = variable == "covariance";
  LinePlot plot{variances ? "Variance" : capitalised(first.long_name),
                {axis_label(*groups[0], dimension), is_geometric(groups[0]->at(dimension).values)},
                {variances ? "variance" : variable}};
  Names others = first.dimensions;
  std::erase(others, dimension);
  if (first.size() > groups[0]->at(dimension).size()) {
    add_entries(plot, result, groups, variable, dimension, others);
    return plot;
  }
  if (has(others, "region")) plot.title += " " + entry_names(result, *groups[0], "region")[0];
  for (const Group* group : groups) {
    Series& series = plot.series.emplace_back(series_along(*group, group->at(variable), dimension, {}));
    series.label = group->name;
    series.style = method_style(result, *group);
  }
  return plot;
}

}  // namespace sgdcast::report
