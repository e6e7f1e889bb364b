#include "problem/data_table.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <numeric>

#include "core/names.hpp"
#include "table/text_file.hpp"

namespace sgdcast {
namespace {

DataTable with_huge_values_marked(DataTable table) {
  for (Column& column : table.columns) {
    const auto huge = std::ranges::find_if(column.values, [](double x) { return std::abs(x) > largest_value; });
    if (huge == column.values.end() || !column.fault.empty()) continue;
    column.fault = fmt::format("line {}: {} in column {} is beyond 1e50; rescale the column, or empty the cell",
                               table.lines[huge - column.values.begin()], *huge, printable(column.name));
  }
  return table;
}

DataTable table_from_array(const Section& model, const std::string& key, Setup& setup) {
  const Matrix values = model.matrix(key);
  if (values.values.size() > max_data_cells)
    model.fail(key, fmt::format("it is over the limit of {} cells", max_data_cells));
  const Names names = model.has("columns") ? model.texts("columns") : Names();
  if (!names.empty() && names.size() != values.columns)
    model.fail("columns", fmt::format("it has {} names for {} columns", names.size(), values.columns));
  DataTable table{std::vector<Column>(values.columns), std::vector<size_t>(values.rows)};
  std::iota(table.lines.begin(), table.lines.end(), 1);
  for (size_t j = 0; j < values.columns; ++j) {
    Column& column = table.columns[j];
    column.name = names.empty() ? fmt::format("column{}", j + 1) : names[j];
    for (size_t i = 0; i < values.rows; ++i) column.values.push_back(values(i, j));
  }
  setup.attributes[key + "_checksum"] =
      checksum({reinterpret_cast<const char*>(values.values.data()), values.values.size() * sizeof(double)});
  return table;
}

DataTable table_from_file(const Section& model, const std::string& key, const std::filesystem::path& folder,
                          Setup& setup) {
  const std::string written = model.text(key);
  const std::filesystem::path path = data_path(written, folder);
  model.record(key, Node::of(path.string()));
  setup.files.push_back(path);
  CsvOptions options;
  if (model.has("separator")) options.separator = ",;\t| "[model.choice("separator", {",", ";", "\t", "|", " "})];
  if (model.has("decimal")) options.decimal = ".,"[model.choice("decimal", {".", ","})];
  if (model.has("header")) options.header = model.flag("header", true);
  std::string prefix;
  const auto blamed_on_key = [&](const auto& action) {
    try {
      return action();
    } catch (const InputError& error) {
      model.fail(key, prefix + error.what());
    }
  };
  const std::string bytes = blamed_on_key([&] { return read_file(path, max_data_bytes); });
  prefix = printable(written, 300) + ": ";
  DataTable table = blamed_on_key([&] { return parse_csv(decode_text(text_bytes(bytes)), options); });
  setup.attributes[key + "_checksum"] = checksum(bytes);  // Last, so that a refusal does not wait for it.
  for (Column& column : table.columns) column.fault.insert(0, column.fault.empty() ? "" : prefix);
  if (!table.skipped_lines.empty()) {
    setup.warnings.push_back(
        {"dropped_rows",
         fmt::format(
             "{}skipped {}, which read as totals, notes or headings rather than data; check that this is right.",
             prefix, line_list(table.skipped_lines))});
  }
  return table;
}

}  // namespace

std::filesystem::path data_path(std::string written, const std::filesystem::path& folder) {
  std::error_code ignored;
  if (!std::filesystem::exists(folder / written, ignored)) {
    std::ranges::replace(written, '\\', '/');
    if (const char* home = std::getenv("HOME"); home != nullptr && written.starts_with("~/"))
      written.replace(0, 1, home);
  }
  const std::filesystem::path path = std::filesystem::weakly_canonical(folder / written, ignored);
  return path.empty() ? folder / written : path;
}

std::string line_list(std::span<const size_t> lines) {
  Names some;
  for (size_t i = 0; i < std::min<size_t>(lines.size(), 5); ++i) some.push_back(std::to_string(lines[i]));
  return (lines.size() > 1 ? "lines " : "line ") + listed(some, ", ") + (lines.size() > some.size() ? ", ..." : "");
}

DataTable read_table(const Section& model, const std::string& key, const std::filesystem::path& folder, Setup& setup) {
  const bool is_array = model.has(key, Node::Kind::list) || model.has(key, Node::Kind::matrix);
  return with_huge_values_marked(is_array ? table_from_array(model, key, setup)
                                          : table_from_file(model, key, folder, setup));
}

size_t find_column(const DataTable& table, const std::string& name, const Section& model, std::string_view key) {
  for (const bool exact : {true, false}) {
    std::vector<size_t> found;
    for (size_t j = 0; j < table.columns.size(); ++j) {
      if (exact ? table.columns[j].name == name : folded(table.columns[j].name) == folded(name)) found.push_back(j);
    }
    if (found.size() > 1)
      model.fail(key, fmt::format("columns {} and {} are both named {}; rename one", found[0] + 1, found[1] + 1,
                                  printable(name)));
    if (found.size() == 1) return found[0];
  }
  Names names;
  for (const Column& column : table.columns) names.push_back(column.name);
  model.fail(key, fmt::format("the data has no column {}.{} Its columns are {}.", printable(name),
                              suggestion(name, names), listed(names, " and ")));
}

}  // namespace sgdcast
