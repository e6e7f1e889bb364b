#include "problem/data.hpp"

#include <fmt/format.h>

#include "core/names.hpp"
#include "problem/data_table.hpp"
#include "table/cell.hpp"
#include "table/gaps.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_levels = 100;

bool has(const std::vector<size_t>& places, size_t j) { return std::ranges::count(places, j) > 0; }

char decimal_mark(const Column& column) {
  if (!column.is_text) return column.decimal != 0 ? column.decimal : '.';
  const auto all_read = [&](char mark) {
    return std::ranges::all_of(column.labels,
                               [&](const std::string& label) { return parse_number(label, mark).has_value(); });
  };
  return all_read('.') ? '.' : all_read(',') ? ',' : '\0';
}

// Gives the columns of a table their roles. The rows of `test_data` are added under its own.
class Selection {
 public:
  Selection(const Section& model, const std::filesystem::path& folder, const DataNeeds& needs, Setup& setup)
      : model_(model),
        folder_(folder),
        needs_(needs),
        setup_(setup),
        options_(read_csv_options(model)),
        table_(read_table(model, "data", folder, options_, setup)),
        own_rows_(table_.lines.size()) {}

  Examples select() && {
    rename_columns();
    for (const std::string& name : options_.text_columns) {
      categorical_.push_back(find_column(table_, name, model_, "categorical"));
      make_text(table_.columns[categorical_.back()]);
    }
    choose_targets();
    model_.has("features") ? take_named_features() : choose_features();
    for (const size_t j : used_columns()) {
      if (!table_.columns[j].fault.empty()) model_.fail("data", table_.columns[j].fault);
    }
    keep_complete_rows(0, "data");
    examples_.numbers = rows_;
    if (model_.has("test_data")) {
      add_test_rows();
      keep_complete_rows(own_rows_, "test_data");
    }
    examples_.test_rows = rows_.size() - examples_.numbers.size();
    for (const size_t j : used_columns()) sort_labels(table_.columns[j]);
    encode_features();
    encode_targets();
    for (const size_t row : rows_) examples_.rows.lines.push_back(table_.lines[row]);
    done().skipped_lines = table_.skipped_lines;
    done().dialect = table_.dialect;
    done().dialect.missing_codes = options_.missing.numbers;
    for (const size_t j : used_columns())
      done().columns.push_back({table_.columns[j].name, j, decimal_mark(table_.columns[j])});
    return std::move(examples_);
  }

 private:
  // Where one number of a row comes from.
  struct Source {
    size_t column;
    std::optional<size_t> level;
  };

  Preparation& done() { return examples_.preparation; }

  std::vector<size_t> used_columns() const {
    std::vector<size_t> used = features_;
    used.insert(used.end(), targets_.begin(), targets_.end());
    return used;
  }

  void rename_columns() {
    const bool is_named = has_names(table_);
    for (const Column& column : table_.columns) own_names_.push_back(is_named ? column.name : "");
    if (!model_.has("columns") || model_.has("data", Node::Kind::text)) return;
    const Names names = model_.texts("columns");
    if (names.size() != table_.columns.size())
      model_.fail("columns", fmt::format("it has {} names for {} columns", names.size(), table_.columns.size()));
    for (size_t j = 0; j < names.size(); ++j) {
      table_.columns[j].name = names[j];
      table_.columns[j].is_named = true;
    }
    table_.has_header = true;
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
    const bool takes_text = needs_.takes_classes && targets_.size() == 1;
    for (const size_t j : targets_) {
      Column& column = table_.columns[j];
      const std::string name = printable(column.name);
      if (is_empty(column))
        model_.fail("target", fmt::format("the target column {} is empty; {}", name, other_target()));
      if (!takes_text) make_numbers(column);
      if (column.is_text && !takes_text) {
        model_.fail("target", fmt::format("the target column {} holds text such as \"{}\"; {}", name,
                                          printable(column.labels[0]), other_target()));
      }
      if (column.labels.size() > max_labels) {
        model_.fail("target",
                    fmt::format("the target column {} has over {} different labels, the limit; merge some, or {}", name,
                                max_labels, other_target()));
      }
    }
  }

