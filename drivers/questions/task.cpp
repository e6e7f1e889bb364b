#include "questions/method.hpp"
#include "toolkit/grids.hpp"

namespace sgdcast {

void Task::warn(const std::string& code, const std::string& text) const {
  const bool known = std::ranges::any_of(
      result.warnings, [&](const Warning& other) { return other.code == code && other.text == text; });
  if (!known) result.warnings.push_back({code, text});
}

void Task::set_error(double error, std::string_view remedy) const {
  if (const auto warning = check_error(group.name, error, setup.settings.grid, remedy))
    warn(warning->code, warning->text);
  group.set_scalar("error_estimate", "estimated relative error", error);
}

void Task::remark(const std::vector<Remark>& remarks) const {
  for (const Remark& each : remarks)
    each.code.empty() ? void(group.attributes["note"] = each.text) : warn(each.code, each.text);
}

void Task::set_times(size_t count) const {
  constexpr std::array labels{"updates", "time", "examples per input dimension"};
  group.set_coordinate("t", labels[static_cast<size_t>(setup.model.clock)],
                       Vector(setup.question.times.begin(), setup.question.times.begin() + count));
}

void Task::set_rates(const Rule& rule) const {
  const std::vector<SchedulePtr>& units = rule.unit_rates;
  Variable each{"unit_rate", "learning rate of the student", {"t", "student"}};
  Variable rates{"learning_rate",
                 !units.empty()            ? "mean learning rate of the students"
                 : rule.anneals_by_drift() ? "learning rate before annealing"
                                           : "learning rate",
                 {"t"}};
  for (const double t : group.at("t").values) {
    for (const SchedulePtr& rate : units) each.values.push_back(rate->at(t));
    rates.values.push_back(!units.empty()                 ? sum(View(each.values).last(units.size())) / units.size()
                           : setup.model.counts_updates() ? rule.at(std::max(t, 1.0)).rate
                                                          : rule.rate->at(t));
  }
  if (!units.empty()) group.set(std::move(each));
  group.set(std::move(rates));
}

void Task::set_course(const Observables& observables, const Course& course) const {
  set_times(course.rows.size());
  for (const auto& index : observables.indices) group.set_index(index.name, index.long_name, index.count);
  for (const Quantity& quantity : observables.quantities) {
    Variable variable{quantity.name, quantity.long_name, quantity.dimensions};
    variable.dimensions.insert(variable.dimensions.begin(), "t");
    for (const Vector& row : course.rows) append(variable.values, View(row).subspan(quantity.first, quantity.count));
    group.set(std::move(variable));
  }
  if (!course.rates.empty()) group.set({"learning_rate", "learning rate", {"t"}, course.rates});
  remark(course.remarks);
}

void restate(Result& result, std::string_view key, Node value) {
  Node problem = parse_toml(result.attributes.at("problem"), "problem");
  problem.put(key, std::move(value));
  result.attributes["problem"] = write_toml(problem);
}

}  // namespace sgdcast
