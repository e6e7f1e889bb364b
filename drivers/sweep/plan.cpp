#include "sweep/plan.hpp"

#include <fmt/format.h>

#include <charconv>
#include <exception>
#include <set>
#include <sstream>

#include "core/names.hpp"
#include "problem/data_table.hpp"
#include "questions/read.hpp"
#include "table/files.hpp"
#include "table/text_file.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_axes = 12;
constexpr size_t max_points = 10'000'000;

Node parsed(const std::string& value) {
  Problem holder = Problem::from_text("");
  holder.set("value", value);
  return holder.source().root.items[0];
}

void tidy_values(SweepAxis& axis) {
  if (axis.values.empty() || axis.values.size() > max_axis_values)
    throw InputError(fmt::format("it needs from 1 to {} values", max_axis_values));
  std::set<std::string> seen;
  for (std::string& value : axis.values) {
    if (trim(value).empty()) throw InputError("one of its values is empty");
    const std::optional<double> number = plain_number(trim(value));
    value = write_toml_value(number ? Node::of(*number + 0.0) : parsed(value));
    if (!seen.insert(value).second) throw InputError(fmt::format("{} is listed twice", printable(value)));
  }
}

Problem keeping_tables(const Problem& problem) {
  auto source = std::make_shared<ProblemSource>(problem.source());
  source->tables = std::make_shared<TableFiles>();
  return Problem(source);
}

// Each has its checksum in an attribute named after the key under [model].
constexpr std::array<std::string_view, 5> file_keys{"model.data", "model.test_data", "model.input.file",
                                                    "model.system.file", "model.desired.file"};

// Tables are kept as they were first read. Sound is read anew each time, and may be larger than any table.
std::string checksum_for(const Problem& problem, std::string_view key, const std::filesystem::path& path) {
  return key.ends_with(".file") ? file_checksum(path) : problem.source().tables->checksum_of(path);
}

// Collects the lines of a plan's identity. Their order is not the file's, so moving a key changes nothing.
// It reads the data only in `text`, so that a refusal need not wait for their checksums.
class Identity {
 public:
  explicit Identity(SweepPlan& plan) : plan_(plan) {
    add_keys("", plan.problem.source().root);
    key_lines_ = lines_.size();
    for (const SweepAxis& axis : plan.grid.axes()) {
      std::string values;
      for (const std::string& value : axis.values) {
        values += (values.empty() ? "" : ",") + value;
        if (!plain_number(value)) add_files(axis.key, parsed(value));
      }
      lines_.push_back(fmt::format("--vary {}={}", axis.key, values));
    }
  }

  std::string text() && {
    for (const auto& [line, key, name, path] : files_) {
      const std::string& sum = plan_.checksums[name] = checksum_for(plan_.problem, key, path);
      lines_[line] += sum.empty() ? " unreadable" : " with " + sum;
    }
    std::ranges::sort(std::span(lines_).first(key_lines_));
    std::string all = fmt::format("sgdcast {}\n", version());
    for (const std::string& line : lines_) all += line + "\n";
    return all;
  }

 private:
  void add_keys(const std::string& key, const Node& node) {
    if (std::ranges::count(plan_.grid.axes(), key, &SweepAxis::key) > 0) return;
    if (node.kind == Node::Kind::table) {
      for (const Node& item : node.items) add_keys(key.empty() ? item.key : key + "." + item.key, item);
    } else if (node.kind == Node::Kind::matrix) {
      const Vector& values = node.matrix->values;
      lines_.push_back(
          fmt::format("{} = {} x {} array, {}", key, node.matrix->rows, node.matrix->columns,
                      checksum({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)})));
    } else if (key.ends_with("data.csv")) {
      lines_.push_back(fmt::format("{} = {} bytes, {}", key, node.text.size(), checksum(node.text)));
    } else if (!add_files(key, node)) {
      lines_.push_back(fmt::format("{} = {}", key, write_toml_value(node)));
    }
  }

  // A data file counts by its contents, so that shards may run on copies of it.
  bool add_files(const std::string& key, const Node& node) {
    for (const Node& item : node.items) add_files(key + "." + item.key, item);
    if (node.kind != Node::Kind::text || std::ranges::count(file_keys, key) == 0) return false;
    const std::filesystem::path path = data_path(node.text, plan_.problem.source().folder);
    if (std::error_code ignored; std::filesystem::is_other(path, ignored)) {
      throw InputError(
          key,
          fmt::format("a sweep reads {} on every rank and when it resumes, so it cannot be a pipe; save it to a file",
                      printable(node.text, 300)));
    }
    plan_.files.push_back(path);
    files_.push_back({lines_.size(), key, node.text, path});
    lines_.push_back(key);
    return true;
  }

  struct DataFile {
    size_t line;
    std::string key;
    std::string name;
    std::filesystem::path path;
  };

  SweepPlan& plan_;
  std::vector<std::string> lines_;
  size_t key_lines_ = 0;
  std::vector<DataFile> files_;
};

