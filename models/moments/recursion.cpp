#include "moments/recursion.hpp"

#include <utility>

#include "moments/outputs.hpp"

namespace sgdcast {
namespace {

constexpr double leap_share = 0.1;  // Of the epochs so far, and the most by which the rate may change within a leap.
constexpr double least_leaping_epochs = 100;

Matrix left_columns(const Matrix& a, size_t count) {
  Matrix part(a.rows, count);
  for (size_t r = 0; r < a.rows; ++r) std::copy_n(a.row(r).begin(), count, part.row(r).begin());
  return part;
}

Matrix top_rows(Matrix a, size_t count) {
  a.values.resize((a.rows = count) * a.columns);
  return a;
}

void symmetrise(Matrix& a) {
  for (size_t i = 0; i < a.rows; ++i) {
    for (size_t j = 0; j < i; ++j) a(i, j) = a(j, i) = (a(i, j) + a(j, i)) / 2;
  }
}

double epoch_length(const Rule& rule, size_t rows) {
  return std::ceil(rows / std::min<double>(rows, rule.at(1).batch));
}

bool may_leap(const Rule& rule, size_t rows, double end) {
  return !rule.whole_batch && rule.batch->is_constant() && rule.momentum->is_constant() && !rule.anneal && !rule.ramp &&
         end > least_leaping_epochs * epoch_length(rule, rows);
}

// The rule as a linear map:  u' = a u + k h,  w' = d w + p u' + q h.
struct RuleMap {
  Gains gains;
  double d = 1;
  Vector k, p;  ///< For each weight.

  /// Row by row, from z and h to the new z.
  Matrix operator()(Matrix z, const Matrix& h) const {
    const size_t n = h.columns;
    for (size_t r = 0; r < z.rows; ++r) {
      double* w = z.row(r).data();
      for (size_t j = 0; j < n; ++j) {
        double u = k[j] * h(r, j);
        if (z.columns > n) w[n + j] = u += gains.a * w[n + j];
        w[j] = d * w[j] + p[j] * u + gains.q * h(r, j);
      }
    }
    return z;
  }
};

class Recursion {
 public:
  Recursion(const LinearOutputs& model, const Rule& rule, const Start& start, const RowWatcher& watcher)
      : x_(model.training->inputs),
        y_(model.training->targets),
        is_logistic_(model.is_logistic),
        rule_(rule),
        watcher_(watcher),
        n_(start.at.size()),
        size_(rule.has_momentum() || (rule.is_scaled() && rule.scaling.first > 0) ? 2 * n_ : n_),
        decay_(rule.optimiser == Optimiser::adamw ? 0 : rule.weight_decay->at(0)),
        shuffles_(rule.order == RowOrder::shuffled && !rule.whole_batch && x_.rows > 1),
        state{start.at, Matrix(size_, size_), Vector(n_)} {
    state.mean.resize(size_);
    const Matrix spread = start.full_covariance();
    for (size_t i = 0; i < n_; ++i) std::ranges::copy(spread.row(i), state.covariance.row(i).begin());
    if (!is_logistic_) hessian_ = lifted(x_, Matrix(x_.rows, 1, 1));
    if (rule.is_scaled() && !rule.whole_batch) check_rarity();
  }