  std::string other_target() const {
    const auto last = std::find_if(table_.columns.rbegin(), table_.columns.rend(),
                                   [](const Column& column) { return !column.is_text && !is_empty(column); });
    return "name a numeric column as the target" +
           (last == table_.columns.rend() ? "" : ", such as " + printable(last->name));
  }

  // Empty if it can be encoded. The rule of thumb about half the rows yields to a user who names the column.
  std::string obstacle_in_text(size_t j, bool is_named) const {
    const Column& column = table_.columns[j];
    const size_t levels = column.labels.size();
    if (!has(categorical_, j) && holds_dates(column)) return "dates";
    if (levels > max_levels) return fmt::format("over {} levels", max_levels);
    if (is_named || has(categorical_, j)) return "";
    const size_t filled = std::ranges::count_if(column.values, [](double x) { return !std::isnan(x); });
    return levels == 1 ? "constant" : 2 * levels > filled ? fmt::format("{} levels in {} rows", levels, filled) : "";
  }

  void take_named_features() {
    for (const std::string& name : model_.texts("features")) {
      const size_t j = find_column(table_, name, model_, "features");
      if (has(targets_, j) || has(features_, j))
        model_.fail("features", fmt::format("column {} is used twice, as a feature or the target", printable(name)));
      if (const std::string obstacle = obstacle_in_text(j, true); !obstacle.empty()) {
        model_.fail("features",
                    fmt::format("column {} holds {}; code it as numbers, or leave it out", printable(name), obstacle));
      }
      features_.push_back(j);
    }
  }

  void choose_features() {
    for (size_t j = 0; j < table_.columns.size(); ++j) {
      const Column& column = table_.columns[j];
      if (has(targets_, j) || (is_empty(column) && !column.is_named)) continue;
      const std::string reason = is_empty(column)          ? "empty"
                                 : column.is_text          ? obstacle_in_text(j, false)
                                 : numbers_rows(column, j) ? "row numbers"
                                                           : "";
      reason.empty() ? features_.push_back(j) : done().dropped_columns.push_back({column.name, reason});
    }
    for (const size_t j : costly_columns(table_, features_, targets_, categorical_)) {
      std::erase(features_, j);
      done().dropped_columns.push_back({table_.columns[j].name, "too many gaps"});
    }
  }

  // By name, unless a side has none. A name from model.columns serves as well as the one it replaced.
  size_t place_in(const DataTable& test, size_t j) const {
    if (has_names(table_) && has_names(test)) {
      const bool has_own = !own_names_[j].empty() && !columns_named(test, own_names_[j]).empty();
      return find_column(test, has_own ? own_names_[j] : table_.columns[j].name, model_, "test_data");
    }
    if (test.columns.size() != table_.columns.size()) {
      model_.fail("test_data", fmt::format("it has {} columns and the data {}; without names they match by place",
                                           test.columns.size(), table_.columns.size()));
    }
    return j;
  }

  void add_test_rows() {
    CsvOptions options = options_;
    options.header_line = 0;
    options.names.clear();
    for (const size_t j : used_columns()) {
      const Column& column = table_.columns[j];
      if (has_names(table_) && column.is_named) options.names.push_back(column.name);
      if (column.is_text) options.text_columns.push_back(column.name);
    }
    const DataTable test = read_table(model_, "test_data", folder_, options, setup_);
    for (const size_t j : used_columns()) append(table_.columns[j], test.columns[place_in(test, j)]);
    table_.lines.insert(table_.lines.end(), test.lines.begin(), test.lines.end());
  }

