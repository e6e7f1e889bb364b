#include "summary/overview.hpp"

#include <fmt/format.h>

#include <array>
#include <sstream>

#include "core/names.hpp"
#include "output/facts.hpp"
#include "summary/decibels.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_table_rows = 24;

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

class Overview {
 public:
  explicit Overview(const Result& result) : result_(result), keys_(sweep_keys(result)) {
    best_ = &leader(result);
    points_ = best_->at("point_status").size();
    for (const char* name :
         {"objective", "action", "excess_loss", "loss", "generalization_error", "excess_mse_dB", "mse_dB", "max_rate",
          "safe_rate", "mean_time", "slowest_rate", "largest_eigenvalue", "region_mass", "covariance", "mean"}) {
      if (headline_ == nullptr) headline_ = single(*best_, name);
    }
  }

  std::string answer() const {
    std::array<size_t, 5> counts{};
    size_t unstable = 0;
    std::optional<std::pair<double, size_t>> least;
    std::optional<std::pair<double, size_t>> most;
    const Variable* warned = best_->find("warned_unstable");
    for (size_t point = 0; point < points_; ++point) {
      ++counts.at(static_cast<size_t>(status(*best_, point)));
      unstable += warned != nullptr && warned->read(point, 1)[0] == 1 ? 1 : 0;
      const double value = headline_ == nullptr ? inf : final_value(*best_, *headline_, keys_.size(), point);
      if (!std::isfinite(value)) continue;
      if (!least || value < least->first) least = {value, point};
      if (!most || value > most->first) most = {value, point};
    }
    std::string text = fmt::format("Swept {} point{} of {}", points_, points_ > 1 ? "s" : "", listed(keys_, " and "));
    for (const auto& [count, what] :
         {std::pair(unstable, "unstable"), {counts[1] + counts[2], "failed"}, {counts[3], "not run yet"}}) {
      if (count > 0) text += fmt::format("; {} {}", count, what);
    }
    if (!least) return text + ".";
    text += fmt::format(".\nThe {} ({}) is ", title(), best_->name);
    if (least->first == most->first) return text + format_number(least->first) + " wherever it is finite.";
    return text + fmt::format("least, {}, at {}.\nIts largest finite value is {}, at {}.", format_number(least->first),
                              place(least->second), format_number(most->first), place(most->second));
  }

  TextTable table() const {
    const size_t rows = std::min(points_, max_table_rows);
    TextTable table{title() + (rows < points_ ? fmt::format(", at {} of {} points", rows, points_) : ""), {keys_}};
    for (const Group& group : result_.groups) table.rows[0].push_back(group.name);
    for (size_t row = 0; row < rows; ++row) {
      const size_t point = row * (points_ - 1) / std::max<size_t>(rows - 1, 1);
      table.rows.push_back(values_at(point));
      for (const Group& group : result_.groups) table.rows.back().push_back(cell(group, point));
    }
    return table;
  }

 private:
  const Variable* single(const Group& group, const std::string& name) const {
    const Variable* variable = group.find(name);
    if (variable == nullptr || variable->dimensions.size() < keys_.size()) return nullptr;
    const std::vector<size_t> shape = group.shape(*variable);
    for (size_t axis = keys_.size(); axis < shape.size(); ++axis) {
      if (shape[axis] > 1 && !(axis == keys_.size() && over_time(*variable))) return nullptr;
    }
    return variable;
  }

  bool over_time(const Variable& variable) const {
    const std::string first = variable.dimensions.size() > keys_.size() ? variable.dimensions[keys_.size()] : "";
    return first == "t" || first == "t_index";
  }

  std::string title() const {
    return headline_ == nullptr ? "status" : (over_time(*headline_) ? "final " : "") + headline_->long_name;
  }

  static PointStatus status(const Group& group, size_t point) {
    const double code = group.at("point_status").read(point, 1)[0];
    return code >= 0 && code <= 4 ? static_cast<PointStatus>(code) : PointStatus::failed;
  }

  std::string cell(const Group& group, size_t point) const {
    const PointStatus state = status(group, point);
    if (state != PointStatus::done || headline_ == nullptr)
      return std::array{"done", "failed", "refused", "not run", ""}.at(static_cast<size_t>(state));
    const Variable* variable = single(group, headline_->name);
    if (variable == nullptr) return "";
    Fact fact{.value = final_value(group, *variable, keys_.size(), point)};
    if (const Variable* error = single(group, variable->name + "_stderr"))
      fact.error = final_value(group, *error, keys_.size(), point);
    return std::isnan(fact.value) ? "" : format_fact(fact);
  }

  std::vector<std::string> values_at(size_t point) const {
    std::vector<std::string> values(keys_.size());
    for (size_t k = keys_.size(); k-- > 0; point /= best_->at(keys_[k]).size()) {
      const Variable& coordinate = best_->at(keys_[k]);
      const std::vector<std::string> labels = sweep_labels(result_, keys_[k]);
      const size_t index = point % coordinate.size();
      values[k] = index < labels.size() ? labels[index] : format_number(coordinate.values[index]);
    }
    return values;
  }

  std::string place(size_t point) const {
    std::vector<std::string> parts = values_at(point);
    for (size_t k = 0; k < parts.size(); ++k) parts[k] = printable(keys_[k]) + " = " + printable(parts[k]);
    return listed(parts, " and ");
  }

  const Result& result_;
  std::vector<std::string> keys_;
  const Group* best_ = nullptr;
  const Variable* headline_ = nullptr;
  size_t points_ = 0;
};

}  // namespace

std::vector<std::string> sweep_keys(const Result& result) { return lines_of(attribute(result, "sweep_keys")); }

std::vector<std::string> sweep_labels(const Result& result, const std::string& key) {
  return lines_of(attribute(result, "labels:" + key));
}

bool has_final_value(const Variable& variable, size_t keys) {
  const std::vector<std::string>& over = variable.dimensions;
  return !variable.is_coordinate() &&
         (over.size() == keys || (over.size() == keys + 1 && (over.back() == "t" || over.back() == "t_index")));
}

double final_value(const Group& group, const Variable& variable, size_t keys, size_t point) {
  const std::vector<size_t> shape = group.shape(variable);
  const size_t block = shape.size() > keys ? shape[keys] : 1;
  const Vector values = variable.read(point * block, block);
  const auto last = std::find_if(values.rbegin(), values.rend(), [](double x) { return !std::isnan(x); });
  return last == values.rend() ? values[0] : *last;
}

std::string sweep_answer(const Result& result) { return Overview(*InDecibels(result)).answer(); }

std::vector<TextTable> sweep_tables(const Result& result) { return {Overview(result).table()}; }

}  // namespace sgdcast