  /// `carry` holds changes of z as rows, and is taken through the update too. It may be null.
  void update(double time, const Update& update, Matrix* carry) {
    const double rows = x_.rows;
    if (shuffles_ && used_ == 0) unused_ = Matrix(x_.rows, size_);
    const double batch = shuffles_ ? std::min(update.batch, rows - used_) : update.batch;
    if (shuffles_) used_ = std::fmod(used_ + batch, rows);

    Residuals residuals = mean_residuals(output_law(x_, y_.columns, state.mean, state.covariance), y_, is_logistic_);
    if (is_logistic_) hessian_ = lifted(x_, residuals.slope);
    if (shuffles_) shift_by_unused(residuals);
    Matrix gradient = multiply(transpose(residuals.mean), x_);
    scale(gradient.values, 1 / rows);
    const View g = gradient.values;

    // With A = H + L:  pulled = C H,  echo = D,  with_h = Cov(z, h) = C A + D.
    const Matrix by_weights = left_columns(state.covariance, n_);
    const Matrix pulled = multiply(by_weights, hessian_);
    Matrix echo(size_, n_);
    Matrix unused_h;
    if (shuffles_) unused_h = echo_of_unused(residuals.mean, g, echo);
    Matrix with_h = pulled;
    add_scaled(with_h.values, decay_, by_weights.values);
    const Matrix own = times_pull(transpose(top_rows(with_h, n_)));  // A C A
    add_scaled(with_h.values, 1, echo.values);

    const double share = shuffles_ ? (rows - batch) / (batch * (rows - 1)) : 1 / batch;
    const Matrix bare = multiply(hessian_, top_rows(pulled, n_));
    const Matrix echoed = shuffles_ ? multiply(hessian_, top_rows(echo, n_)) : Matrix(n_, n_);
    Matrix scatter = share > 0 ? lifted(x_, residuals.second) : Matrix(n_, n_);  // Becomes Cov(h).
    Matrix h(1, n_);
    double standing = 0;
    for (size_t i = 0; i < n_; ++i) {
      for (size_t j = 0; j < n_; ++j) {
        const double both = echoed(i, j) + echoed(j, i);
        scatter(i, j) = own(i, j) + both + decay_ * (echo(i, j) + echo(j, i)) +
                        share * (scatter(i, j) - g[i] * g[j] - bare(i, j) - both);
      }
      h(0, i) = g[i] + decay_ * state.mean[i];
      const double mean_square = square(h(0, i)) + scatter(i, i);
      state.squares[i] += (1 - rule_.scaling.second) * (mean_square - state.squares[i]);
      standing += own(i, i) / std::max(mean_square, 1e-300) / n_;
    }
    check_signs(pulled, residuals.slope, standing);

    const RuleMap move = rule_map(time, update);
    Matrix mean(1, size_);
    mean.values = state.mean;
    state.mean = move(mean, h).values;
    state.covariance = move(transpose(move(state.covariance, with_h)), transpose(move(transpose(with_h), scatter)));
    symmetrise(state.covariance);  // Else its antisymmetric rounding grows.
    if (shuffles_) unused_ = move(std::move(unused_), unused_h);
    if (carry != nullptr) *carry = move(*carry, times_pull(left_columns(*carry, n_)));
  }

 private:
  Matrix times_pull(const Matrix& rows) const {
    Matrix product = multiply(rows, hessian_);
    add_scaled(product.values, decay_, rows.values);
    return product;
  }

  // An unused row has a larger residual than the mean weights give it.
  void shift_by_unused(Residuals& residuals) const {
    const size_t k = y_.columns;
    Vector outputs(k);
    Vector shift(k);
    for (size_t r = 0; r < x_.rows; ++r) {
      const Span e = residuals.mean.row(r);
      for (size_t c = 0; c < k; ++c) outputs[c] = dot(x_.row(r), unused_.row(r).subspan(c * x_.columns, x_.columns));
      for (size_t c = 0; c < k; ++c) shift[c] = dot(outputs, residuals.slope.row(r).subspan(c * k, k));
      for (size_t at = 0; at < k * k; ++at)
        residuals.second(r, at) += e[at / k] * shift[at % k] + shift[at / k] * e[at % k];
      add_scaled(e, 1, shift);
    }
  }

