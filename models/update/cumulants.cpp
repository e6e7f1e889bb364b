#include "update/cumulants.hpp"

#include "formula/program.hpp"
#include "update/parts.hpp"

namespace sgdcast {
namespace {

constexpr double most_atoms = 2e5;

bool is_gaussian(const SampledUpdate& update, const Part& part) {
  const auto is_normal = [&](size_t draw) { return draw > 0 && update.laws[draw - 1].kind == Law::Kind::normal; };
  return std::ranges::all_of(part.draws, is_normal) && total_degree(update, part, [](const Law&) { return true; }) <= 2;
}

// Nodes with the logarithms of their weights, which reach as far as a tilted law may go.
struct WideRule {
  Vector nodes, levels;
  std::vector<bool> is_edge;
};

WideRule wide_rule(const Law& law, bool is_alone) {
  WideRule rule;
  const auto add = [&](double node, double level, bool is_edge) {
    rule.nodes.push_back(node);
    rule.levels.push_back(level);
    rule.is_edge.push_back(is_edge);
  };
  if (law.is_discrete() || law.kind == Law::Kind::uniform) {
    const Quadrature gauss = law.gauss_rule(is_alone ? 64 : 24);
    for (size_t k = 0; k < gauss.nodes.size(); ++k) add(gauss.nodes[k], std::log(gauss.weights[k]), false);
  } else if (law.kind == Law::Kind::normal) {
    const int half = is_alone ? 160 : 28;
    const double step = is_alone ? 0.25 : 0.5;
    for (int k = -half; k <= half; ++k)
      add(law.mean + law.deviation * k * step, -square(k * step) / 2, std::abs(k) == half);
  } else {  // x = exp(s - exp(-s)), by the trapezoid rule in s.
    for (int k = -14; k <= 100; ++k) {
      const double s = k / 4.0;
      const double x = std::exp(s - std::exp(-s));
      add(law.mean + law.deviation * (x - 1), std::log(x * (1 + std::exp(-s))) - x, k == 100);
    }
  }
  double total = 0;
  for (const double level : rule.levels) total += std::exp(level);
  for (double& level : rule.levels) level -= std::log(total);
  return rule;
}

bool is_alone(const SampledUpdate& update, const Part& part) {
  return std::ranges::count_if(part.draws,
                               [&](size_t draw) { return draw > 0 && !update.laws[draw - 1].is_discrete(); }) <= 1;
}

// ln E exp(q . terms). The gradient and the Hessian are over the part's own components, and optional.
class Cumulant {
 public:
  virtual ~Cumulant() = default;
  virtual void move_to(View state) = 0;
  virtual double at(View q, Vector* gradient, Matrix* hessian) = 0;
};

class AtomCumulant final : public Cumulant {
 public:
  AtomCumulant(const SampledUpdate& update, const Part& part)
      : program_(part.terms),
        evaluator_(program_),
        columns_(first_variable(update, update.laws.size() + 1), Vector{0}) {
    std::vector<size_t> filled;
    for (const size_t draw : part.draws) {
      const size_t count = update.rows.rows;
      const WideRule rule = draw > 0 ? wide_rule(update.laws[draw - 1], is_alone(update, part))
                                     : WideRule{{}, Vector(count, -std::log(count)), std::vector<bool>(count)};
      const size_t before = levels_.size();
      const size_t atoms = before * rule.levels.size();
      for (const size_t column : filled) {
        for (size_t a = before; a < atoms; ++a) columns_[column].push_back(double{columns_[column][a % before]});
      }
      for (size_t j = 0; j < (draw > 0 ? 1 : update.rows.columns); ++j) {
        Vector& column = columns_[filled.emplace_back(first_variable(update, draw) + j)] = Vector(atoms);
        for (size_t a = 0; a < atoms; ++a) column[a] = draw > 0 ? rule.nodes[a / before] : update.rows(a / before, j);
      }
      levels_.resize(atoms);
      is_edge_.resize(atoms);
      for (size_t a = atoms; a-- > 0;) {
        levels_[a] = levels_[a % before] + rule.levels[a / before];
        is_edge_[a] = is_edge_[a % before] || rule.is_edge[a / before];
      }
    }
    terms_ = Matrix(part.terms.size(), levels_.size());
  }

  void move_to(View state) override {
    std::vector<View> inputs(columns_.begin(), columns_.end());
    for (size_t i = 0; i < state.size(); ++i) inputs[i] = state.subspan(i, 1);
    evaluator_.evaluate(inputs, terms_.values);
  }

