#include <fmt/format.h>

#include "core/names.hpp"
#include "report/arrays.hpp"
#include "sgdcast/report.hpp"

namespace sgdcast {
namespace {

using report::has;
using report::Names;
using report::Position;

constexpr double max_cells = 5e7;

// Entries of these dimensions stand side by side. All others run down the rows.
bool is_across(std::string_view dimension) {
  return has({"component", "component2", "student", "student2", "teacher", "region", "level", "power", "order"},
             dimension);
}

// A spreadsheet runs a cell that begins with one of these, even after spaces, unless an apostrophe comes first.
std::string text_cell(std::string_view raw) {
  std::string text = printable(raw, 1000);
  const size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos)
    text.insert(0, "'");
  if (text.find_first_of(",;\" ") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + "\"";
}

std::string number_cell(double value) { return std::isnan(value) ? "" : fmt::format("{}", value); }

// One variable's columns.
struct Columns {
  const Variable* variable;
  Names down;
  Names across;
};

bool covers(const Names& all, const Names& some) {
  return std::ranges::all_of(some, [&](const std::string& name) { return has(all, name); });
}

double count(const Group& group, const Names& dimensions) {
  double product = 1;
  for (const std::string& dimension : dimensions) product *= group.at(dimension).size();
  return product;
}

class Table {
 public:
  Table(const Result& result, const Group& group) : result_(result), group_(group) {
    for (const Variable& variable : group.variables) {
      if (variable.is_coordinate()) continue;
      Columns& columns = columns_.emplace_back(Columns{&variable});
      for (const std::string& dimension : variable.dimensions) {
        (is_across(dimension) ? columns.across : columns.down).push_back(dimension);
        if (!is_across(dimension) && !has(down_, dimension)) down_.push_back(dimension);
      }
    }
    // Variables that share no grid, as curves over t and a schedule over its knots, get a block of rows each.
    for (const Columns& columns : columns_) {
      if (std::ranges::any_of(blocks_, [&](const Names& block) { return covers(block, columns.down); })) continue;
      std::erase_if(blocks_, [&](const Names& block) { return covers(columns.down, block); });
      blocks_.push_back(columns.down);
    }
  }

  double cells() const {
    double rows = 0;
    double width = down_.size();
    for (const Names& block : blocks_) rows += count(group_, block);
    for (const Columns& columns : columns_) width += count(group_, columns.across);
    return std::max(rows, 1.0) * width;
  }

  std::string text() const {
    std::string text = header();
    for (const Names& block : blocks_) add_rows(text, block);
    return text;
  }

 private:
  std::vector<Position> entries(const Columns& columns) const {
    return report::positions(group_, columns.across, static_cast<size_t>(max_cells));
  }

  std::string header() const {
    std::string text;
    for (const std::string& dimension : down_) text += text_cell(dimension) + ",";
    for (const Columns& columns : columns_) {
      std::map<std::string, Names> names;
      for (const std::string& dimension : columns.across)
        names[dimension] = report::entry_names(result_, group_, dimension);
      for (const Position& entry : entries(columns)) {
        std::string indices;
        for (const std::string& dimension : columns.across)
          indices += "[" + names[dimension][entry.at(dimension)] + "]";
        text += text_cell(columns.variable->name + indices) + ",";
      }
    }
    if (!text.empty()) text.back() = '\n';
    return text;
  }

  Names coordinate_cells(const std::string& dimension) const {
    Names cells;
    if (result_.attributes.contains("labels:" + dimension)) {
      for (const std::string& label : report::entry_names(result_, group_, dimension))
        cells.push_back(text_cell(label));
    } else {
      for (const double value : group_.at(dimension).values) cells.push_back(number_cell(value));
    }
    return cells;
  }

  void add_rows(std::string& text, const Names& block) const {
    const auto rows = static_cast<size_t>(count(group_, block));
    if (rows == 0) return;
    std::map<std::string, Names> coordinates;
    for (const std::string& dimension : block) coordinates[dimension] = coordinate_cells(dimension);
    std::vector<Vector> values;
    std::vector<std::vector<size_t>> offsets;
    for (const Columns& columns : columns_) {
      values.push_back(covers(block, columns.down) ? columns.variable->read(0, columns.variable->size()) : Vector());
      offsets.emplace_back();
      for (Position entry : entries(columns)) {
        for (const std::string& dimension : columns.down) entry[dimension] = 0;
        offsets.back().push_back(report::offset(group_, *columns.variable, entry));
      }
    }
    Position at;
    for (const Columns& columns : columns_) {
      for (const std::string& dimension : columns.across) at[dimension] = 0;
    }
    for (size_t row = 0; row < rows; ++row) {
      for (size_t axis = block.size(), rest = row; axis-- > 0; rest /= coordinates[block[axis]].size())
        at[block[axis]] = rest % coordinates[block[axis]].size();
      for (const std::string& dimension : down_)
        text += (has(block, dimension) ? coordinates[dimension][at[dimension]] : "") + ",";
      for (size_t k = 0; k < columns_.size(); ++k) {
        const size_t first = values[k].empty() ? 0 : report::offset(group_, *columns_[k].variable, at);
        for (const size_t entry : offsets[k])
          text += (values[k].empty() ? "" : number_cell(values[k][first + entry])) + ",";
      }
      text.back() = '\n';
    }
  }

  const Result& result_;
  const Group& group_;
  std::vector<Columns> columns_;
  Names down_;
  std::vector<Names> blocks_;
};

}  // namespace

std::string table_csv(const Result& result, std::string_view method) {
  const Group* group = result.find(method);
  if (group == nullptr) {
    Names names;
    for (const Group& other : result.groups) names.push_back(other.name);
    throw InputError(fmt::format("the result has no method {}.{} It has {}.", printable(method),
                                 suggestion(method, names), names.empty() ? "none" : listed(names, " and ")));
  }
  const Table table(result, *group);
  if (table.cells() > max_cells) {
    throw InputError(
        fmt::format("the table of {} would have {:.3g} cells, and the limit is {:.0e}; read the result "
                    "file with h5py or xarray, or ask for fewer times",
                    printable(method), table.cells(), max_cells));
  }
  return table.text();
}

}  // namespace sgdcast
