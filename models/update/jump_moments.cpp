#include "update/jump_moments.hpp"

#include "formula/taylor.hpp"
#include "grid/sampling.hpp"

namespace sgdcast {
namespace {

constexpr double sketch_atoms = 256;
constexpr size_t most_operations = 4000;  // Of an enclosure, which is asked for cell by cell.

std::vector<Formula> powers(const Formula& base, size_t highest) {
  std::vector<Formula> all{base};
  while (all.size() < highest) all.push_back(all.back() * base);
  return all;
}

std::vector<Formula> coefficient_formulas(size_t d, DiffusionForm form) {
  const Formula rate = Formula::variable(0);
  const Formula share = 1 / Formula::variable(1);
  const auto moment = [](size_t k) { return Formula::variable(2 + k); };
  std::vector<Formula> all(d);
  for (size_t i = 0; i < d; ++i) all[i] = rate * moment(i);
  for (size_t k = 0; k < d * d; ++k) {
    const Formula timing = (form == DiffusionForm::second_moment ? 1 : 0) - share;
    all.push_back(rate * rate / 2 * (share * moment(d + k) + timing * (moment(k / d) * moment(k % d))));
  }
  return all;
}

// The rate and the batch size. Every jump and short pulse of theirs has a breakpoint, and samples see the rest.
std::vector<Extremes> rule_extremes(const Rule& rule, double from, double to) {
  std::vector<Extremes> seen(2, {inf, -inf});
  const auto look = [&](double time) {
    const Update update = rule.at_time(time);
    for (const auto& [each, value] : {std::pair(seen.data(), update.rate), {&seen[1], update.batch}}) {
      *each = {std::min(each->low, value), std::max(each->high, value)};
      each->change = each->high > each->low ? each->high - each->low : 0;
    }
  };
  look(from);
  if (rule.is_constant() || from == to) return seen;
  for (int k = 0; k < 16; ++k) look(std::lerp(from, to, k < 8 ? (k + 1) / 8.0 : std::pow(8, 6 - k)));
  if (seen[0].change + seen[1].change > 0) return seen;
  for (const Piece piece : pieces(from, to, rule.time_breakpoints(from, to))) {
    for (const double time : {piece.from, (piece.from + piece.to) / 2}) look(piece.inside(time));
  }
  return seen;
}

// They are scattered, since a table may be sorted or periodic.
SampledUpdate with_few_rows(const SampledUpdate& update) {
  constexpr size_t few = 32;
  if (update.rows.rows <= few) return update;
  Matrix rows(few, update.rows.columns);
  for (size_t k = 0; k < few; ++k)
    std::ranges::copy(update.rows.row(static_cast<size_t>(scattered(k, 0) * update.rows.rows)), rows.row(k).begin());
  return {update.direction, std::move(rows), update.laws, update.moments};
}

}  // namespace

UpdateDiffusion::UpdateDiffusion(SampledUpdate update, Rule rule, DiffusionForm form, double atoms)
    : update_(std::move(update)),
      rule_(std::move(rule)),
      form_(form),
      moments_(update_, moment_formulas(), atoms),
      coefficients_(coefficient_formulas(dimension(), form)),
      is_plain_(are_plain(update_.direction, dimension())),
      can_enclose_(form != DiffusionForm::modified && moments_.is_exact() && moments_.operations() <= most_operations) {
  if (!can_enclose_ && atoms > Averager::plain_atoms) {
    const bool is_last = atoms <= sketch_atoms || moments_.is_exact();
    sketch_ = std::make_shared<UpdateDiffusion>(is_last ? with_few_rows(update_) : update_, rule_,
                                                form == DiffusionForm::modified ? DiffusionForm::variance : form,
                                                is_last ? Averager::plain_atoms : sketch_atoms);
  }
  if (atoms < Averager::usual_atoms) return;
  std::vector<Formula> slopes;
  bool jumps = false;
  for (const Formula& direction : update_.moments.empty() ? update_.direction : update_.moments) {
    for (size_t j = 0; j < dimension() && slopes.size() < square(dimension()); ++j) {
      slopes.push_back(direction.derivative(j));
      jumps = jumps || direction.degree(j) == Formula::rough;
    }
  }
  // A jump whose place depends on a continuous draw adds to the mean's slope, but not to the mean of the slope.
  if (!jumps || moments_.is_exact()) slopes_.emplace(update_, slopes);
}

UpdateDiffusion::UpdateDiffusion(const UpdateDiffusion& whole, Averager few)
    : update_{whole.update_.direction},
      rule_(whole.rule_),
      form_(whole.form_ == DiffusionForm::modified ? DiffusionForm::variance : whole.form_),
      moments_(std::move(few)),
      coefficients_(whole.coefficients_),
      is_plain_(whole.is_plain_),
      can_enclose_(true) {}

std::unique_ptr<DriftDiffusion> UpdateDiffusion::excerpt(std::span<const Box> boxes) const {
  return std::make_unique<UpdateDiffusion>(*this, moments_.thinned(boxes));
}

std::vector<Formula> UpdateDiffusion::moment_formulas() const {
  if (!update_.moments.empty()) return update_.moments;
  std::vector<Formula> formulas = update_.direction;
  for (const Formula& left : update_.direction) {
    for (const Formula& right : update_.direction) formulas.push_back(left * right);
  }
  return formulas;
}

Vector UpdateDiffusion::breakpoints(double from, double to) const { return rule_.time_breakpoints(from, to); }

Enclosure UpdateDiffusion::enclose(const Box& box, double from, double to) const {
  Enclosure found;
  if (can_enclose_) {
    std::vector<Extremes> variables = rule_extremes(rule_, from, to);
    std::ranges::copy(moments_.enclose(box), std::back_inserter(variables));
    found.drift = sgdcast::enclose(coefficients_, variables);
    found.diffusion.assign(found.drift.begin() + dimension(), found.drift.end());
    found.drift.resize(dimension());
  } else {
    found = DriftDiffusion::enclose(box, from, to);
  }
  found.is_plain = is_plain_;
  return found;
}

Matrix UpdateDiffusion::jacobian(View points) const {
  if (slopes_) return slopes_->means(points);
  const size_t d = dimension();
  Matrix slopes(d * d, points.size() / d);
  Vector state(d);
  for (size_t k = 0; k < points.size(); ++k) {
    const size_t j = k / slopes.columns;
    const size_t p = k % slopes.columns;
    for (size_t i = 0; i < d; ++i) state[i] = points[i * slopes.columns + p];
    // The steps of the staircase cancel over several distances.
    constexpr size_t distances = 4;
    const double reach = moments_.reach(state, j, d);
    Matrix moved(d, 2 * distances);
    for (size_t i = 0; i < d; ++i) std::ranges::fill(moved.row(i), state[i]);
    for (size_t m = 0; m < moved.columns; ++m)
      moved(j, m) += (m % 2 == 0 ? 1 : -1) * reach * std::sqrt(std::floor(m / 2.0) + 1) / 2;
    const Matrix means = moments_.means(moved.values);
    double span = 0;
    for (size_t m = 0; m < moved.columns; m += 2) span += moved(j, m) - moved(j, m + 1);
    for (size_t m = 0; m < d * moved.columns; ++m)
      slopes(m / moved.columns * d + j, p) += (m % 2 == 0 ? 1 : -1) * means.values[m] / span;
  }
  return slopes;
}

DriftDiffusion::Bound UpdateDiffusion::bind(Vector points) const {
  return
      [this, means = moments_.means(points), slopes = form_ == DiffusionForm::modified ? jacobian(points) : Matrix()](
          double time, Span drift, Span diffusion) {
        const Update update = rule_.at_time(time);
        const size_t d = dimension();
        const size_t count = means.columns;
        const double half_square = square(update.rate) / 2;
        const double timing = form_ == DiffusionForm::second_moment ? 1 : 0;
        for (size_t k = 0; k < d * count; ++k) drift[k] = update.rate * means.values[k];
        for (size_t k = 0; k < d * d; ++k) {
          const size_t i = k / d;
          const size_t j = k % d;
          for (size_t p = 0; p < count; ++p) {
            // The variance is a difference; a trace of the second moment keeps rounding from making it indefinite.
            const double outer = means(i, p) * means(j, p);
            const double variance = means(d + k, p) * (i == j ? 1 + 1e-13 : 1) - outer;
            diffusion[k * count + p] = half_square * (variance / update.batch + timing * outer);
          }
          for (size_t p = 0; p < slopes.columns; ++p) drift[i * count + p] -= half_square * slopes(k, p) * means(j, p);
        }
      };
}

Linearisation UpdateDiffusion::linearise(double time, View state) const {
  const size_t d = dimension();
  const size_t n = state.size();
  const Update update = rule_.at_time(time);
  const Vector means = moments_.means(state.first(d)).values;
  const Vector slopes = jacobian(state.first(d)).values;
  // What the weights, and then what momentum carries, take of the direction and of that.
  const auto [a, k, p, q] = gains_of(update, rule_.momentum_form);
  const std::array of_direction{n == d ? update.rate : -(p * k + q), -k};
  const std::array of_carried{p * a, a - 1};
  Linearisation local{Vector(n), Matrix(n, n), Matrix(n, n)};
  for (size_t row = 0; row < n; ++row) {
    const size_t i = row % d;
    local.drift[row] = of_direction[row / d] * means[i];
    for (size_t j = 0; j < d; ++j) local.jacobian(row, j) = of_direction[row / d] * slopes[i * d + j];
    if (n == d) continue;
    local.jacobian(row, d + i) = of_carried[row / d];
    local.drift[row] += of_carried[row / d] * state[d + i];
  }
  for (size_t e = 0; e < n * n; ++e) {
    const size_t i = e / n % d;
    const size_t j = e % n % d;
    local.noise.values[e] =
        of_direction[e / n / d] * of_direction[e % n / d] * (means[d + i * d + j] - means[i] * means[j]) / update.batch;
    if (form_ == DiffusionForm::second_moment) local.noise.values[e] += local.drift[e / n] * local.drift[e % n];
  }
  return local;
}

double UpdateDiffusion::quadrature_error(View points) const {
  if (moments_.is_exact()) return 0;
  const Matrix fine = moments_.means(points);
  const Matrix coarse = Averager(update_, moment_formulas(), 4096).means(points);
  const size_t split = dimension() * fine.columns;
  const auto change = [](View a, View b) { return distance_l1(a, b) / (sum_abs(a) + 1e-300); };
  return std::max(change(View(fine.values).first(split), coarse.values),
                  change(View(fine.values).subspan(split), View(coarse.values).subspan(split)));
}

Matrix jump_moments(const SampledUpdate& update, size_t order, View points) {
  return Averager(update, powers(update.direction[0], order)).means(points);
}

HigherTerms higher_terms(const SampledUpdate& update, const Rule& rule, size_t order) {
  return {order, [&update, &rule, order](const Vector& points) {
            return [&rule, moments = jump_moments(update, order, points)](double time, Span coefficients) {
              const double rate = rule.at_time(time).rate;
              for (size_t k = 3; k <= moments.rows; ++k) {
                const Span row = coefficients.subspan((k - 3) * moments.columns, moments.columns);
                std::ranges::copy(moments.row(k - 1), row.begin());
                scale(row, std::pow(rate, k) / std::tgamma(k + 1.0));
              }
            };
          }};
}

Matrix jump_moment_series(const SampledUpdate& update, double centre, size_t order) {
  const Averager averager(update, {powers(update.direction[0], order).back()}, 2048);
  const SampleRule& rule = averager.rule();
  const Program program(update.direction);
  Matrix series(order + 1, order + 1);
  Vector point(1 + rule.samples.rows, centre);
  for (size_t atom = 0; atom < rule.weights.size(); ++atom) {
    for (size_t j = 0; j < rule.samples.rows; ++j) point[1 + j] = rule.samples(j, atom);
    const Vector direction = taylor_coefficients(program, point, order + 1);
    Vector power = direction;
    for (size_t k = 1; k <= order; ++k, power = series_product(direction, power))
      add_scaled(series.row(k), rule.weights[atom], power);
  }
  return series;
}

}  // namespace sgdcast
