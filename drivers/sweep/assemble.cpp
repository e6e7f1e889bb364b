#include "sweep/assemble.hpp"

#include <fmt/format.h>

#include "core/names.hpp"
#include "output/facts.hpp"
#include "summary/overview.hpp"
#include "sweep/layout.hpp"
#include "sweep/number_file.hpp"
#include "sweep/record.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_listed_failures = 1000;
constexpr size_t largest_array_in_memory = 1U << 14U;
constexpr double absent = std::numeric_limits<double>::quiet_NaN();

struct MethodSurvey {
  Appearance first = never;
  std::string name;
  double seconds = 0;
  SharedAttributes attributes;
  MethodLayout layout;
};

struct WarningSurvey {
  Appearance first = never;
  std::string code;
  std::vector<std::string> texts;  ///< At the first point.
  size_t points = 0;
  bool same_everywhere = true;
};

// The first pass: what the points hold between them.
struct Survey {
  void add(const PointOutcome& outcome) {
    if (outcome.status != PointStatus::done) {
      ++failed;
      failures[outcome.point] = outcome.error;
      if (failures.size() > max_listed_failures) failures.erase(std::prev(failures.end()));
      return;
    }
    ++done;
    attributes.add(outcome.result.attributes);
    size_t position = 0;
    for (const Group& group : outcome.result.groups) {
      MethodSurvey& method = methods[group.name];
      method.first = std::min(method.first, {outcome.point, position++});
      method.name = group.name;
      method.seconds += group.seconds;
      method.attributes.add(group.attributes);
      method.layout.add(outcome.point, group);
    }
    std::map<std::string, std::vector<std::string>> raised;
    for (const Warning& warning : outcome.result.warnings) raised[warning.code].push_back(warning.text);
    for (const auto& [code, texts] : raised) {
      WarningSurvey& warning = warnings[code];
      warning.same_everywhere = warning.same_everywhere && (warning.points == 0 || warning.texts == texts);
      ++warning.points;
      if (const Appearance here{outcome.point, position++}; here < warning.first) {
        warning.first = here;
        warning.code = code;
        warning.texts = texts;
      }
    }
  }

  size_t done = 0;
  size_t failed = 0;
  std::map<size_t, std::string> failures;
  SharedAttributes attributes;
  std::map<std::string, MethodSurvey> methods;
  std::map<std::string, WarningSurvey> warnings;
};

std::string failure_line(const SweepGrid& grid, size_t point, const std::string& error) {
  return fmt::format("{}: {}", grid.describe(point), printable(error.substr(0, error.find('\n')), 500));
}

void describe_trouble(Result& result, const Survey& survey, const SweepGrid& grid) {
  for (const WarningSurvey* warning : in_order(survey.warnings)) {
    const bool universal = warning->same_everywhere && warning->points == survey.done;
    for (const std::string& text : warning->texts) {
      result.warnings.push_back(
          {warning->code, universal ? text
                                    : fmt::format("At {} of {} points, first at {}: {}", warning->points, grid.size(),
                                                  grid.describe(warning->first.first), text)});
    }
  }
  if (survey.failed == 0) return;
  std::string& lines = result.attributes["failures"];
  for (const auto& [point, error] : survey.failures)
    lines += (lines.empty() ? "" : "\n") + failure_line(grid, point, error);
  result.warnings.push_back(
      {"failed_points", fmt::format("{} of {} points failed; see point_status and the attribute failures. First at {}",
                                    survey.failed, grid.size(), lines.substr(0, lines.find('\n')))});
}

// The coordinates of the sweep's own dimensions. Values that are not numbers are counted, and named at the root.
Group describe_axes(Result& result, const SweepGrid& grid) {
  Group axes;
  std::string keys;
  for (const SweepAxis& axis : grid.axes()) {
    keys += (keys.empty() ? "" : "\n") + axis.key;
    Vector numbers;
    for (const std::string& value : axis.values) numbers.push_back(plain_number(value).value_or(inf));
    if (all_finite(numbers)) {
      axes.set_coordinate(axis.key, axis.key, std::move(numbers));
      continue;
    }
    axes.set_index(axis.key, axis.key, numbers.size(), 0);
    std::string labels;
    for (const std::string& value : axis.values) labels += value_label(value) + "\n";
    labels.pop_back();
    result.attributes["labels:" + axis.key] = labels;
  }
  result.attributes["sweep_keys"] = keys;
  return axes;
}

// The second pass: each point's numbers go to their places in the arrays, which lie end to end in one file.
class Arrays {
 public:
  using Extract = std::function<Vector(const PointOutcome&)>;

