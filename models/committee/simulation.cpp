#include "committee/committee.hpp"
#include "core/vector_math.hpp"

namespace sgdcast {
namespace {

constexpr size_t width = 16;
using Lanes = std::array<double, width>;

// Under momentum each student J has a velocity V, which the model holds as a further student with no output:
// V = kept V + kick x (the plain step), and then J += carry V.
struct Recipe {
  Committee model;
  Rule rule;
  Vector start;
  double dimension;
  Matrix teacher_factor;
  size_t learners = model.students;
  double kept = 0;
  double kick = 1;
  double carry = 1;
  std::vector<size_t> shown;  ///< The places of the usual state.
};

// One example's share of the work that is not random.
struct Example {
  const double* normals;  ///< One row for each teacher, each student, and the output noise.
  const double* rest;     ///< The input's squared length outside the span of all the units.
  const double* rates;    ///< One for each student, over the input dimension.
  double shrink;          ///< 1 - decay / dimension
};

// g and g'. The error function is a least-squares fit of erfc(x) exp(x^2), within 2e-10; student and teacher share it.
SGDCAST_INLINE void activate(Activation kind, const Lanes& x, Lanes& value, Lanes& slope) {
  if (kind != Activation::erf) {
    const double below = kind == Activation::linear ? 1 : 0;
    for (size_t k = 0; k < width; ++k) slope[k] = x[k] > 0 ? 1 : below;
    for (size_t k = 0; k < width; ++k) value[k] = slope[k] * x[k];
    return;
  }
  constexpr std::array<double, 10> fit{
      0.1747373150051549,  0.11430080551200705, 0.39266846776022724, -0.3632866223080101,  0.6885846249409677,
      0.00912853913217844, -0.4857402363299883, 0.7273692718381243,  -0.29422079551773095, 0.036458629849105445};
  for (size_t k = 0; k < width; ++k) {
    const double bell = vector_exp(-x[k] * x[k] / 2);
    const double t = 1 / (1 + 0.3 / std::numbers::sqrt2 * std::abs(x[k]));
    double tail = 0;
#pragma GCC unroll 10
    for (size_t j = 0; j < fit.size(); ++j) tail = (tail + fit[fit.size() - 1 - j]) * t;
    value[k] = std::copysign(1 - tail * bell, x[k]);
    slope[k] = std::sqrt(2 / pi) * bell;
  }
}

class Runs final : public Tile {
 public:
  Runs(const Recipe& recipe, const Random& random)
      : recipe_(recipe),
        model_(recipe.model),
        random_(random),
        state_(recipe.start.size()),
        factor_(model_.students * model_.fields()),
        inverse_(model_.students),
        fields_(model_.fields()),
        values_(fields_),
        slopes_(fields_),
        normals_((model_.fields() + 1) * width * chunk),
        rest_(width * chunk),
        uniforms_(rest_),
        times_(chunk),
        decays_(chunk),
        rates_(recipe.learners, chunk) {
    for (size_t i = 0; i < state_.size(); ++i) state_[i].fill(recipe.start[i]);
  }

  void advance(double /*from*/, double to) override {
    const double n = recipe_.dimension;
    Vector rates(recipe_.learners);
    for (const double last = std::round(to * n); examples_ < last; ++examples_, ++used_) {
      if (used_ == chunk) draw();
      for (size_t i = 0; i < rates.size(); ++i) rates[i] = rates_(recipe_.rule.unit_rates.empty() ? 0 : i, used_) / n;
      if (!(std::ranges::min(rates) >= 0 && decays_[used_] >= 0))
        throw InputError("rule", "rates and the weight decay must be finite and not negative at every time");
      learn({&normals_[used_ * (model_.fields() + 1) * width], &rest_[used_ * width], rates.data(),
             1 - decays_[used_] / n});
    }
  }

  View state() override {
    flat_.clear();
    for (const size_t place : recipe_.shown) append(flat_, state_[place]);
    return flat_;
  }

 private:
  static constexpr size_t chunk = 64;

  void draw() {
    const Rule& rule = recipe_.rule;
    for (size_t k = 0; k < chunk; ++k) times_[k] = (examples_ + k + 0.5) / recipe_.dimension;
    for (size_t i = 0; i < std::max<size_t>(1, rule.unit_rates.size()); ++i)
      (rule.unit_rates.empty() ? rule.rate : rule.unit_rates[i])->fill(times_, rates_.row(i));
    rule.weight_decay->fill(times_, decays_);
    random_.fill_normal(normals_);
    draw_chi_squared(recipe_.dimension - model_.fields());
    used_ = 0;
  }