  // The noise now undoes the noise earlier in the epoch. Sets D = <Y_i delta_i'>, and returns each Y_i's h.
  Matrix echo_of_unused(const Matrix& residuals, View g, Matrix& echo) const {
    const Matrix weights = left_columns(unused_, n_);
    Matrix h = multiply(weights, hessian_);
    Matrix delta(x_.rows, n_);
    for (size_t r = 0; r < x_.rows; ++r) {
      for (size_t c = 0, j = 0; c < y_.columns; ++c) {
        for (const double feature : x_.row(r)) {
          delta(r, j) = residuals(r, c) * feature - g[j] - h(r, j);
          ++j;
        }
      }
    }
    multiply_add(size_, x_.rows, n_, {unused_.values.data(), 1, size_}, delta.values.data(), n_, echo.values.data(),
                 n_);
    scale(echo.values, 1.0 / x_.rows);
    add_scaled(h.values, decay_, weights.values);
    add_scaled(h.values, -1.0 / (x_.rows - 1), delta.values);
    return h;
  }

  RuleMap rule_map(double time, const Update& update) const {
    RuleMap map{rule_.is_searching(time) ? Gains{.q = -update.rate} : gains_of(update, rule_.momentum_form)};
    map.k.assign(n_, map.gains.k);
    map.p.assign(n_, map.gains.p);
    if (!rule_.is_scaled()) return map;
    const auto [first, second, epsilon] = rule_.scaling;
    const bool is_rmsprop = rule_.optimiser == Optimiser::rmsprop;
    map.gains = {.a = first};
    map.d = 1 - update.rate * (rule_.weight_decay->at(0) - decay_);
    const double rate = update.rate / (is_rmsprop ? 1 : 1 - std::pow(first, time));
    const double filled = is_rmsprop ? 1 : 1 - std::pow(second, time);
    for (size_t j = 0; j < n_; ++j) {
      const double scaled = 1 / (std::sqrt(std::max(0.0, state.squares[j]) / filled) + epsilon);
      map.k[j] = is_rmsprop ? scaled : 1 - first;
      map.p[j] = -rate * (is_rmsprop ? 1 : scaled);
    }
    return map;
  }

  void fire(const ClosureSign& sign) {
    if (sign.value > sign.limit && !std::exchange(has_fired_, true)) watcher_.on_sign(sign);
  }

  void check_rarity() {
    Vector squares(x_.columns);
    Vector fourths(x_.columns);
    for (size_t k = 0; k < x_.values.size(); ++k) {
      squares[k % x_.columns] += square(x_.values[k]);
      fourths[k % x_.columns] += square(square(x_.values[k]));
    }
    double rarity = 0;
    for (size_t j = 0; j < x_.columns; ++j)
      rarity = std::max(rarity, squares[j] > 0 ? x_.rows * fourths[j] / square(squares[j]) / rule_.at(1).batch : 0);
    fire({"rarity", rarity, 10, "few rows carry some feature, so each run scales it differently"});
  }

  void check_signs(const Matrix& pulled, const Matrix& slopes, double standing) {
    if (rule_.is_scaled())
      fire({"scatter", standing, 0.3, "runs differ by where they stand, and each has its own scaling"});
    if (!is_logistic_) return;
    double spread = 0;
    double slope = 0;
    for (size_t i = 0; i < n_; ++i) spread += pulled(i, i);
    for (size_t r = 0; r < slopes.rows; ++r) {
      for (size_t c = 0; c < y_.columns; ++c) slope += slopes(r, c * (y_.columns + 1)) / slopes.rows;
    }
    fire({"spread", spread > 0 ? std::sqrt(spread / slope) : 0, 1,
          "outputs vary between runs by more than the sigmoid's width"});
  }

  const Matrix& x_;
  const Matrix& y_;
  bool is_logistic_;
  const Rule& rule_;
  const RowWatcher& watcher_;
  size_t n_, size_;
  double decay_;  ///< As far as it enters the gradient.
  bool shuffles_;
  bool has_fired_ = false;
  double used_ = 0;  ///< Rows, in this epoch.
  Matrix hessian_, unused_;

