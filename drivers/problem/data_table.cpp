#include "problem/data_table.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <numeric>

#include "core/names.hpp"
#include "table/files.hpp"
#include "table/text_file.hpp"

namespace sgdcast {
namespace {

constexpr size_t longest_stored_text = 10'000'000;

void mark_gaps_and_huge_values(DataTable& table, const Missing& missing) {
  for (Column& column : table.columns) {
    if (column.is_text) continue;
    if (!missing.numbers.empty())
      std::ranges::replace_if(column.values, [&](double x) { return missing.is_code(x); }, std::nan(""));
    const auto huge = std::ranges::find_if(column.values, [](double x) { return std::abs(x) > largest_value; });
    if (huge == column.values.end() || !column.fault.empty()) continue;
    column.fault =
        fmt::format("line {}: {} in column {} is beyond 1e50; rescale the column, or list the value in model.missing",
                    table.lines[huge - column.values.begin()], *huge, printable(column.name));
  }
}

// With names, its rows have the line numbers that they would have in a file.
DataTable table_of_numbers(const Section& section, const std::string& key, const Names& names) {
  const Matrix values = section.matrix(key, 0, names.size());
  if (values.values.size() > max_data_cells)
    section.fail(key, fmt::format("it is over the limit of {} cells", max_data_cells));
  DataTable table{std::vector<Column>(values.columns), std::vector<size_t>(values.rows)};
  table.has_header = !names.empty();
  std::iota(table.lines.begin(), table.lines.end(), table.has_header ? 2 : 1);
  for (size_t j = 0; j < values.columns; ++j) {
    Column& column = table.columns[j];
    const std::string_view name = names.empty() ? "" : trim(names[j]);
    column.name = name.empty() ? fmt::format("column{}", j + 1) : name;
    column.is_named = names.empty() || !name.empty();
    for (size_t i = 0; i < values.rows; ++i) column.values.push_back(values(i, j));
  }
  table.checksum =
      checksum({reinterpret_cast<const char*>(values.values.data()), values.values.size() * sizeof(double)});
  return table;
}

// Python's data frames arrive in these two forms.
DataTable table_with_names(const Section& data, CsvOptions options, TableFiles& files) {
  data.allow({"columns", "rows", "csv"});
  if (data.one_of({"rows", "csv"}) != "csv") return table_of_numbers(data, "rows", data.texts("columns"));
  const std::string text = data.text("csv");
  if (text.size() > longest_stored_text) data.record("csv", Node::of(fmt::format("<table of {} bytes>", text.size())));
  options.separator = ',';
  options.header_line = 1;
  try {
    return files.parse(text, options);
  } catch (const InputError& error) {
    data.fail("", error.what());
  }
}

std::span<const Node> items_of(const Node& node) {
  return node.kind == Node::Kind::list ? std::span(node.items) : std::span(&node, 1);
}

Missing read_missing(const Section& model) {
  Missing missing;
  if (!model.has("missing")) return missing;
  for (const Node& item : items_of(model.take("missing"))) {
    if (item.kind != Node::Kind::number && item.kind != Node::Kind::text)
      model.fail("missing", R"(it lists numbers and words, as in [-999, "n.d."])");
    const std::optional<double> number = item.kind == Node::Kind::number ? item.number : any_number(trim(item.text));
    if (number && std::isnan(*number)) continue;
    number ? missing.numbers.push_back(*number) : void(missing.words.emplace_back(trim(item.text)));
  }
  return missing;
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

CsvOptions read_csv_options(const Section& model, bool reads_file) {
  CsvOptions options{.missing = read_missing(model)};
  reads_file = reads_file || model.has("data", Node::Kind::text);
  const bool has_file = reads_file || model.has("test_data", Node::Kind::text);
  if (has_file && model.has("separator"))
    options.separator = ",;\t| "[model.choice("separator", {",", ";", "\t", "|", " "})];
  if ((has_file || model.has("data.csv")) && model.has("decimal"))
    options.decimal = ".,"[model.choice("decimal", {".", ","})];
  if (reads_file && model.has("header", Node::Kind::number)) {
    options.header_line = static_cast<size_t>(model.number("header", Range::count(1, 1e9)));
  } else if (has_file && model.has("header")) {
    options.header = model.flag("header", true);
  }
  // Only looked at, so that they stand in the resolved problem where a default would.
  for (const Node* names : {model.peek("target"), model.peek("features")}) {
    for (const Node& name : names == nullptr ? std::span<const Node>() : items_of(*names))
      options.names.push_back(name.text);
  }
  if (model.has("categorical")) options.text_columns = model.texts("categorical");
  return options;
}

DataTable read_table(const Section& model, const std::string& key, const std::filesystem::path& folder,
                     const CsvOptions& options, Setup& setup) {
  TableFiles keeps_nothing(0);
  TableFiles& files = setup.tables ? *setup.tables : keeps_nothing;
  DataTable table;
  std::string prefix;
  if (model.has(key, Node::Kind::table)) {
    table = table_with_names(model.table(key), options, files);
  } else if (model.has(key, Node::Kind::list) || model.has(key, Node::Kind::matrix)) {
    table = table_of_numbers(model, key, {});
  } else {
    const std::string written = model.text(key);
    const std::filesystem::path path = data_path(written, folder);
    model.record(key, Node::of(path.string()));
    setup.files.push_back(path);
    prefix = printable(written, 300) + ": ";
    try {
      table = files.read(path, printable(written, 300), options);
    } catch (const InputError& error) {
      model.fail(key, error.what());
    }
  }
  setup.attributes[key + "_checksum"] = table.checksum;
  mark_gaps_and_huge_values(table, options.missing);
  for (Column& column : table.columns) column.fault.insert(0, column.fault.empty() ? "" : prefix);
  if (!table.skipped_lines.empty()) {
    setup.warnings.push_back(
        {"dropped_rows",
         fmt::format(
             "{}{}kipped {}, which read as totals, notes or headings rather than data; check that this is right.",
             prefix, prefix.empty() ? 'S' : 's', line_list(table.skipped_lines))});
  }
  return table;
}

size_t find_column(const DataTable& table, const std::string& name, const Section& model, std::string_view key) {
  const std::vector<size_t> found = columns_named(table, name);
  if (found.size() == 1) return found[0];
  if (found.size() > 1) {
    model.fail(key, fmt::format("columns {} and {} are both named {}; rename one", found[0] + 1, found[1] + 1,
                                printable(name)));
  }
  Names names;
  for (const Column& column : table.columns) names.push_back(column.name);
  const bool is_list = name.find(',') != std::string::npos && key != "target";
  model.fail(key, fmt::format("the data has no column {}.{} Its columns are {}.", printable(name),
                              is_list ? R"( Several make a list, as in ["a", "b"].)" : suggestion(name, names),
                              listed(names, " and ")));
}

}  // namespace sgdcast