  // Marsaglia and Tsang's method. For many degrees the first test nearly always accepts, without a logarithm.
  void draw_chi_squared(double degrees) {
    if (degrees < 4) {
      std::ranges::fill(rest_, 0);
      for (size_t k = 0; k < degrees * rest_.size(); ++k) rest_[k % rest_.size()] += square(random_.normal());
      return;
    }
    const double d = degrees / 2 - 1.0 / 3;
    const double c = 1 / std::sqrt(9 * d);
    random_.fill_normal(rest_);
    random_.fill_uniform(uniforms_);
    for (size_t k = 0; k < rest_.size(); ++k) {
      double z = rest_[k];
      const auto cube = [&] { return square(1 + c * z) * (1 + c * z); };
      for (double u = uniforms_[k];; u = random_.uniform(), z = random_.normal()) {
        if (c * z > -0.5 && square(z * z) < 50 * d * (1 - u)) break;
        if (c * z > -1 && std::log(u) < z * z / 2 + d * (1 - cube() + std::log(cube()))) break;
      }
      rest_[k] = 2 * d * cube();
    }
  }

  // The students' rows of the Cholesky factor of all overlaps, teachers first, and from them every field.
  SGDCAST_INLINE void find_fields(const double* normals) {
    const size_t m = model_.teachers();
    const size_t n = model_.fields();
    const Matrix& teacher = recipe_.teacher_factor;
    for (size_t a = 0; a < m; ++a) {
      Lanes field{};
      for (size_t p = 0; p <= a; ++p) {
        for (size_t k = 0; k < width; ++k) field[k] += teacher(a, p) * normals[p * width + k];
      }
      fields_[a] = field;
    }
    for (size_t i = 0; i < model_.students; ++i) {
      Lanes* row = &factor_[i * n];
      Lanes field{};
      for (size_t a = 0; a <= m + i; ++a) {
        Lanes entry = state_[a < m ? model_.r_index(i, a) : model_.q_index(i, a - m)];
        if (a < m) {
          for (size_t p = 0; p < a; ++p) {
            for (size_t k = 0; k < width; ++k) entry[k] -= row[p][k] * teacher(a, p);
          }
          const double inverse = teacher(a, a) > 0 ? 1 / teacher(a, a) : 0;
          for (size_t k = 0; k < width; ++k) entry[k] *= inverse;
        } else {
          const Lanes* other = &factor_[(a - m) * n];
          for (size_t p = 0; p < a; ++p) {
            for (size_t k = 0; k < width; ++k) entry[k] -= row[p][k] * other[p][k];
          }
          Lanes& inverse = inverse_[a - m];
          if (a == m + i) {
            for (size_t k = 0; k < width; ++k)
              inverse[k] = entry[k] > 1e-14 ? 1 / std::sqrt(entry[k] > 1e-14 ? entry[k] : 1) : 0;
          }
          for (size_t k = 0; k < width; ++k) entry[k] *= inverse[k];
        }
        row[a] = entry;
        for (size_t k = 0; k < width; ++k) field[k] += entry[k] * normals[a * width + k];
      }
      fields_[m + i] = field;
    }
  }

  SGDCAST_KERNEL void learn(const Example& example) {
    const size_t m = model_.teachers();
    const size_t n = model_.fields();
    find_fields(example.normals);
    Lanes error;
    Lanes length;
    const double noise = std::sqrt(model_.noise_variance);
    for (size_t k = 0; k < width; ++k) error[k] = noise * example.normals[n * width + k];
    std::copy_n(example.rest, width, length.begin());
    for (size_t a = 0; a < n; ++a) {
      if (a < m + recipe_.learners) activate(model_.activation, fields_[a], values_[a], slopes_[a]);
      Lanes sign;
      sign.fill(a < m ? model_.teacher_weights[a] : 0);
      const Lanes weight = a < m ? Lanes{} : state_[model_.weight_index(a - m)];
      for (size_t k = 0; k < width; ++k) error[k] += (sign[k] - weight[k]) * values_[a][k];
      for (size_t k = 0; k < width; ++k) length[k] += square(example.normals[a * width + k]);
    }
    const double shrink = example.shrink;
    const double output_rate = recipe_.rule.output_rate / recipe_.dimension;
    const bool is_plain = recipe_.learners == model_.students;
    for (size_t i = 0; i < recipe_.learners; ++i) {  // Student i moves by step_i times the input; the slopes make way.
      Lanes& weight = state_[model_.weight_index(i)];
      Lanes step;
      const double rate = example.rates[i];
      for (size_t k = 0; k < width; ++k) step[k] = rate * weight[k] * slopes_[m + i][k] * error[k];
      slopes_[m + i] = step;
      const Lanes own = fields_[m + i];
      const Lanes output = values_[m + i];
      for (size_t k = 0; k < width; ++k) weight[k] += output_rate * error[k] * output[k];
      for (size_t a = 0; is_plain && a <= m + i; ++a) {
        Lanes& overlap = state_[a < m ? model_.r_index(i, a) : model_.q_index(i, a - m)];
        const Lanes field = fields_[a];
        const Lanes other = slopes_[a];
        if (a < m) {
          for (size_t k = 0; k < width; ++k) overlap[k] = shrink * overlap[k] + step[k] * field[k];
        } else {
          for (size_t k = 0; k < width; ++k)
            overlap[k] = shrink * shrink * overlap[k] +
                         (shrink * (step[k] * field[k] + other[k] * own[k]) + step[k] * other[k] * length[k]);
        }
      }
    }
    if (is_plain) return;
    kick_velocities(length);
    carry_students(shrink);
  }