 public:
  RowMoments state;
};

// The mean rate at each place of an epoch, over as many epochs from `time` as may be leapt.
std::pair<Vector, size_t> leap_rates(const Rule& rule, double time, size_t epoch, double room) {
  Vector total(epoch);
  std::vector<Update> updates(epoch);
  double least = inf;
  double most = 0;
  size_t count = 0;
  for (; count == 0 || (count + 1 <= leap_share * time / epoch && (count + 1.0) * epoch <= room); ++count) {
    rule.fill(time + count * epoch + 1, updates);
    for (const Update& update : updates) {
      least = std::min(least, update.rate);
      most = std::max(most, update.rate);
    }
    if (count > 0 && most > (1 + leap_share) * least) break;
    for (size_t j = 0; j < epoch; ++j) total[j] += updates[j].rate;
  }
  scale(total, 1.0 / count);
  return {total, count};
}

// One more epoch like that from `first` to `second`, whose map of z has the transpose `carry`.
void repeat_epoch(const RowMoments& first, const RowMoments& second, const Matrix& carry, double forgetting,
                  RowMoments& now) {
  add_scaled(now.mean, -1, first.mean);
  add_scaled(now.covariance.values, -1, first.covariance.values);
  add_scaled(now.squares, -1, first.squares);
  now.mean = multiply_transposed(carry, now.mean);
  now.covariance = multiply(transpose(carry), multiply(now.covariance, carry));
  scale(now.squares, forgetting);
  add_scaled(now.mean, 1, second.mean);
  add_scaled(now.covariance.values, 1, second.covariance.values);
  add_scaled(now.squares, 1, second.squares);
  symmetrise(now.covariance);
}

}  // namespace

void follow_rows(const LinearOutputs& model, const Rule& rule, const Start& start, View times, bool is_exact,
                 const RowWatcher& watcher, const Observer& observer) {
  const FlushSubnormals flush;
  Recursion recursion(model, rule, start, watcher);
  const size_t rows = model.training->inputs.rows;
  const double end = times.back();
  const bool leaps = !is_exact && may_leap(rule, rows, end);
  const auto epoch = static_cast<size_t>(epoch_length(rule, rows));
  double time = 0;
  size_t next = 0;
  const auto report = [&] {
    poll(observer, end > 0 ? time / end : 0);
    for (; next < times.size() && (times[next] == time || !all_finite(recursion.state.mean)); ++next)
      watcher.at_time(recursion.state);
  };
  for (report(); next < times.size();) {
    const auto inside =
        std::find_if(times.begin() + next, times.end(), [&](double t) { return std::fmod(t, epoch) != 0; });
    const double room = (inside == times.end() ? end : *inside) - time;
    if (!leaps || std::fmod(time, epoch) != 0 || room < 2.0 * epoch || leap_share * time < 2.0 * epoch) {
      ++time;
      recursion.update(time, rule.at(time), nullptr);
      report();
      continue;
    }
    const auto [rates, count] = leap_rates(rule, time, epoch, room);
    const RowMoments first = recursion.state;
    Matrix carry = identity(first.mean.size());
    for (const double rate : rates) {
      Update update = rule.at(++time);
      update.rate = rate;
      recursion.update(time, update, count > 1 ? &carry : nullptr);
      report();
    }
    const RowMoments second = recursion.state;
    for (size_t k = 1; k < count; ++k) {
      time += epoch;
      repeat_epoch(first, second, carry, std::pow(rule.scaling.second, epoch), recursion.state);
      report();
    }
  }
}

double row_work(const LinearOutputs& model, const Rule& rule, double end, bool is_exact) {
  const size_t rows = model.training->inputs.rows;
  const double outputs = model.training->targets.columns;
  const double weights = model.training->inputs.columns * outputs;
  const double epoch = epoch_length(rule, rows);
  const double updates =
      !is_exact && may_leap(rule, rows, end) ? std::min(end, epoch * (20 + 25 * std::log(end / epoch / 20))) : end;
  const double products = rule.order == RowOrder::shuffled ? 10 : 4;
  return updates * (rows * (products * square(weights + 8) + (model.is_logistic ? 30 * std::pow(outputs + 2, 3) : 0)) +
                    10 * std::pow(weights + 8, 3));
}

}  // namespace sgdcast
