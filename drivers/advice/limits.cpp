#include <numeric>

#include "advice/study.hpp"

namespace sgdcast::advice {
namespace {

constexpr size_t named_rows = 5;

void store_ranked_rows(Group& group, const Study& study, const Observer& observer) {
  const std::vector<LimitingRow> rows =
      study.model()->limiting_rows({.batch = study.request.batch_size}, named_rows, observer);
  if (rows.empty()) return;
  Variable line{"limiting_row", "line of the data file that limits the rate", {"rank"}};
  Variable without{"max_rate_without", "largest stable rate without it and those before it", {"rank"}};
  for (const LimitingRow& row : rows) {
    line.values.push_back(row.line);
    without.values.push_back(row.max_rate_without);
  }
  group.set_index("rank", "rank", rows.size());
  group.set(line);
  group.set(without);
}

// Ranking takes a limit for every row that it names. This takes one in all.
void store_longest_rows(Group& group, const Study& study) {
  const Dataset& data = study.model()->data();
  if (data.inputs.rows <= 2 * named_rows) return;
  Vector lengths(data.inputs.rows);
  for (size_t r = 0; r < lengths.size(); ++r) lengths[r] = norm(data.inputs.row(r));
  std::vector<size_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t r) { return lengths[r]; });

  Variable line{"limiting_row", "line of the data file with one of the longest feature vectors", {"rank"}};
  for (const size_t r : std::span(order).first(named_rows)) line.values.push_back(data.lines[r]);
  Dataset rest{Matrix(0, data.inputs.columns), Matrix(0, 1), data.feature_names};
  for (const size_t r : std::span(order).subspan(named_rows)) {
    append(rest.inputs.values, data.inputs.row(r));
    append(rest.targets.values, data.targets.row(r));
  }
  rest.inputs.rows = rest.targets.rows = order.size() - named_rows;
  group.set_index("rank", "rank", named_rows);
  group.set(line);
  group.set_scalar("max_rate_without_all", "largest stable rate without all those rows",
                   stable_rate(LeastSquares(std::move(rest), false), study.effort.limits, study.request.batch_size));
}

void store_scales(Group& group, const LeastSquares& raw) {
  const Matrix& inputs = raw.data().inputs;
  Vector sizes(inputs.columns);
  for (size_t r = 0; r < inputs.rows; ++r) {
    for (size_t j = 0; j < inputs.columns; ++j) sizes[j] += square(inputs(r, j)) / inputs.rows;
  }
  for (double& size : sizes) size = std::sqrt(size);
  group.set_index("component", "component", sizes.size());
  group.set({"feature_scale", "root mean square of the raw feature", {"component"}, sizes});
}

}  // namespace

Group limits(const Study& study) {
  const LeastSquares& model = *study.model();
  const Observer observer = study.observer("limits");
  const double batch = study.request.batch_size;
  poll(observer, 0);
  Group group{.name = "limits", .attributes = {{"fidelity", fidelity_name(study.effort.limits)}}};
  group.set_scalar("max_rate", "largest rate that is stable in the mean square",
                   stable_rate(model, study.effort.limits, batch));
  group.set_scalar("eigenvalue_rule", "2 over the largest eigenvalue", 2 / max_abs(model.eigenvalues()));
  group.set_scalar("trace_rule", "2 over the trace", 2 / sum(model.eigenvalues()));
  group.set_scalar("gaussian_rule", "largest stable rate for Gaussian inputs with the same spectrum",
                   stable_rate(model, Fidelity::gaussian, batch));
  poll(observer, 0);
  study.effort.ranks_rows ? store_ranked_rows(group, study, observer) : store_longest_rows(group, study);
  store_scales(group, *study.raw);
  return group;
}

}  // namespace sgdcast::advice