  /// Of student i, or a velocity, with field a: the teachers come first.
  SGDCAST_INLINE Lanes& overlap(size_t i, size_t a) {
    return state_[a < model_.teachers() ? model_.r_index(i, a) : model_.q_index(i, a - model_.teachers())];
  }

  // The plain steps stand in place of the students' slopes.
  SGDCAST_INLINE void kick_velocities(const Lanes& length) {
    const size_t count = recipe_.learners;
    const size_t first = model_.teachers() + count;
    for (size_t i = 0; i < count; ++i) {
      const Lanes step = slopes_[first - count + i];
      const Lanes own = fields_[first + i];
      for (size_t a = 0; a <= first + i; ++a) {
        const double kept = a < first ? 1 : recipe_.kept;
        const Lanes other = a < first ? Lanes{} : slopes_[a - count];
        const Lanes field = fields_[a];
        Lanes& entry = overlap(count + i, a);
        for (size_t k = 0; k < width; ++k) {
          entry[k] = recipe_.kept * (kept * entry[k] + recipe_.kick * other[k] * own[k]) +
                     recipe_.kick * step[k] * (kept * field[k] + recipe_.kick * other[k] * length[k]);
        }
      }
    }
  }

  SGDCAST_INLINE void carry_students(double shrink) {
    const size_t count = recipe_.learners;
    const size_t m = model_.teachers();
    const double carry = recipe_.carry;
    for (size_t i = 0; i < count; ++i) {
      for (size_t j = 0; j <= i; ++j) {
        const Lanes left = overlap(count + i, m + j);
        const Lanes right = overlap(count + j, m + i);
        const Lanes both = overlap(count + i, m + count + j);
        Lanes& entry = overlap(i, m + j);
        for (size_t k = 0; k < width; ++k)
          entry[k] = shrink * (shrink * entry[k] + carry * (left[k] + right[k])) + carry * carry * both[k];
      }
    }
    for (size_t i = 0; i < count; ++i) {
      for (size_t a = 0; a < m + 2 * count; a += a + 1 == m ? count + 1 : 1) {
        const Lanes moved = overlap(count + i, a);
        Lanes& entry = overlap(i, a);
        for (size_t k = 0; k < width; ++k) entry[k] = shrink * entry[k] + carry * moved[k];
      }
    }
  }

  const Recipe& recipe_;
  const Committee& model_;
  Random random_;
  std::vector<Lanes> state_, factor_, inverse_, fields_, values_, slopes_;
  Vector normals_, rest_, uniforms_, times_, decays_, flat_;
  Matrix rates_;
  double examples_ = 0;
  size_t used_ = chunk;
};

class Process final : public StochasticProcess {
 public:
  explicit Process(Recipe recipe) : recipe_(std::move(recipe)) {}
  size_t lanes() const override { return width; }
  double stride(double /*time*/) const override {
    return std::ceil(1e5 / std::pow(recipe_.model.fields(), 2)) / recipe_.dimension;
  }
  std::unique_ptr<Tile> start(const Random& random) const override { return std::make_unique<Runs>(recipe_, random); }

 private:
  Recipe recipe_;
};

}  // namespace

std::unique_ptr<StochasticProcess> committee_process(const Committee& model, const Rule& rule, const Vector& start,
                                                     double input_dimension) {
  Recipe recipe{model, rule, {}, input_dimension, cholesky(model.teacher_overlaps)};
  const Committee& wide = recipe.model;
  if (has_velocities(rule)) recipe.model.students *= 2;
  recipe.kept = rule.friction > 0 ? 1 - rule.friction / input_dimension : rule.momentum->at(0);
  if (rule.friction > 0) {
    recipe.kick = rule.friction;
    recipe.carry = 1 / input_dimension;
  }
  recipe.shown.resize(model.dimension());
  for (size_t i = 0; i < model.students; ++i) {
    for (size_t n = 0; n < model.teachers(); ++n) recipe.shown[model.r_index(i, n)] = wide.r_index(i, n);
    for (size_t k = i; k < model.students; ++k) recipe.shown[model.q_index(i, k)] = wide.q_index(i, k);
    recipe.shown[model.weight_index(i)] = wide.weight_index(i);
  }
  recipe.start.resize(wide.dimension());
  for (size_t k = 0; k < start.size(); ++k) recipe.start[recipe.shown[k]] = start[k];
  return std::make_unique<Process>(std::move(recipe));
}

}  // namespace sgdcast
