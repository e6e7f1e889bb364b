#include <numeric>

#include "advice/study.hpp"
#include "least_squares/data_noise.hpp"
#include "least_squares/least_squares.hpp"

namespace sgdcast::advice {
namespace {

constexpr size_t named_rows = 5;
constexpr double limit_products = 30;

double stable_rate(const LeastSquares& model, Fidelity fidelity, const SteadyRule& rule) {
  return LinearStability(*model.noise(fidelity, limit_products), rule).max_rate();
}

void store_ranked_rows(Group& group, const std::vector<LimitingRow>& rows) {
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

void store_longest_rows(Group& group, const Dataset& data) {
  if (data.inputs.rows <= 2 * named_rows) return;
  Vector lengths(data.inputs.rows);
  for (size_t r = 0; r < lengths.size(); ++r) lengths[r] = norm(data.inputs.row(r));
  std::vector<size_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t r) { return lengths[r]; });
  Variable line{"limiting_row", "line of the data file with one of the longest feature vectors", {"rank"}};
  for (const size_t r : std::span(order).first(named_rows)) line.values.push_back(data.lines[r]);
  group.set_index("rank", "rank", named_rows);
  group.set(line);
}

void store_scales(Group& group, const Study& study) {
  const Matrix& inputs = study.data.training.inputs;
  const std::vector<Encoding>& columns = study.preparation().inputs;
  Vector sizes(inputs.columns);
  for (size_t r = 0; r < inputs.rows; ++r) {
    for (size_t j = 0; j < inputs.columns; ++j)
      sizes[j] += square(columns[j].mean + columns[j].deviation * inputs(r, j));
  }
  for (double& size : sizes) size = std::sqrt(size / inputs.rows);
  sizes.push_back(1);
  group.set_index("component", "component", sizes.size());
  group.set({"feature_scale", "root mean square of the raw feature", {"component"}, sizes});
}

}  // namespace

Group limits(const Study& study, const Curvature& curvature, const Observer& observer) {
  constexpr double least_work = 1e9;
  constexpr double work_of_a_cell = 1000;  // About what tuning spends on one in 20 epochs.
  poll(observer, 0);
  const Dataset& data = study.data.training;
  const double rows = data.inputs.rows;
  const double size = data.inputs.columns + 1;
  const double allowed = std::max(least_work, work_of_a_cell * rows * size);
  Group group{"limits"};
  store_scales(group, study);
  group.set_scalar("trace_rule", "2 over the trace", 2 / (curvature.trace + 1));
  if (const double modes = std::min(rows, size); 8 * rows * size * modes + 100 * std::pow(modes, 3) > 10 * allowed) {
    store_longest_rows(group, data);
    return group;
  }

  const LeastSquares model(data, true);
  const SteadyRule rule{.momentum = study.loop.momentum, .batch = static_cast<double>(study.loop.batch)};
  const double exact_work = data_noise_cost(model.rows(), model.eigenvalues().size(), limit_products);
  const bool is_exact = exact_work <= allowed;
  group.attributes["fidelity"] = is_exact ? "exact" : "diagonal";
  group.set_scalar("max_rate", "largest rate that is stable in the mean square",
                   stable_rate(model, is_exact ? Fidelity::exact : Fidelity::diagonal, rule));
  group.set_scalar("eigenvalue_rule", "2 over the largest eigenvalue", 2 / max_abs(model.eigenvalues()));
  group.set_scalar("gaussian_rule", "largest stable rate for Gaussian inputs with the same spectrum",
                   stable_rate(model, Fidelity::gaussian, rule));
  poll(observer, 0);
  const bool ranks = 2 * named_rows * exact_work <= allowed;
  ranks ? store_ranked_rows(group, model.limiting_rows(rule, named_rows, observer)) : store_longest_rows(group, data);
  return group;
}

}  // namespace sgdcast::advice
