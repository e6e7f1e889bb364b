#include "problem/data.hpp"

#include <fmt/format.h>

#include "core/names.hpp"
#include "problem/data_table.hpp"

namespace sgdcast {
namespace {

bool is_empty(const Column& column) {
  return std::ranges::all_of(column.values, [](double x) { return std::isnan(x); }) && column.fault.empty();
}

void append_rows(DataTable& table, const DataTable& more, const std::vector<size_t>& used, const Section& model) {
  for (const size_t j : used) {
    Column& column = table.columns[j];
    const Column& other = more.columns[find_column(more, column.name, model, "test_data")];
    if (is_empty(other)) model.fail("test_data", fmt::format("its column {} is empty", printable(column.name)));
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

bool numbers_rows(const Column& column) {
  const bool unnamed = !column.is_named || column.name == "Unnamed: 0";
  return unnamed && std::ranges::all_of(column.values, [](double x) { return x == std::floor(x); });
}

class Selection {
 public:
  Selection(const Section& model, Setup& setup, DataTable table, bool takes_classes)
      : model_(model), setup_(setup), takes_classes_(takes_classes), table_(std::move(table)) {
    choose_targets();
    choose_features();
  }

  LoadedData finish(const std::filesystem::path& folder) {
    check_columns();
    const std::vector<size_t> used = used_columns();
    const size_t training_rows = table_.lines.size();
    keep_complete_rows(used, 0, training_rows, "data");
    if (model_.has("test_data")) {
      append_rows(table_, read_table(model_, "test_data", folder, setup_), used, model_);
      keep_complete_rows(used, training_rows, table_.lines.size(), "test_data");
    }
    drop_constant_features();

    LoadedData data{{gather(features_), gather(targets_)}};
    for (const size_t j : features_) data.rows.feature_names.push_back(table_.columns[j].name);
    for (const size_t row : rows_) data.rows.lines.push_back(table_.lines[row]);
    data.target_name = table_.columns[targets_[0]].name;
    data.test_rows = std::ranges::count_if(rows_, [&](size_t row) { return row >= training_rows; });
    if (const Column& target = table_.columns[targets_[0]]; target.is_text) {
      std::vector<char> occurs(target.labels.size());  // A label may have gone with the skipped rows.
      for (const double y : data.rows.targets.values) occurs[static_cast<size_t>(y)] = 1;
      for (size_t k = 0; k < occurs.size(); ++k) {
        if (occurs[k] != 0) data.labels.push_back(target.labels[k]);
      }
      std::ranges::sort(data.labels);
      for (double& y : data.rows.targets.values)
        y = std::ranges::lower_bound(data.labels, target.labels[static_cast<size_t>(y)]) - data.labels.begin();
    }
    return data;
  }

 private:
  std::vector<size_t> used_columns() const {
    std::vector<size_t> used = features_;
    used.insert(used.end(), targets_.begin(), targets_.end());
    return used;
  }

  void check_columns() const {
    if (const Column& column = table_.columns[targets_[0]]; column.labels.size() > max_labels) {
      model_.fail("target",
                  fmt::format("the target column {} has over {} different labels, the limit; merge some, or {}",
                              printable(column.name), max_labels, other_target()));
    }
    for (const size_t j : used_columns()) {
      if (!table_.columns[j].fault.empty()) model_.fail("data", table_.columns[j].fault);
    }
  }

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
      if (column.is_text && (targets_.size() > 1 || !takes_classes_)) {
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

  void keep_complete_rows(const std::vector<size_t>& used, size_t first, size_t last, std::string_view key) {
    std::vector<size_t> gaps;
    for (size_t row = first; row < last; ++row) {
      const bool complete =
          std::ranges::none_of(used, [&](size_t j) { return std::isnan(table_.columns[j].values[row]); });
      complete ? rows_.push_back(row) : gaps.push_back(table_.lines[row]);
    }
    if (gaps.size() == last - first)
      model_.fail(key, "every row has a missing value; leave the sparsest columns out with model.features");
    if (gaps.empty()) return;
    setup_.warnings.push_back(
        {"dropped_rows",
         fmt::format("Skipped {} of {} rows{} for a missing value ({}); fill them in, or leave their columns out with "
                     "model.features.",
                     gaps.size(), last - first, key == "data" ? "" : " of test_data", line_list(gaps))});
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
  bool takes_classes_;
  DataTable table_;
  std::vector<size_t> targets_;
  std::vector<size_t> features_;
  std::vector<size_t> rows_;
  Names dropped_;
};

}  // namespace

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

Names data_keys() { return {"data", "target", "features", "standardize", "separator", "decimal", "header", "columns"}; }

LoadedData read_data(const Section& model, const std::filesystem::path& folder, Setup& setup, bool takes_classes) {
  LoadedData data = Selection(model, setup, read_table(model, "data", folder, setup), takes_classes).finish(folder);
  if (model.flag("standardize", false)) standardise(data.rows.inputs);
  return data;
}

}  // namespace sgdcast
