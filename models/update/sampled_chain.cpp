#include <map>

#include "update/draws.hpp"
#include "update/jump_moments.hpp"
#include "update/switched_rule.hpp"

namespace sgdcast {
namespace {

// Leaves each of the (axis, draw) jumps once, and returns their chances.
Vector merge_equal(Vector& jumps, View weights) {
  const size_t d = jumps.size() / weights.size();
  if (!all_finite(jumps)) return {weights.begin(), weights.end()};
  std::map<std::array<double, 3>, double> chances;
  for (size_t q = 0; q < weights.size(); ++q) {
    std::array<double, 3> jump{};
    for (size_t i = 0; i < d; ++i) jump.at(i) = jumps[i * weights.size() + q];
    chances[jump] += weights[q];
  }
  jumps.resize(d * chances.size());
  Vector merged;
  for (const auto& [jump, chance] : chances) {
    for (size_t i = 0; i < d; ++i) jumps[i * chances.size() + merged.size()] = jump[i];
    merged.push_back(chance);
  }
  return merged;
}

class SampledChain final : public UpdateChain {
 public:
  SampledChain(SampledUpdate update, Rule rule)
      : update_(std::move(update)),
        rule_(std::move(rule)),
        program_(update_.direction),
        cuts_(cuts_in_draws(update_, update_.direction)),
        switches_(moving_switches(update_, program_)),
        is_discrete_(takes_few_values(update_, program_)) {}

  size_t dimension() const override { return update_.direction.size(); }
  bool is_discrete() const override { return is_discrete_; }
  double rate(double update) const override { return rule_.at(update).rate; }
  bool has_constant_rate() const override { return rule_.is_constant(); }
  Vector breakpoints(double from, double to) const override {
    Vector times = rule_.rate->breakpoints(from, to);
    return rule_.anneal ? merge_times(times, Vector{rule_.anneal->after}) : times;
  }
  size_t batch() const override { return static_cast<size_t>(rule_.at(1).batch); }
  bool scales_with_rate() const override { return true; }
  bool allows_threads() const override { return true; }
  std::unique_ptr<DriftDiffusion> approximation() const override {
    return std::make_unique<UpdateDiffusion>(update_, rule_, DiffusionForm::second_moment);
  }

  Draws draws(double count, size_t longest) const override {
    // On a product of rules, the sum of several draws takes few values, and a jump in it would be a coarse staircase.
    constexpr size_t several = 3;
    size_t jumping = 0;
    for (size_t j = 0; j < update_.laws.size(); ++j) jumping += is_lattice_law(j) && degree_in(j) == Formula::rough;
    return jumping >= several ? bulk_draws(count, longest, 0)
                              : draws_of([&](bool fits) { return product_nodes(count, longest, fits); });
  }

  Draws bulk_draws(double count, size_t longest, double rarest) const override {
    return draws_of([&](bool fits) { return bulk_nodes(count, longest, rarest, fits); });
  }

 private:
  /// A rule, and the nodes that the last switching law would have had in it. If it `fits` the switches, each such law
  /// has one node, and the flat ones take no share of the count.
  struct Nodes {
    SampleRule rule;
    size_t apart = 0;
    NormalVariables normals;  ///< Those that come from a lattice.
  };

  bool is_apart(size_t law, bool fits) const { return fits && switches_ && switches_->covers(law); }
  size_t switching_law() const { return switches_ ? switches_->law : 0; }
  double open_laws(bool fits) const {
    return std::ranges::count(update_.laws, false, &Law::is_discrete) -
           (fits && switches_ ? switches_->flat_laws() : 0);
  }

  Nodes bulk_nodes(double count, size_t longest, double rarest, bool fits) const {
    constexpr double fewest_nodes = 8;   // Gauss's rule serves fewer better.
    constexpr double least_root = 2.4;   // Two laws need fewer draws than three.
    constexpr double even_side = 2.125;  // Of an even rule that is about as fine.
    constexpr double whole_reach = 8.5;
    constexpr double usual_count = 700;
    constexpr int mild_degree = 2;  // Under higher ones, rare draws weigh in the moments.
    const double open = open_laws(fits);
    // Past a usual count they catch up, or they would grow no faster than a grid's cells and leave the same ripple on
    // all.
    const double lead = open == 2 ? std::pow(std::max(1.0, count / usual_count), 0.15) : 1;
    const double nodes =
        std::min<double>(longest, lead * std::pow(count, 1 / (open > 1 ? std::max(open, least_root) : 1)));
    if (nodes < fewest_nodes) return product_nodes(count, longest, fits);
    std::vector<Quadrature> rules;
    NormalVariables normals;
    for (size_t j = 0; j < update_.laws.size(); ++j) {
      const Law& law = update_.laws[j];
      if (is_apart(j, fits) || !is_lattice_law(j)) {
        rules.push_back(is_apart(j, fits) ? law.gauss_rule(1) : cut_rule(law, cuts_[j], 2 * ceil_size(nodes / 2)));
        continue;
      }
      rules.push_back(law.gauss_rule(1));
      normals.push_back({update_.rows.columns + j, law.mean, law.deviation});
      if (degree_in(j) > mild_degree) rarest = 0;
    }
    const double reach = std::min(whole_reach, std::sqrt(normals.size() - 2 * std::log(rarest)));
    const SampleRule lattice = normal_lattice(normals.size(), nodes, reach);
    const double widening = fits && is_lattice_law(switching_law()) ? even_side : 1;
    return {crossed(product_rule(update_.rows, rules), lattice, normals), ceil_size(widening * nodes), normals};
  }