// A mistake that spoils every point, such as a misspelt key, is bad input and not a sweep of failures.
Setup first_valid_setup(const SweepPlan& plan, const RunOptions& run) {
  const bool varies_model =
      std::ranges::any_of(plan.grid.axes(), [](const SweepAxis& axis) { return axis.key.starts_with("model"); });
  std::exception_ptr first_error;
  for (size_t point = 1;; ++point) {
    try {
      return read_setup(plan.problem_at(point - 1).source());
    } catch (const InputError& error) {
      if (!first_error) first_error = std::current_exception();
      const bool is_shared = !varies_model && (error.key() == "model.data" || error.key() == "model.test_data");
      if (is_shared || point == plan.grid.size()) std::rethrow_exception(first_error);
    }
    if (run.progress && !run.progress("checking", static_cast<double>(point) / plan.grid.size())) throw Interrupted();
  }
}

std::set<std::string> line_set(const std::string& text) {
  std::set<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.insert(line);
  return lines;
}

std::string first_line_missing(const std::string& text, const std::string& from) {
  const std::set<std::string> others = line_set(from);
  for (const std::string& line : line_set(text)) {
    if (!others.contains(line)) return "`" + printable(line, 200) + "`";
  }
  return "";
}

}  // namespace

std::optional<double> plain_number(std::string_view text) {
  double value = 0;
  const char* const end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
  return error == std::errc() && stop == end && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::string value_label(const std::string& value) {
  return printable(value.starts_with('"') ? parsed(value).text : value, 1000);
}

void check_sweep_size(std::span<const SweepAxis> axes) {
  if (axes.empty() || axes.size() > max_axes)
    throw InputError(fmt::format("a sweep varies from 1 to {} keys", max_axes));
  double points = 1;
  for (const SweepAxis& axis : axes) points *= axis.values.size();
  if (points > max_points) throw InputError(fmt::format("a sweep may have {} points; vary fewer values", max_points));
}

SweepGrid::SweepGrid(std::vector<SweepAxis> axes) : axes_(std::move(axes)) {
  check_sweep_size(axes_);
  for (SweepAxis& axis : axes_) axis.key = std::string(trim(axis.key));
  for (SweepAxis& axis : axes_) {
    try {
      if (std::ranges::count(axes_, axis.key, &SweepAxis::key) > 1) throw InputError("it is varied twice");
      tidy_values(axis);
    } catch (const InputError& error) {
      throw InputError(axis.key, fmt::format("cannot vary {}: {}", printable(axis.key), error.what()));
    }
    size_ *= axis.values.size();
  }
}

std::vector<size_t> SweepGrid::indices(size_t point) const {
  std::vector<size_t> all(axes_.size());
  for (size_t k = all.size(); k-- > 0; point /= axes_[k].values.size()) all[k] = point % axes_[k].values.size();
  return all;
}

std::string SweepGrid::describe(size_t point) const {
  const std::vector<size_t> at = indices(point);
  std::string text;
  for (size_t k = 0; k < at.size(); ++k)
    text += fmt::format("{}{} = {}", k > 0 ? ", " : "", printable(axes_[k].key), printable(axes_[k].values[at[k]]));
  return text;
}

SweepPlan::SweepPlan(const Problem& base, std::vector<SweepAxis> axes, const SweepOptions& options,
                     const RunOptions& run)
    : problem(keeping_tables(base)), grid(std::move(axes)), is_shard(options.shards > 0) {
  if (options.shard > options.shards || options.shards > max_points) {
    throw InputError(fmt::format("there is no shard {} of {}; count from 0 to N - 1 or from 1 to N, with N up to {}",
                                 options.shard, options.shards, max_points));
  }
  stride = std::max<size_t>(options.shards, 1);
  first = options.shard % stride;
  Identity lines(*this);  // It refuses a pipe before anything reads from it.
  Setup setup = first_valid_setup(*this, run);
  resolved = std::move(setup.resolved);
  files.insert(files.end(), setup.files.begin(), setup.files.end());
  identity = std::move(lines).text();
}

void SweepPlan::check_data(const Problem& asked, const std::map<std::string, std::string>& attributes) const {
  for (const std::string_view key : file_keys) {
    const Node* name = asked.source().root.find(key);
    if (name == nullptr || name->kind != Node::Kind::text || !checksums.contains(name->text)) continue;
    const auto seen = attributes.find(std::string(key.substr(6, key.find('.', 6) - 6)) + "_checksum");
    const bool was_read = seen != attributes.end();
    if (checksums.at(name->text) !=
        (was_read ? seen->second : checksum_for(problem, key, data_path(name->text, asked.source().folder)))) {
      throw SolverError(fmt::format("{} changed during the sweep; put it back to resume, or start anew with --restart",
                                    printable(name->text, 300)));
    }
  }
}

Problem SweepPlan::problem_at(size_t point) const {
  Problem changed = problem;
  const std::vector<size_t> at = grid.indices(point);
  for (size_t k = 0; k < at.size(); ++k) changed.set(grid.axes()[k].key, grid.axes()[k].values[at[k]]);
  return changed;
}

std::string identity_difference(const std::string& earlier, const std::string& now) {
  const std::string gone = first_line_missing(earlier, now);
  const std::string added = first_line_missing(now, earlier);
  if (gone.empty()) return added.empty() ? "its keys are in another order" : "it lacks " + added;
  return "it has " + gone + (added.empty() ? "" : ", not " + added);
}

}  // namespace sgdcast
