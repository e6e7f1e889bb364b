#include "table/table.hpp"

#include <fmt/format.h>

#include <map>
#include <regex>

#include "core/names.hpp"
#include "table/cell.hpp"

namespace sgdcast {
namespace {

bool is_gap(double value) { return std::isnan(value); }

bool is_date(const std::string& label) {
  static const std::regex date = [] {
    const std::string month = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\\.?";
    const std::string day = "\\d\\d?(st|nd|rd|th|\\.)?";
    const std::string year = "(\\d\\d){1,2}";
    return std::regex(fmt::format(
        R"(([a-z]{{3,9}}, |[a-z]{{3}} )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{2}|(19|20)\d\d[-/](0\d|1[0-2]))"
        R"(|{1}[- /]?{0}([- /]?{2})?|{0}[- ]({1},? )?{2})(,?[ t]\d\d?:\d\d.*)?)",
        month, day, year));
  }();
  return label.size() < 60 && std::regex_match(folded(label), date);
}

// Renumbers the labels in the order of their keys.
template <class Key>
void sort_labels_by(Column& column, const std::vector<Key>& keys) {
  std::map<Key, size_t> places;
  for (size_t k = 0; k < keys.size(); ++k) places.emplace(keys[k], k);
  std::vector<std::string> sorted;
  for (auto& [key, place] : places) {
    sorted.push_back(column.labels[place]);
    place = sorted.size() - 1;
  }
  Vector renumbered;
  for (const Key& key : keys) renumbered.push_back(places[key]);
  for (double& value : column.values) value = is_gap(value) ? value : renumbered[static_cast<size_t>(value)];
  column.labels = std::move(sorted);
}

}  // namespace

std::vector<size_t> columns_named(const DataTable& table, std::string_view name) {
  std::vector<size_t> found;
  for (size_t j = 0; j < table.columns.size(); ++j) {
    if (table.columns[j].name == name) found.push_back(j);
  }
  if (!found.empty()) return found;
  const std::string wanted = folded(name);
  for (size_t j = 0; j < table.columns.size(); ++j) {
    if (folded(table.columns[j].name) == wanted) found.push_back(j);
  }
  return found;
}

bool has_names(const DataTable& table) {
  size_t next = 0;
  return table.has_header &&
         !std::ranges::all_of(table.columns, [&](const Column& each) { return each.name == std::to_string(next++); });
}

bool is_empty(const Column& column) { return std::ranges::all_of(column.values, is_gap) && column.fault.empty(); }

bool holds_dates(const Column& column) {
  return 2 * static_cast<size_t>(std::ranges::count_if(column.labels, is_date)) > column.labels.size();
}

bool numbers_rows(const Column& column, size_t place) {
  const std::string name = folded(column.name);
  const bool is_unnamed = !column.is_named || name.starts_with("unnamed: ");
  if (column.is_text || !(is_unnamed || name == "id" || name == "index" || name == "level_0" || name == "#"))
    return false;
  if (!std::ranges::all_of(column.values, [](double x) { return x == std::floor(x); })) return false;
  // An index that stands first, or once did, starts again wherever tables were stacked.
  if (is_unnamed && (place == 0 || name.starts_with("unnamed: 0"))) return true;
  Vector sorted = column.values;
  std::ranges::sort(sorted);
  return std::ranges::adjacent_find(sorted) == sorted.end();
}

void make_text(Column& column) {
  if (column.is_text || !column.fault.empty()) return;
  std::map<double, size_t> places;
  for (double& value : column.values) {
    if (is_gap(value)) continue;
    if (places.size() <= max_labels && places.emplace(value, places.size()).second)
      column.labels.push_back(fmt::format("{}", value));
    value = places.contains(value) ? places[value] : max_labels;
  }
  column.is_text = true;
}

void make_numbers(Column& column) {
  Vector truths;
  for (const std::string& label : column.labels) {
    if (folded(label) != "true" && folded(label) != "false") return;
    truths.push_back(folded(label) == "true" ? 1 : 0);
  }
  if (!column.is_text) return;
  for (double& value : column.values) value = is_gap(value) ? value : truths[static_cast<size_t>(value)];
  column.labels.clear();
  column.is_text = false;
}

void sort_labels(Column& column) {
  if (!column.is_text) return;
  if (!std::ranges::all_of(column.labels, is_number)) return sort_labels_by(column, column.labels);
  Vector numbers;
  for (const std::string& label : column.labels) numbers.push_back(any_number(label).value_or(0));
  sort_labels_by(column, numbers);
}

}  // namespace sgdcast