  // If the tilted law reaches the last nodes, the mean is taken to be infinite.
  double at(View q, Vector* gradient, Matrix* hessian) override {
    Vector weights = multiply_transposed(terms_, q);
    add_scaled(weights, 1, levels_);
    const double top = std::ranges::max(weights);
    for (size_t a = 0; a < weights.size(); ++a) {
      if (is_edge_[a] && weights[a] > top - 25) return inf;
      weights[a] = std::exp(weights[a] - top);
    }
    const double total = sum(weights);
    if (gradient != nullptr) {
      scale(weights, 1 / total);
      *gradient = multiply(terms_, weights);
      Matrix spread(terms_.columns, terms_.rows);
      for (size_t a = 0; a < spread.rows; ++a) {
        for (size_t i = 0; i < spread.columns; ++i)
          spread(a, i) = std::sqrt(weights[a]) * (terms_(i, a) - (*gradient)[i]);
      }
      *hessian = gram(spread);
    }
    return or_inf(top + std::log(total));
  }

 private:
  Program program_;
  Evaluator evaluator_;
  std::vector<Vector> columns_;
  Vector levels_{0};
  std::vector<bool> is_edge_{false};
  Matrix terms_;  ///< (component, atom)
};

// Each term is c + b . z + z'A z / 2 in standard normal z. Tilted by q, z is normal with the covariance (I - q.A)^-1.
class GaussianCumulant final : public Cumulant {
 public:
  GaussianCumulant(const SampledUpdate& update, const Part& part)
      : draws_(part.draws.size()),
        program_(coefficients(update, part)),
        evaluator_(program_),
        point_(update.direction.size() + update.rows.columns),
        terms_(part.terms.size(), 1 + draws_ + draws_ * draws_) {
    for (const Law& law : update.laws) point_.push_back(law.mean);
  }

  void move_to(View state) override {
    std::ranges::copy(state, point_.begin());
    terms_.values = evaluator_.at(point_);
  }

  double at(View q, Vector* gradient, Matrix* hessian) override {
    const Vector total = multiply_transposed(terms_, q);
    if (draws_ == 0 && gradient == nullptr) return total[0];
    const View linear = View(total).subspan(1, draws_);
    Matrix precision = identity(draws_);
    add_scaled(precision.values, -1, View(total).subspan(1 + draws_));
    const Matrix lower = cholesky(precision);
    Matrix root = identity(draws_);  // Its transpose times itself is the covariance.
    double value = total[0];
    for (size_t i = 0; i < draws_; ++i) {
      if (!(lower(i, i) > 0)) return inf;
      for (size_t j = 0; j < i; ++j) add_scaled(root.row(i), -lower(i, j), root.row(j));
      scale(root.row(i), 1 / lower(i, i));
      value -= std::log(lower(i, i));
    }
    const Vector mean = multiply_transposed(root, multiply(root, linear));
    if (gradient != nullptr) tilted_moments(root, mean, *gradient, *hessian);
    return or_inf(value + dot(linear, mean) / 2);
  }

 private:
  static std::vector<Formula> coefficients(const SampledUpdate& update, const Part& part) {
    const auto slope = [&](const Formula& term, size_t draw) {
      return update.laws[draw - 1].deviation * term.derivative(first_variable(update, draw));
    };
    std::vector<Formula> all;
    for (const Formula& term : part.terms) {
      const size_t first = all.size() + 1;
      all.push_back(term);
      for (const size_t draw : part.draws) all.push_back(slope(term, draw));
      for (size_t k = 0; k < part.draws.size(); ++k) {
        for (const size_t draw : part.draws) all.push_back(slope(all[first + k], draw));
      }
    }
    return all;
  }

  void tilted_moments(const Matrix& root, View mean, Vector& gradient, Matrix& hessian) const {
    Matrix spread(terms_.rows, draws_ + draws_ * draws_);
    Matrix curve(draws_, draws_);
    gradient.resize(terms_.rows);
    for (size_t i = 0; i < terms_.rows; ++i) {
      const View linear = terms_.row(i).subspan(1, draws_);
      std::ranges::copy(terms_.row(i).subspan(1 + draws_), curve.values.begin());
      Vector slope = multiply(curve, mean);
      gradient[i] = terms_(i, 0) + dot(linear, mean) + dot(slope, mean) / 2;
      add_scaled(slope, 1, linear);
      std::ranges::copy(multiply(root, slope), spread.row(i).begin());
      const Matrix white = multiply(root, multiply(curve, transpose(root)));
      for (size_t k = 0; k < draws_; ++k) gradient[i] += white(k, k) / 2;
      add_scaled(spread.row(i).subspan(draws_), std::sqrt(0.5), white.values);
    }
    hessian = gram(transpose(spread));
  }

  size_t draws_;
  Program program_;
  Evaluator evaluator_;
  Vector point_;
  Matrix terms_;  ///< For each: c, b and A.
};

class UpdateHamiltonian final : public Hamiltonian {
 public:
  UpdateHamiltonian(const SampledUpdate& update, double rate, double batch) : rate_(rate), batch_(batch) {
    for (const Part& part : independent_parts(update)) {
      Term& term = terms_.emplace_back(Term{part.components});
      if (is_gaussian(update, part))
        term.cumulant = std::make_unique<GaussianCumulant>(update, part);
      else
        term.cumulant = std::make_unique<AtomCumulant>(update, part);
      term.moves = std::ranges::any_of(Program(part.terms).instructions, [&](const auto& instruction) {
        return instruction.op == Op::variable && instruction.value < update.direction.size();
      });
      if (!term.moves) term.cumulant->move_to(Vector(update.direction.size()));
    }
  }

