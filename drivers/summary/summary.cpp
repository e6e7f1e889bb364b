#include "summary/summary.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/names.hpp"
#include "output/facts.hpp"
#include "questions/method.hpp"
#include "sgdcast/sgdcast.hpp"
#include "summary/decibels.hpp"
#include "summary/overview.hpp"

namespace sgdcast {
namespace {

std::vector<std::string> headings(const Result& result, const std::string& first) {
  std::vector<std::string> row{first};
  for (const Group& group : result.groups) row.push_back(group.name);
  return row;
}

TextTable series_table(const Result& result, const std::string& series) {
  const Group& first = result.groups[0];
  const Vector& times = first.at("t").values;
  TextTable table{first.at(series).long_name, {headings(result, "t")}};
  constexpr size_t intervals = 5;
  for (size_t k = 0, before = times.size(); k <= intervals && !times.empty(); ++k) {
    const size_t j = (times.size() - 1) * k / intervals;
    if (std::exchange(before, j) == j) continue;
    auto& row = table.rows.emplace_back(1, format_number(times[j]));
    for (const Group& group : result.groups) {
      const Variable* variable = group.find(series);
      row.push_back(variable != nullptr && j < variable->size() ? format_fact(fact_at(group, series, j)) : "");
    }
  }
  return table;
}

TextTable fact_table(const Result& result, const std::string& series) {
  const Variable* times = result.groups[0].find("t");
  TextTable table{times == nullptr || times->values.empty() ? "" : "at t = " + format_number(times->values.back()),
                  {headings(result, "")}};
  for (size_t column = 1; column <= result.groups.size(); ++column) {
    const Group& group = result.groups[column - 1];
    const bool ends_early = times != nullptr && group.find("t") != nullptr && group.at("t").size() != times->size();
    for (const Fact& fact : facts(group)) {
      if (ends_early || fact.variable == series || (fact.variable == "mean" && !series.empty())) continue;
      auto row = std::ranges::find_if(table.rows, [&](const auto& cells) { return cells[0] == fact.label; });
      if (row == table.rows.end()) row = table.rows.insert(row, std::vector<std::string>(result.groups.size() + 1));
      row->front() = fact.label;
      (*row)[column] = format_fact(fact);
    }
  }
  auto& seconds = table.rows.emplace_back(1, "seconds");
  for (const Group& group : result.groups) seconds.push_back(fmt::format("{:.2g}", group.seconds));
  return table;
}

TextTable ranking(const Result& result) {
  std::vector<std::pair<Fact, const Group*>> ranked;
  for (const Group& group : result.groups) {
    if (group.find("objective") != nullptr) ranked.emplace_back(fact_at(group, "objective", 0), &group);
  }
  std::ranges::stable_sort(ranked, {},
                           [](const auto& entry) { return std::pair(is_sampled(*entry.second), entry.first.value); });
  TextTable table{"schedules, best first", {{"", "objective", "times the best", "tuned to", "seconds"}}};
  for (const auto& [objective, group] : ranked) {
    std::vector<std::string> tuned;
    for (const char* name : {"peak", "tau", "decay_fraction", "average_after"}) {
      if (group->find(name) != nullptr && group->at(name).dimensions.empty())
        tuned.push_back(fmt::format("{} {}", name, format_fact(fact_at(*group, name, 0))));
    }
    const double ratio = objective.value == ranked[0].first.value ? 1 : objective.value / ranked[0].first.value;
    table.rows.push_back({group->name, format_fact(objective),
                          ranked[0].first.value < 0 ? "" : fmt::format("{:.3g}", ratio), listed(tuned, ", "),
                          fmt::format("{:.2g}", group->seconds)});
  }
  return table;
}

std::string aligned(const TextTable& table) {
  std::vector<size_t> widths(table.rows[0].size());
  for (const auto& row : table.rows) {
    for (size_t j = 0; j < row.size(); ++j) widths[j] = std::max(widths[j], printable(row[j]).size());
  }
  std::string text = table.title.empty() ? "" : printable(table.title) + "\n";
  for (const auto& row : table.rows) {
    std::string line;
    for (size_t j = 0; j < row.size(); ++j) line += fmt::format("  {:<{}}", printable(row[j]), widths[j]);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace

const Group& leader(const Result& result) {
  if (const Group* trusted = result.find(attribute(result, "trusted_method"))) return *trusted;
  const QuestionKind* question = question_of(result);
  const Group* named = question != nullptr ? result.find(question->leader) : nullptr;
  return named != nullptr ? *named : result.groups[0];
}

std::string answer(const Result& result) {
  if (const std::string written = attribute(result, "answer"); !written.empty()) return written;
  if (result.groups.empty()) return "No method finished.";
  const QuestionKind* question = question_of(result);
  if (result.attributes.contains("decibels") && question != nullptr && !question->ranks)
    return answer(*InDecibels(result));
  const Group& best = leader(result);
  std::string text = question == nullptr ? "" : question->answer(result, best);
  if (best.find("chosen_rate") != nullptr)
    text += fmt::format("\nThe learning rate chosen is {}.", format_fact(fact_at(best, "chosen_rate", 0)));
  for (const Group& group : result.groups) {
    if (group.attributes.contains("note")) text += fmt::format("\n{}: {}", group.name, group.attributes.at("note"));
  }
  return text;
}

std::vector<TextTable> summary_tables(const Result& result) {
  if (result.groups.empty() || result.attributes.contains("shard") || result.attributes.contains("advice")) return {};
  if (result.attributes.contains("decibels")) return summary_tables(*InDecibels(result));
  if (result.attributes.contains("sweep_keys")) return sweep_tables(result);
  if (const QuestionKind* question = question_of(result); question != nullptr && question->ranks)
    return {ranking(result)};
  const std::string series = headline_series(result.groups[0]);
  if (series.empty()) return {fact_table(result, series)};
  return {series_table(result, series), fact_table(result, series)};
}

std::string summary_text(const Result& result) {
  std::string text = (result.interrupted ? "Interrupted: this is what was finished.\n" : "") + answer(result) + "\n";
  for (const TextTable& table : summary_tables(result)) text += "\n" + aligned(table);
  return text;
}

}  // namespace sgdcast
