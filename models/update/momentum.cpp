#include "update/momentum.hpp"

#include "update/averager.hpp"

namespace sgdcast {
namespace {

constexpr size_t stored = 8;
constexpr size_t highest = stored + 2;  // The growth of the even powers up to it tells which odd ones exist.

class KeptShare final : public Schedule {
 public:
  explicit KeptShare(Rule rule) : rule_(std::move(rule)) {}

  // Annealing begins from a step of zero.
  void fill(View times, Span values) const override {
    for (size_t k = 0; k < times.size(); ++k)
      values[k] = rule_.is_searching(times[k] - 1) ? 0 : rule_.at(times[k]).momentum;
  }
  Vector breakpoints(double from, double to) const override {
    Vector own;
    if (rule_.anneal || rule_.ramp) own.push_back(rule_.anneal ? rule_.anneal->after + 1 : 1);
    std::erase_if(own, [&](double time) { return time <= from || time >= to; });
    return merge_times(own, rule_.momentum->breakpoints(from, to));
  }
  bool is_constant() const override { return !rule_.anneal && !rule_.ramp && rule_.momentum->is_constant(); }

 private:
  Rule rule_;
};

double factorial(size_t n) { return std::tgamma(n + 1.0); }
double choose(size_t n, size_t k) { return std::round(factorial(n) / factorial(k) / factorial(n - k)); }

// Of two series in two variables, up to the total degree `highest`.
Matrix product(const Matrix& a, const Matrix& b) {
  Matrix c(highest + 1, highest + 1);
  for (size_t q = 0; q <= highest; ++q) {
    for (size_t r = 0; q + r <= highest; ++r) {
      for (size_t k = 0; k < (q + 1) * (r + 1); ++k)
        c(q, r) += a(k / (r + 1), k % (r + 1)) * b(q - k / (r + 1), r - k % (r + 1));
    }
  }
  return c;
}

// (q, r): E slope^q value^r / (q! r!), where the batch's kick is value + slope (w - centre).
Matrix kick_series(const SampledUpdate& update, const Update& rule, double centre) {
  const Formula slope = update.direction[0].derivative(0);
  std::vector<Formula> formulas;
  Formula slopes = 1;
  for (size_t q = 0; q <= highest; ++q, slopes = slopes * slope) {
    Formula term = slopes;
    for (size_t r = 0; q + r <= highest; ++r, term = term * update.direction[0]) formulas.push_back(term);
  }
  const Vector means = Averager(update, formulas).means({&centre, 1}).values;
  Matrix one(highest + 1, highest + 1);
  for (size_t q = 0, k = 0; q <= highest; ++q) {
    for (size_t r = 0; q + r <= highest; ++r)
      one(q, r) = means[k++] * std::pow(rule.rate / rule.batch, q + r) / (factorial(q) * factorial(r));
  }
  Matrix all(highest + 1, highest + 1);
  all(0, 0) = one(0, 0) = 1;
  for (auto left = static_cast<size_t>(rule.batch); left > 0; left /= 2, one = product(one, one)) {
    if (left % 2 == 1) all = product(all, one);
  }
  return all;
}

// The monomials w^i step^j, by their degree.
size_t place(size_t i, size_t j) { return (i + j) * (i + j + 1) / 2 + j; }

// Adds the mean change of one monomial in an update.
void add_chain_change(const Matrix& kick, double momentum, size_t i, size_t j, Span row) {
  row[place(i, j)] -= 1;
  for (size_t k = 0; k <= i; ++k) {
    for (size_t p = 0, n = k + j; p <= n; ++p) {
      for (size_t q = 0; p + q <= n; ++q)
        row[place(i - k + q, p)] +=
            choose(i, k) * factorial(n) / factorial(p) * std::pow(momentum, p) * kick(q, n - p - q);
    }
  }
}

void add_kramers_change(const Matrix& kick, double momentum, DiffusionForm form, size_t i, size_t j, Span row) {
  const double mass = (1 + momentum) / 2;
  if (i > 0) row[place(i - 1, j + 1)] += i;
  if (j == 0) return;
  row[place(i + 1, j - 1)] += j * kick(1, 0) / mass;
  row[place(i, j)] -= j * (1 - momentum) / mass;
  for (size_t q = 0; j > 1 && q <= 2; ++q) {  // At the centre the mean kick is zero.
    const double mean = form == DiffusionForm::variance && q == 2 ? square(kick(1, 0)) / 2 : 0;
    row[place(i + q, j - 2)] += j * (j - 1) * (kick(q, 2 - q) - mean) / square(mass);
  }
}

}  // namespace

SchedulePtr momentum_schedule(const Rule& rule) { return std::make_shared<KeptShare>(rule); }

std::optional<Vector> linear_moments(const SampledUpdate& update, const Update& rule,
                                     std::optional<DiffusionForm> form) {
  const Formula& direction = update.direction[0];
  if (direction.degree(0) != 1 || rule.batch == inf) return std::nullopt;
  const Vector line = Averager(update, {direction, direction.derivative(0)}).means(Vector{0}).values;
  if (!(line[1] < 0)) return std::nullopt;
  const double centre = -line[0] / line[1];
  const Matrix kick = kick_series(update, rule, centre);
  Vector known{1};  // The means of the monomials so far.
  Vector growths{0};
  Vector central{1};
  for (size_t n = 1; n <= highest; ++n) {
    Matrix own(n + 1, n + 1);
    Vector lower(n + 1);
    for (size_t j = 0; j <= n; ++j) {
      Vector row(place(n + 1, 0));
      form ? add_kramers_change(kick, rule.momentum, *form, n - j, j, row)
           : add_chain_change(kick, rule.momentum, n - j, j, row);
      std::ranges::copy(View(row).last(n + 1), own.row(j).begin());
      lower[j] = -dot(known, row);
    }
    if (!all_finite(own.values)) return std::nullopt;
    growths.push_back(-inf);
    for (const std::complex<double> value : eigenvalues(own))
      growths[n] = std::max(growths[n], form ? value.real() : std::log(std::abs(1.0 + value)));
    append(known, solve(own, lower).value_or(Vector(n + 1, inf)));
    central.push_back(known[place(n, 0)]);
  }
  Vector moments(stored, inf);
  for (size_t n = 1; n <= stored && growths[n] < 0; ++n) {
    // An odd power's size grows at a rate between those of the even ones, by a cubic through the nearest four.
    const double size = n % 2 == 0 || growths[n + 1] < 0 ? -1
                        : n == 1                         ? (15 * growths[2] - 5 * growths[4] + growths[6]) / 16
                                 : (9 * (growths[n - 1] + growths[n + 1]) - growths[n - 3] - growths[n + 3]) / 16;
    if (size >= 0) break;
    moments[n - 1] = 0;
    for (size_t k = 0; k <= n; ++k) moments[n - 1] += choose(n, k) * central[k] * std::pow(centre, n - k);
  }
  return moments;
}

}  // namespace sgdcast