  void append(Column& column, Column more) const {
    const std::string name = printable(column.name);
    column.is_text ? make_text(more) : make_numbers(more);
    if (!more.fault.empty()) model_.fail("test_data", more.fault);
    if (is_empty(more)) model_.fail("test_data", fmt::format("its column {} is empty", name));
    if (more.is_text != column.is_text)
      model_.fail("test_data", fmt::format("its column {} holds text, where the data have numbers", name));
    if (more.labels.size() > max_labels)
      model_.fail("test_data", fmt::format("its column {} has over {} different labels", name, max_labels));
    // Labels that the two share become one when they are sorted.
    for (const double value : more.values) column.values.push_back(value + column.labels.size());
    column.labels.insert(column.labels.end(), more.labels.begin(), more.labels.end());
  }

  void keep_complete_rows(size_t first, std::string_view key) {
    const size_t count = table_.lines.size() - first;
    std::vector<char> has_gap(count);
    std::vector<std::pair<size_t, std::string>> sparse;
    for (const size_t j : used_columns()) {
      size_t gaps = 0;
      for (size_t i = 0; i < count; ++i) {
        if (!std::isnan(table_.columns[j].values[first + i])) continue;
        has_gap[i] = 1;
        ++gaps;
      }
      if (gaps > 0) sparse.emplace_back(gaps, table_.columns[j].name);
    }
    std::vector<size_t> lines;
    for (size_t i = 0; i < count; ++i)
      has_gap[i] != 0 ? lines.push_back(table_.lines[first + i]) : rows_.push_back(first + i);
    if (lines.empty()) return;
    const auto& [most, name] = *std::ranges::max_element(sparse);
    const std::string remedy =
        fmt::format("{} lacks {}. Fill them in, or leave columns out with model.features", printable(name), most);
    if (lines.size() == count) model_.fail(key, "every row has a missing value; " + remedy);
    setup_.warnings.push_back(
        {"dropped_rows", fmt::format("Skipped {} of {} rows{} for a missing value ({}); {}.", lines.size(), count,
                                     key == "data" ? "" : " of test_data", line_list(lines), remedy)});
  }

  // A label may have gone with the skipped rows.
  static std::vector<size_t> labels_in(const Column& column, std::span<const size_t> rows) {
    std::vector<char> occurs(column.labels.size());
    for (const size_t row : rows) occurs[static_cast<size_t>(column.values[row])] = 1;
    std::vector<size_t> found;
    for (size_t k = 0; k < occurs.size(); ++k) {
      if (occurs[k] != 0) found.push_back(k);
    }
    return found;
  }

  // They are not merged, since M and m may well be two codes.
  void warn_of_spellings(const Column& column, const std::vector<size_t>& levels) {
    const auto warn = [&](const Names& labels, std::string_view doubt) {
      if (labels.empty()) return;
      setup_.warnings.push_back(
          {"doubtful_levels", fmt::format("In column {}, {}: {}. Check their spelling.", printable(column.name), doubt,
                                          listed(labels, " and "))});
    };
    Names unseen;
    std::map<std::string, Names> spellings;
    for (const size_t level : labels_in(column, rows_)) {
      const std::string& label = column.labels[level];
      (has(levels, level) ? spellings[folded(label.substr(0, label.find_last_not_of('.') + 1))] : unseen)
          .push_back(label);
    }
    Names alike;
    for (const auto& [key, labels] : spellings) {
      if (labels.size() > 1) alike.insert(alike.end(), labels.begin(), labels.end());
    }
    warn(alike, "these look alike, but are taken as different levels");
    warn(unseen, "only test_data has these, so they are encoded as zeros");
  }

  // The levels are those of `data`, held-out rows included, so that no split changes them. Returns whether it varies.
  bool encode_text(size_t j) {
    const Column& column = table_.columns[j];
    const std::vector<size_t> levels = labels_in(column, examples_.numbers);
    if (levels.size() == 1) return false;
    for (const size_t level : std::span(levels).subspan(levels.size() == 2 ? 1 : 0)) {
      sources_.push_back({j, level});
      done().inputs.push_back({.column = column.name, .level = column.labels[level], .place = j});
    }
    warn_of_spellings(column, levels);
    return true;
  }