  bool is_lattice_law(size_t j) const {
    return update_.laws[j].kind == Law::Kind::normal && !update_.laws[j].is_discrete() && cuts_[j].empty();
  }

  int degree_in(size_t law) const {
    int highest = 0;
    for (const Formula& direction : update_.direction)
      highest = std::max(highest, direction.degree(dimension() + update_.rows.columns + law));
    return highest;
  }

  Nodes product_nodes(double count, size_t longest, bool fits) const {
    const double open = open_laws(fits);
    // Landing points must lie closer than the cells along one variable at least, or a contracting map leaves ripples.
    // Additive noise serves best, and then the other variables see a smooth integrand and need few nodes.
    const size_t fine = dimension() == 1 && open > 1 ? additive_law() : update_.laws.size();
    const bool has_fine = fine < update_.laws.size();
    // Every rule grows from one grid to the next, or the error estimate would not see its error.
    const double least = open == 2 ? 2.1 * std::sqrt(longest) : std::pow(longest, 0.42);
    const double share = has_fine ? std::max(std::pow(count / longest, 1 / (open - 1)), least)
                                  : std::pow(count, 1 / std::max(open, 1.0));
    const auto nodes = [&](size_t j) { return 2 * ceil_size(std::min<double>(longest, j == fine ? inf : share) / 2); };
    std::vector<Quadrature> rules(update_.laws.size());
    for (size_t j = 0; j < rules.size(); ++j)
      rules[j] = is_apart(j, fits) ? update_.laws[j].gauss_rule(1) : cut_rule(update_.laws[j], cuts_[j], nodes(j));
    // A draw that scales the noise, as an input does, leaves a corner at zero. At this shift the rule does not feel it.
    constexpr double blind = 0.5 / std::numbers::sqrt3;
    for (size_t j = 0; has_fine && j < rules.size(); ++j) {
      if (j != fine && !is_apart(j, fits) && is_lattice_law(j)) rules[j] = update_.laws[j].even_rule(nodes(j), blind);
    }
    // On a line a target is met between landings that follow each other, so they run along the finest rule.
    std::optional<size_t> leading;
    for (size_t j = 0; dimension() == 1 && j < rules.size(); ++j) {
      if (!update_.laws[j].is_discrete() && (!leading || rules[j].nodes.size() > rules[*leading].nodes.size()))
        leading = j;
    }
    return {product_rule(update_.rows, rules, leading), nodes(switching_law())};
  }

  using NodesOf = std::function<Nodes(bool fits)>;

  Draws draws_of(const NodesOf& nodes) const {
    Draws draws = every_draw(nodes);
    if (!is_discrete_ || open_laws(false) == 0) return draws;
    draws.fit = [all = draws, chances = Vector()](double rate, View state, Vector& jumps) mutable -> View {
      return chances = merge_equal(jumps, all.at(rate, state, jumps));
    };
    return draws;
  }

  Draws every_draw(const NodesOf& nodes) const {
    const auto evaluate = [evaluator = Evaluator(program_)](double rate, View state, const Matrix& samples,
                                                            Span jumps) mutable {
      evaluator.evaluate(inputs_of(state, samples), jumps);
      scale(jumps, rate);
    };
    Nodes plain = nodes(false);
    const auto samples = std::make_shared<Matrix>(std::move(plain.rule.samples));
    Draws draws{std::move(plain.rule.weights),
                [evaluate = evaluate, samples](double rate, View state, Span jumps) mutable {
                  evaluate(rate, state, *samples, jumps);
                },
                1.0 * program_.instructions.size()};
    if (!switches_ && plain.normals.size() > 1) {
      draws.turn = [samples, turner = Turner(*samples, plain.normals)](double number) { turner(number, *samples); };
    }
    if (!switches_) return draws;
    const size_t law = switches_->law;
    auto [others, count, normals] = nodes(true);
    const auto fixed = std::make_shared<const SwitchedLaw>(update_, *switches_, std::move(others), cuts_[law], count);
    const auto rule = std::make_shared<SwitchedRule>(fixed);
    draws.cost = (draws.cost + SwitchedLaw::cutting) * fixed->size() / draws.weights.size();
    draws.fit = [evaluate = evaluate, rule](double rate, View state, Vector& jumps) mutable -> View {
      const SampleRule& own = rule->at(state);
      jumps.resize(state.size() * own.weights.size());
      evaluate(rate, state, own.samples, jumps);
      return own.weights;
    };
    return draws;
  }

  // The last continuous law in which the direction is linear; past the end if there is none.
  size_t additive_law() const {
    for (size_t j = update_.laws.size(); j-- > 0;) {
      if (!update_.laws[j].is_discrete() && update_.direction[0].degree(1 + update_.rows.columns + j) == 1) return j;
    }
    return update_.laws.size();
  }

  SampledUpdate update_;
  Rule rule_;
  Program program_;
  std::vector<Vector> cuts_;
  std::optional<Switches> switches_;
  bool is_discrete_;
};

}  // namespace

std::unique_ptr<UpdateChain> update_chain(SampledUpdate update, Rule rule) {
  return std::make_unique<SampledChain>(std::move(update), std::move(rule));
}

}  // namespace sgdcast