  void move_to(View state) override {
    for (const Term& term : terms_) {
      if (term.moves) term.cumulant->move_to(state);
    }
  }

  double moving_part(View p) override {
    double value = 0;
    for (const Term& term : terms_) value += term.moves ? term.cumulant->at(tilt(term, p), nullptr, nullptr) : 0;
    return batch_ * value;
  }

  double expand(View p, Span gradient, Matrix& hessian) override {
    std::ranges::fill(gradient, 0);
    std::ranges::fill(hessian.values, 0);
    double value = 0;
    for (Term& term : terms_) {
      if (Vector q = tilt(term, p); term.moves || q != term.tilt) {
        term.value = term.cumulant->at(q, &term.mean, &term.spread);
        term.tilt = std::move(q);
      }
      const Vector& mean = term.mean;
      value += term.value;
      if (value == inf) return inf;
      for (size_t i = 0; i < mean.size(); ++i) {
        gradient[term.components[i]] += rate_ * mean[i];
        for (size_t j = 0; j < mean.size(); ++j)
          hessian(term.components[i], term.components[j]) += square(rate_) / batch_ * term.spread(i, j);
      }
    }
    return batch_ * value;
  }

 private:
  struct Term {
    std::vector<size_t> components;
    std::unique_ptr<Cumulant> cumulant;
    bool moves = false;  ///< It depends on the state. Otherwise its last expansion holds for the same tilt.
    Vector tilt, mean;
    double value = 0;
    Matrix spread;
  };

  Vector tilt(const Term& term, View p) const {
    Vector q;
    for (const size_t i : term.components) q.push_back(rate_ / batch_ * p[i]);
    return q;
  }

  double rate_, batch_;
  std::vector<Term> terms_;
};

class QuadraticHamiltonian final : public Hamiltonian {
 public:
  QuadraticHamiltonian(std::unique_ptr<Hamiltonian> whole, size_t size, bool by_second_moment)
      : whole_(std::move(whole)), drift_(size), noise_(size, size), by_second_moment_(by_second_moment) {}

  void move_to(View state) override {
    whole_->move_to(state);
    if (whole_->expand(Vector(state.size()), drift_, noise_) == inf) std::ranges::fill(drift_, inf);
    for (size_t i = 0; by_second_moment_ && i < drift_.size(); ++i) add_scaled(noise_.row(i), drift_[i], drift_);
  }

  double moving_part(View p) override { return dot(p, drift_) + dot(p, multiply(noise_, p)) / 2; }

  double expand(View p, Span gradient, Matrix& hessian) override {
    hessian = noise_;
    std::ranges::copy(drift_, gradient.begin());
    add_scaled(gradient, 1, multiply(noise_, p));
    return or_inf(moving_part(p));
  }

 private:
  std::unique_ptr<Hamiltonian> whole_;
  Vector drift_;
  Matrix noise_;
  bool by_second_moment_;
};

}  // namespace

std::unique_ptr<Hamiltonian> update_hamiltonian(const SampledUpdate& update, double rate, double batch) {
  return std::make_unique<UpdateHamiltonian>(update, rate, batch);
}

std::unique_ptr<Hamiltonian> quadratic_hamiltonian(const SampledUpdate& update, double rate, double batch,
                                                   DiffusionForm form) {
  return std::make_unique<QuadraticHamiltonian>(update_hamiltonian(update, rate, batch), update.direction.size(),
                                                form == DiffusionForm::second_moment);
}

std::string cumulant_obstacle(const SampledUpdate& update) {
  for (const Part& part : independent_parts(update)) {
    if (is_gaussian(update, part)) continue;
    if (total_degree(update, part, [](const Law& law) { return !law.is_discrete(); }) >= Formula::rough)
      return "the update has a jump or a corner in a continuous draw";
    const int normal =
        total_degree(update, part, [](const Law& law) { return law.kind == Law::Kind::normal && !law.is_discrete(); });
    const int exponential =
        total_degree(update, part, [](const Law& law) { return law.kind == Law::Kind::exponential; });
    if ((normal > 2 && normal < Formula::smooth) || (exponential > 1 && exponential < Formula::smooth))
      return "the update's tail is heavier than exponential, so it escapes by single jumps and has no action";
    double atoms = 1;
    for (const size_t draw : part.draws)
      atoms *= draw == 0 ? update.rows.rows : wide_rule(update.laws[draw - 1], is_alone(update, part)).nodes.size();
    if (atoms > most_atoms) return "too many of its draws act together; their average would need over 200,000 points";
  }
  return "";
}

}  // namespace sgdcast
