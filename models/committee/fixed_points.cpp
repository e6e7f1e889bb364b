#include "committee/dynamics.hpp"
#include "core/scalar_search.hpp"
#include "ode/gaussian.hpp"

namespace sgdcast {
namespace {

// Of the overlaps by the overlaps.
Matrix jacobian(const Committee& model, const Vector& state, double rate) {
  CommitteeDynamics dynamics(model, {}, state, {CommitteeControls::Rates::shared});
  Matrix rows(model.weight_index(0), model.weight_index(0));
  Vector by_state(state.size());
  double by_rate = 0;
  for (size_t i = 0; i < rows.rows; ++i) {
    Vector unit(state.size());
    unit[i] = 1;
    dynamics.pull_back(0, state, {&rate, 1}, unit, by_state, {&by_rate, 1});
    std::copy_n(by_state.begin(), rows.columns, rows.row(i).begin());
  }
  return rows;
}

// Directions in which nothing moves, as among linear units, say nothing of stability.
double growth(const Matrix& a) {
  double highest = -inf;
  for (const std::complex<double> value : eigenvalues(a))
    highest = std::abs(value) > 1e-12 * max_abs(a.values) ? std::max(highest, value.real()) : highest;
  return highest;
}

// With D = R - T and E = Q - R - R' + T, the error is linear in E and quadratic in D, and E moves by itself.
class PerfectStudent {
 public:
  explicit PerfectStudent(Committee model) : model_(std::move(model)) {
    model_.noise_variance = 0;
    Vector state = model_.pack(model_.teacher_overlaps, model_.teacher_overlaps, model_.teacher_weights);
    // Rectified units have unbounded second derivatives at the point itself.
    for (size_t i = 0; model_.activation == Activation::relu && i < model_.students; ++i)
      state[model_.q_index(i, i)] *= 1 + 1e-8;
    const Matrix forward = jacobian(model_, state, 1);
    const Matrix backward = jacobian(model_, state, -1);
    Matrix linear = forward;
    Matrix quadratic = forward;
    add_scaled(linear.values, -1, backward.values);
    add_scaled(quadratic.values, 1, backward.values);
    scale(linear.values, 0.5);
    scale(quadratic.values, 0.5);
    linear_ = distance_block(linear);
    quadratic_ = distance_block(quadratic);
    const size_t k = model_.students;
    Matrix drift(k * k, k * k);
    for (size_t row = 0; row < k * k; ++row) {
      for (size_t d = 0; d < k * k; ++d)
        drift(row, d) = linear(row, d) + (d / k == d % k ? 2 : 1) * linear(row, model_.q_index(d / k, d % k));
    }
    drift_growth_ = growth(drift);
  }

  double distance_growth(double rate) const {
    Matrix block = linear_;
    add_scaled(block.values, rate, quadratic_.values);
    return rate * growth(block);
  }

  double error_growth(double rate) const { return std::max(distance_growth(rate), 2 * rate * drift_growth_); }

 private:
  Matrix distance_block(const Matrix& full) const {
    const size_t first = model_.q_index(0, 0);
    Matrix block(full.rows - first, full.rows - first);
    for (size_t i = 0; i < model_.students; ++i) {
      for (size_t k = i; k < model_.students; ++k) {
        const Span row = block.row(model_.q_index(i, k) - first);
        add_scaled(row, 1, full.row(model_.q_index(i, k)).subspan(first));
        add_scaled(row, -1, full.row(model_.r_index(i, k)).subspan(first));
        add_scaled(row, -1, full.row(model_.r_index(k, i)).subspan(first));
      }
    }
    return block;
  }

  Committee model_;
  Matrix linear_, quadratic_;
  double drift_growth_ = 0;
};

bool has_equal_teachers(const Committee& model) {
  const Matrix& t = model.teacher_overlaps;
  for (size_t k = 0; k < t.values.size(); ++k) {
    if (t.values[k] != t(0, k % (t.rows + 1) == 0 ? 0 : 1) ||
        model.teacher_weights[k % t.rows] != model.teacher_weights[0])
      return false;
  }
  return true;
}

// The rate at which the symmetric fixed point is left. That point is found within its three variables: R, Q_ii, Q_ik.
double escape_rate(const Committee& model, double rate, const Observer& observer) {
  const size_t k = model.students;
  const auto expand = [&](View x) {
    Matrix q(k, k, x[2]);
    for (size_t i = 0; i < k; ++i) q(i, i) = x[1];
    return model.pack(Matrix(k, k, x[0]), q, model.teacher_weights);
  };
  const std::array<size_t, 3> kept{0, model.q_index(0, 0), model.q_index(0, 1)};
  CommitteeDynamics dynamics(model, {}, {}, {CommitteeControls::Rates::shared});
  const Lineariser reduced = [&](double /*time*/, View x) {
    const Vector state = expand(x);
    Vector change(state.size());
    dynamics.rhs(0, state, {&rate, 1}, change);
    Linearisation local{{change[kept[0]], change[kept[1]], change[kept[2]]}, Matrix(3, 3), identity(3)};
    for (size_t row = 0; row < 3; ++row) {
      Vector unit(state.size());
      unit[kept[row]] = 1;
      double by_rate = 0;
      dynamics.pull_back(0, state, {&rate, 1}, unit, change, {&by_rate, 1});
      local.jacobian(row, 0) = sum(View(change).first(k * k));
      for (size_t pair = 0; pair < k * k; ++pair) {
        if (pair / k <= pair % k)
          local.jacobian(row, pair / k == pair % k ? 1 : 2) += change[model.q_index(pair / k, pair % k)];
      }
    }
    return local;
  };
  const auto plateau = gaussian_equilibrium(reduced, {0, model.teacher_overlaps(0, 0) / 2, 0}, observer);
  if (!plateau) return -inf;
  const Matrix full = jacobian(model, expand(plateau->mean), rate);
  return all_finite(full.values) ? growth(full) : -inf;
}

}  // namespace

double final_growth_rate(const Committee& model, double rate) { return PerfectStudent(model).error_growth(rate); }

FixedPointRates committee_rates(const Committee& model, const Observer& observer) {
  const PerfectStudent perfect(model);
  double high = model.typical_rate(model.pack(model.teacher_overlaps, model.teacher_overlaps, model.teacher_weights));
  double low = high;
  for (int k = 0; k < 60 && perfect.distance_growth(high) < 0; ++k) high *= 1.37;
  for (int k = 0; k < 60 && perfect.distance_growth(low) >= 0; ++k) low /= 1.37;
  FixedPointRates rates{find_root([&](double rate) { return perfect.distance_growth(rate); }, low, high)};
  const ScalarMinimum best = find_minimum([&](double rate) { return perfect.error_growth(rate); },
                                          1e-3 * rates.max_rate, 0.9999 * rates.max_rate);
  rates.optimal_rate = best.at;
  rates.decay_rate = -best.value;
  if (model.students == 1 || model.activation == Activation::linear || !has_equal_teachers(model)) return rates;
  const ScalarMinimum fastest = scan_minimum([&](double rate) { return -escape_rate(model, rate, observer); },
                                             0.1 * rates.max_rate, rates.max_rate, 13, 22);
  if (fastest.value < 0) rates.plateau_rate = fastest.at;
  return rates;
}

}  // namespace sgdcast