  Arrays(const SweepGrid& grid, const std::filesystem::path& output)
      : grid_(grid), file_(std::make_shared<NumberFile>(output, NumberFile::Life::temporary)) {}

  /// `extract` gives a point's `block` numbers, or none to leave them at `fill`.
  void add(Group& group, Variable variable, size_t block, double fill, Extract extract) {
    if (block == 0) return;
    for (size_t k = grid_.axes().size(); k-- > 0;)
      variable.dimensions.insert(variable.dimensions.begin(), grid_.axes()[k].key);
    const size_t start = file_->size();
    const size_t count = block * grid_.size();
    const Vector filler(std::min(count, largest_array_in_memory), fill);
    for (size_t done = 0; done < count; done += filler.size())
      file_->write(start + done, View(filler).first(std::min(filler.size(), count - done)));
    variable.stored = storage_part(file_, start, count);
    group.set(std::move(variable));
    places_.push_back({start, block, std::move(extract)});
  }

  void store(const PointOutcome& outcome) {
    for (const Place& place : places_) file_->write(place.start + outcome.point * place.block, place.extract(outcome));
  }

 private:
  struct Place {
    size_t start;
    size_t block;
    Extract extract;
  };

  const SweepGrid& grid_;
  std::shared_ptr<NumberFile> file_;
  std::vector<Place> places_;
};

Group lay_out(const MethodSurvey& method, const Survey& survey, const Group& axes, Arrays& arrays) {
  Group group{method.name, method.seconds, axes.variables, method.attributes.agreed()};
  for (const Variable& coordinate : method.layout.coordinates()) group.set(coordinate);
  for (const MethodLayout::Array& array : method.layout.arrays()) {
    arrays.add(group, array.variable, array.block, absent, [array, name = method.name](const PointOutcome& outcome) {
      const Group* found = outcome.result.find(name);
      return found == nullptr ? Vector() : padded_block(array, *found);
    });
  }
  arrays.add(group, {"point_status", "0 done, 1 failed, 2 refused as bad input, 3 not run yet, 4 method not used"}, 1,
             static_cast<int>(PointStatus::not_run), [name = method.name](const PointOutcome& outcome) {
               const bool unused = outcome.status == PointStatus::done && outcome.result.find(name) == nullptr;
               return Vector(1, static_cast<int>(unused ? PointStatus::method_unused : outcome.status));
             });
  for (const WarningSurvey* warning : in_order(survey.warnings)) {
    if (warning->points == survey.done) continue;
    arrays.add(group, {"warned_" + warning->code, "1 where the point warned " + warning->code}, 1, absent,
               [code = warning->code](const PointOutcome& outcome) {
                 return Vector(outcome.status == PointStatus::done ? 1 : 0, outcome.result.warned(code) ? 1 : 0);
               });
  }
  return group;
}

void load_small_arrays(Group& group) {
  for (Variable& variable : group.variables) {
    if (variable.size() > largest_array_in_memory) continue;
    variable.values = variable.read(0, variable.size());
    variable.stored.reset();
  }
}

}  // namespace

Result assemble(const std::vector<Variable>& parts, const std::filesystem::path& output) {
  const SweepHeader header = decode_header(read_record(parts.at(0), 0));
  const SweepGrid grid(header.axes);
  const auto each_point = [&](const auto& visit) {
    std::vector<bool> seen(grid.size());
    for (const Variable& records : parts) {
      for_each_point(records, [&](const PointOutcome& outcome) {
        if (!seen.at(outcome.point)) visit(outcome);
        seen[outcome.point] = true;
      });
    }
  };

  Survey survey;
  each_point([&](const PointOutcome& outcome) { survey.add(outcome); });
  Result result{.interrupted = survey.done + survey.failed < grid.size(), .attributes = survey.attributes.agreed()};
  result.attributes["problem"] = header.resolved;
  describe_trouble(result, survey, grid);
  const Group axes = describe_axes(result, grid);

  Arrays arrays(grid, output);
  for (const MethodSurvey* method : in_order(survey.methods))
    result.groups.push_back(lay_out(*method, survey, axes, arrays));
  each_point([&](const PointOutcome& outcome) { arrays.store(outcome); });
  for (Group& group : result.groups) load_small_arrays(group);
  if (!result.groups.empty()) result.attributes["answer"] = sweep_answer(result);
  return result;
}

SolverError all_failed(const Result& result) {
  const std::string failures = attribute(result, "failures");
  return SolverError("every point failed. First at " + failures.substr(0, failures.find('\n')));
}

}  // namespace sgdcast