  bool encode_numbers(size_t j) {
    const Vector& values = table_.columns[j].values;
    const bool is_constant = std::ranges::all_of(rows_, [&](size_t row) { return values[row] == values[rows_[0]]; });
    if (is_constant && (needs_.has_intercept || values[rows_[0]] == 0)) return false;
    sources_.push_back({j});
    done().inputs.push_back({.column = table_.columns[j].name, .is_bias = is_constant, .place = j});
    return true;
  }

  void encode_features() {
    for (const size_t j : features_) {
      if (!(table_.columns[j].is_text ? encode_text(j) : encode_numbers(j)))
        done().dropped_columns.push_back({table_.columns[j].name, "constant"});
    }
    Names dropped;
    for (const auto& [name, reason] : done().dropped_columns) dropped.push_back(fmt::format("{} ({})", name, reason));
    if (sources_.empty()) {
      model_.fail("data", "it needs a feature column that varies, beside the target" +
                              (dropped.empty() ? "; if there is one, set model.separator"
                                               : "; found " + listed(dropped, " and ")));
    }
    if (const size_t most = std::min(needs_.most_features, max_data_cells / examples_.numbers.size());
        sources_.size() > most) {
      model_.fail("data", fmt::format("it has {} features once text is encoded, and with {} rows this model takes {}; "
                                      "choose some with model.features",
                                      sources_.size(), examples_.numbers.size(), most));
    }
    if (!dropped.empty()) {
      setup_.warnings.push_back(
          {"dropped_column",
           fmt::format("Left out {}; choose the columns yourself with model.features.", listed(dropped, " and "))});
    }
    examples_.rows.inputs = gather(sources_);
    for (const Encoding& input : done().inputs) examples_.rows.feature_names.push_back(input.name());
  }

  void encode_targets() {
    std::vector<Source> sources;
    for (const size_t j : targets_) {
      sources.push_back({j});
      done().targets.push_back({.column = table_.columns[j].name, .place = j});
    }
    examples_.rows.targets = gather(sources);
    const Column& target = table_.columns[targets_[0]];
    if (!target.is_text) return;
    const std::vector<size_t> classes = labels_in(target, rows_);
    for (const size_t label : classes) done().classes.push_back(target.labels[label]);
    for (double& y : examples_.rows.targets.values) y = std::ranges::lower_bound(classes, y) - classes.begin();
  }

  Matrix gather(const std::vector<Source>& sources) const {
    Matrix values(rows_.size(), sources.size());
    for (size_t i = 0; i < values.rows; ++i) {
      for (size_t k = 0; k < values.columns; ++k) {
        const double cell = table_.columns[sources[k].column].values[rows_[i]];
        const std::optional<size_t>& level = sources[k].level;
        values(i, k) = !level ? cell : cell == *level ? 1 : 0;
      }
    }
    return values;
  }

  const Section& model_;
  const std::filesystem::path& folder_;
  DataNeeds needs_;
  Setup& setup_;
  CsvOptions options_;
  DataTable table_;
  size_t own_rows_;
  Names own_names_;  ///< Before model.columns replaced them.
  std::vector<size_t> categorical_;
  std::vector<size_t> targets_;
  std::vector<size_t> features_;
  std::vector<size_t> rows_;  ///< The complete ones.
  std::vector<Source> sources_;
  Examples examples_;
};

}  // namespace

Names data_keys() {
  return {"data",          "target",    "features", "categorical", "missing",   "standardize", "standardize_target",
          "test_fraction", "test_data", "split",    "split_seed",  "separator", "decimal",     "header",
          "columns"};
}

Examples read_examples(const Section& model, const std::filesystem::path& folder, const DataNeeds& needs,
                       Setup& setup) {
  model.record("data", Node());  // It comes first in the resolved problem.
  return Selection(model, folder, needs, setup).select();
}

}  // namespace sgdcast
