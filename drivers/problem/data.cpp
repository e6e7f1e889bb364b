#include "problem/data.hpp"

#include <fmt/core.h>

#include <cctype>
#include <cstdlib>
#include <numeric>

#include "core/names.hpp"
#include "problem/csv.hpp"
#include "problem/text_file.hpp"

namespace sgdcast {
namespace {

// Lower case for ASCII and the accented letters of Latin-1, with runs of spaces as one.
std::string folded(std::string_view name) {
  std::string out;
  for (const unsigned char c : trim(name)) {
    const bool accented = out.ends_with('\xc3') && c >= 0x80 && c <= 0x9e;
    if (c == 0xa0 && out.ends_with('\xc2')) {
      out.back() = ' ';
    } else if (std::isspace(c) == 0 || !out.ends_with(' ')) {
      out += static_cast<char>(accented ? c + 0x20 : std::isspace(c) != 0 ? ' ' : std::tolower(c));
    }
  }
  return out;
}

std::string line_list(const std::vector<size_t>& lines) {
  Names some;
  for (size_t i = 0; i < std::min<size_t>(lines.size(), 5); ++i) some.push_back(std::to_string(lines[i]));
  return (lines.size() > 1 ? "lines " : "line ") + listed(some, ", ") + (lines.size() > some.size() ? ", ..." : "");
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
  std::string written = model.text(key);
  std::error_code ignored;
  if (!std::filesystem::exists(folder / written, ignored)) {
    std::ranges::replace(written, '\\', '/');
    if (const char* home = std::getenv("HOME"); home != nullptr && written.starts_with("~/"))
      written.replace(0, 1, home);
  }
  std::filesystem::path path = std::filesystem::weakly_canonical(folder / written, ignored);
  if (path.empty()) path = folder / written;
  model.record(key, Node::of(path.string()));
  setup.files.push_back(path);
  CsvOptions options;
  if (model.has("separator")) options.separator = ",;\t| "[model.choice("separator", {",", ";", "\t", "|", " "})];
  if (model.has("decimal")) options.decimal = ".,"[model.choice("decimal", {".", ","})];
  if (model.has("header")) options.header = model.flag("header", true);
  std::string prefix;
  try {
    const std::string bytes = read_file(path, max_data_bytes);
    prefix = printable(written, 300) + ": ";
    DataTable table = parse_csv(decode_text(bytes), options);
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
  } catch (const InputError& error) {
    model.fail(key, prefix + error.what());
  }
}

DataTable read_table(const Section& model, const std::string& key, const std::filesystem::path& folder, Setup& setup) {
  const bool is_array = model.has(key, Node::Kind::list) || model.has(key, Node::Kind::matrix);
  DataTable table = is_array ? table_from_array(model, key, setup) : table_from_file(model, key, folder, setup);
  for (Column& column : table.columns) {
    const auto huge = std::ranges::find_if(column.values, [](double x) { return std::abs(x) > 1e50; });
    if (huge == column.values.end() || !column.fault.empty()) continue;
    column.fault = fmt::format("line {}: {} in column {} is beyond 1e50; rescale the column, or empty the cell",
                               table.lines[huge - column.values.begin()], *huge, printable(column.name));
  }
  return table;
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

void append_rows(DataTable& table, const DataTable& more, const std::vector<size_t>& used, const Section& model) {
  for (const size_t j : used) {
    Column& column = table.columns[j];
    const Column& other = more.columns[find_column(more, column.name, model, "test_data")];
    if (other.is_text != column.is_text)
      model.fail("test_data",
                 fmt::format("column {} is text in one file and numbers in the other", printable(column.name)));
    if (!other.fault.empty()) model.fail("test_data", other.fault);
    for (double value : other.values) {
      if (column.is_text && !std::isnan(value)) {
        const std::string& label = other.labels[static_cast<size_t>(value)];
        value = std::ranges::find(column.labels, label) - column.labels.begin();
        if (value == column.labels.size()) column.labels.push_back(label);
      }
      column.values.push_back(value);
    }
  }
  table.lines.insert(table.lines.end(), more.lines.begin(), more.lines.end());
}

bool is_empty(const Column& column) {
  return std::ranges::all_of(column.values, [](double x) { return std::isnan(x); }) && column.fault.empty();
}

bool numbers_rows(const Column& column) {
  const bool unnamed = !column.is_named || column.name == "Unnamed: 0";
  return unnamed && std::ranges::all_of(column.values, [](double x) { return x == std::floor(x); });
}

class Selection {
 public:
  Selection(const Section& model, Setup& setup, DataTable table)
      : model_(model), setup_(setup), table_(std::move(table)) {
    choose_targets();
    choose_features();
  }

  LoadedData finish(const std::filesystem::path& folder) {
    std::vector<size_t> used = features_;
    used.insert(used.end(), targets_.begin(), targets_.end());
    for (const size_t j : used) {
      if (!table_.columns[j].fault.empty()) model_.fail("data", table_.columns[j].fault);
    }
    const size_t training_rows = table_.lines.size();
    if (model_.has("test_data")) append_rows(table_, read_table(model_, "test_data", folder, setup_), used, model_);
    keep_complete_rows(used);
    drop_constant_features();

    LoadedData data{{gather(features_), gather(targets_)}};
    for (const size_t j : features_) data.rows.feature_names.push_back(table_.columns[j].name);
    for (const size_t row : rows_) data.rows.lines.push_back(table_.lines[row]);
    data.test_rows = std::ranges::count_if(rows_, [&](size_t row) { return row >= training_rows; });
    if (const Column& target = table_.columns[targets_[0]]; target.is_text) {
      data.labels = target.labels;
      std::ranges::sort(data.labels);
      for (double& y : data.rows.targets.values)
        y = std::ranges::lower_bound(data.labels, target.labels[static_cast<size_t>(y)]) - data.labels.begin();
    }
    return data;
  }

 private:
  void choose_targets() {
    if (model_.has("target")) {
      for (const std::string& name : model_.texts("target"))
        targets_.push_back(find_column(table_, name, model_, "target"));
    } else {
      size_t last = table_.columns.size() - 1;
      while (last > 0 && is_empty(table_.columns[last]) && !table_.columns[last].is_named) --last;
      targets_ = {last};
      const std::string& name = table_.columns[last].name;
      if (std::ranges::count(table_.columns, name, &Column::name) == 1) model_.record("target", Node::of(name));
    }
    for (const size_t j : targets_) {
      const Column& column = table_.columns[j];
      if (is_empty(column))
        model_.fail("target", fmt::format("the target column {} is empty; {}", printable(column.name), other_target()));
      if (column.is_text &&
          (targets_.size() > 1 || column.labels.size() > max_labels || setup_.model_kind != "network")) {
        model_.fail("target", fmt::format("the target column {} holds text such as \"{}\"; {}", printable(column.name),
                                          printable(column.labels[0]), other_target()));
      }
    }
  }

  std::string other_target() const {
    const auto last = std::find_if(table_.columns.rbegin(), table_.columns.rend(),
                                   [](const Column& column) { return !column.is_text && !is_empty(column); });
    return "name a numeric column as the target" +
           (last == table_.columns.rend() ? "" : ", such as " + printable(last->name));
  }

  void choose_features() {
    if (model_.has("features")) {
      for (const std::string& name : model_.texts("features")) {
        const size_t j = find_column(table_, name, model_, "features");
        if (table_.columns[j].is_text)
          model_.fail("features",
                      fmt::format("column {} holds text; code it as numbers, or leave it out", printable(name)));
        if (std::ranges::count(targets_, j) + std::ranges::count(features_, j) > 0) {
          model_.fail("features", fmt::format("column {} is used twice, as a feature or the target", printable(name)));
        }
        features_.push_back(j);
      }
      return;
    }
    for (size_t j = 0; j < table_.columns.size(); ++j) {
      const Column& column = table_.columns[j];
      if (std::ranges::count(targets_, j) > 0 || (is_empty(column) && !column.is_named)) continue;
      if (column.is_text || is_empty(column) || (j == 0 && numbers_rows(column))) {
        dropped_.push_back(column.name + (column.is_text     ? " (text)"
                                          : is_empty(column) ? " (empty)"
                                                             : " (row numbers)"));
      } else {
        features_.push_back(j);
      }
    }
  }

  void keep_complete_rows(const std::vector<size_t>& used) {
    std::vector<size_t> gaps;
    for (size_t row = 0; row < table_.lines.size(); ++row) {
      const bool complete =
          std::ranges::none_of(used, [&](size_t j) { return std::isnan(table_.columns[j].values[row]); });
      complete ? rows_.push_back(row) : gaps.push_back(table_.lines[row]);
    }
    if (rows_.empty())
      model_.fail("data", "every row has an empty cell; leave the sparsest columns out with model.features");
    if (gaps.empty()) return;
    setup_.warnings.push_back({"dropped_rows", fmt::format("Skipped {} of {} rows for an empty cell ({}); fill them "
                                                           "in, or leave their columns out with model.features.",
                                                           gaps.size(), table_.lines.size(), line_list(gaps))});
  }

  void drop_constant_features() {
    std::erase_if(features_, [&](size_t j) {
      const Column& column = table_.columns[j];
      const bool constant =
          std::ranges::all_of(rows_, [&](size_t row) { return column.values[row] == column.values[rows_[0]]; });
      if (constant) dropped_.push_back(column.name + " (constant)");
      return constant;
    });
    if (features_.empty()) {
      model_.fail("data", "it needs a numeric feature column that varies, beside the target" +
                              (dropped_.empty() ? "; if there is one, set model.separator"
                                                : "; found " + listed(dropped_, " and ")));
    }
    if (dropped_.empty()) return;
    setup_.warnings.push_back(
        {"dropped_column",
         fmt::format("Left out {}; choose the columns yourself with model.features.", listed(dropped_, " and "))});
  }

  Matrix gather(const std::vector<size_t>& columns) const {
    Matrix values(rows_.size(), columns.size());
    for (size_t i = 0; i < values.rows; ++i) {
      for (size_t j = 0; j < values.columns; ++j) values(i, j) = table_.columns[columns[j]].values[rows_[i]];
    }
    return values;
  }

  const Section& model_;
  Setup& setup_;
  DataTable table_;
  std::vector<size_t> targets_;
  std::vector<size_t> features_;
  std::vector<size_t> rows_;
  Names dropped_;
};

void standardise(Matrix& x) {
  const Vector share(x.rows, 1.0 / x.rows);
  for (int pass = 0; pass < 2; ++pass) {
    const Vector mean = multiply_transposed(x, share);
    for (size_t i = 0; i < x.rows; ++i) add_scaled(x.row(i), -1, mean);
  }
  Vector column(x.rows);
  for (size_t j = 0; j < x.columns; ++j) {
    for (size_t i = 0; i < x.rows; ++i) column[i] = x(i, j);
    scale(column, 1 / std::max(max_abs(column), 1e-300));  // Squares of tiny values would underflow.
    const double deviation = norm(column) / std::sqrt(x.rows);
    for (size_t i = 0; i < x.rows; ++i) x(i, j) = column[i] / deviation;
  }
}

}  // namespace

Names data_keys() { return {"data", "target", "features", "standardize", "separator", "decimal", "header", "columns"}; }

LoadedData read_data(const Section& model, const std::filesystem::path& folder, Setup& setup) {
  LoadedData data = Selection(model, setup, read_table(model, "data", folder, setup)).finish(folder);
  if (model.flag("standardize", false)) standardise(data.rows.inputs);
  return data;
}

}  // namespace sgdcast
