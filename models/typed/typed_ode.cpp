#include "typed/typed_ode.hpp"

#include "control/knots.hpp"
#include "control/optimise.hpp"

namespace sgdcast {
namespace {

using typed::Place;

// The arrays that a tape reads, after the state.
constexpr size_t control_array = 1;
constexpr size_t costate_array = 2;

// One after the other in the first array.
std::vector<Place> places_of(const std::vector<TypedOde::Named>& all, size_t copies) {
  std::vector<Place> places;
  size_t offset = 0;
  for (const TypedOde::Named& each : all) {
    places.push_back({0, offset, each.is_indexed});
    offset += each.is_indexed ? copies : 1;
  }
  return places;
}

size_t size_of(const std::vector<TypedOde::Named>& all, size_t copies) {
  size_t size = 0;
  for (const TypedOde::Named& each : all) size += each.is_indexed ? copies : 1;
  return size;
}

std::vector<Formula> formulas_of(const std::vector<TypedOde::Named>& all) {
  std::vector<Formula> formulas(all.size());
  std::ranges::transform(all, formulas.begin(), &TypedOde::Named::formula);
  return formulas;
}

}  // namespace

size_t TypedOde::size() const { return size_of(states, copies); }

std::vector<TypedOde::Named> TypedOde::reported() const {
  std::vector<Named> all;
  all.reserve(controls.size() + states.size() + definitions.size());
  for (const Named& state : states) all.push_back({state.name, scope.at(state.name), state.is_indexed});
  all.insert(all.end(), definitions.begin(), definitions.end());
  for (const Input& control : controls) all.push_back({control.name, scope.at(control.name)});
  std::erase_if(all, [&](const Named& each) { return each.is_indexed && copies > max_stored_components; });
  return all;
}

Vector TypedOde::state_from(const std::vector<Formula>& formulas) const {
  Vector state(size());
  typed::Tape(formulas, copies, {}, places_of(states, copies)).run(0, {}, {state.data()});
  return state;
}

TypedSystem::TypedSystem(const TypedOde& equations, Vector start, double end)
    : equations_(equations),
      start_(std::move(start)),
      end_(end),
      inputs_(places_of(equations.states, equations.copies)),
      rates_(formulas_of(equations.states)),
      rate_places_(inputs_),
      controls_(equations.controls.size()) {
  const size_t copies = equations.copies;
  const auto integrate = [&](const Formula& formula) {
    rates_.push_back(formula);
    rate_places_.push_back({0, start_.size()});
    start_.push_back(0);
  };
  if (!equations.open.empty()) integrate(equations.running_cost);
  for (const TypedOde::Limit& budget : equations.budgets) integrate(budget.of);
  breakpoints_ = typed::breakpoints_of(rates_, copies, end);
  for (size_t c = 0; c < controls_.size(); ++c) {
    inputs_.push_back({control_array, c});
    if (std::ranges::count(equations.open, c) > 0) continue;
    const Schedule& value = *equations.controls[c].value;
    controls_[c] = value.at(0);
    if (!value.is_constant()) scheduled_.push_back(c);
    breakpoints_ = merge_times(breakpoints_, value.breakpoints(0, end));
  }
  cost_ = forward_.emplace(rates_, copies, inputs_, rate_places_).cost() + 4.0 * start_.size();
  if (equations.open.empty()) return;

  const size_t names = equations.states.size();
  const size_t unknowns = inputs_.size();
  Formula hamiltonian;
  for (size_t k = 0; k < rates_.size(); ++k) {
    const Place place = rate_places_[k];
    const Formula term = typed::input(inputs_.size(), place.is_indexed) * rates_[k];
    inputs_.push_back({costate_array, place.offset, place.is_indexed});
    hamiltonian = hamiltonian + (place.is_indexed ? typed::sum_over(term, copies) : term);
  }
  // The integrals feed nothing.
  const std::vector<Formula> slopes = typed::gradient_of(hamiltonian, unknowns);
  std::vector<Formula> formulas(slopes.begin(), slopes.begin() + names);
  formulas.resize(rates_.size());
  std::vector<Place> places = rate_places_;
  for (size_t k = 0; k < equations.open.size(); ++k) {
    formulas.push_back(slopes[names + equations.open[k]]);
    places.push_back({1, k});
  }
  backward_.emplace(formulas, copies, inputs_, places);

  formulas = typed::gradient_of(equations.objective, names);
  formulas.emplace_back(1);
  formulas.resize(rates_.size());
  formulas.push_back(equations.objective);
  places.resize(formulas.size());
  objective_.emplace(formulas, copies, inputs_, places);
}

const double* TypedSystem::all_controls(double time, View open) {
  for (const size_t c : scheduled_) controls_[c] = equations_.controls[c].value->at(time);
  for (size_t k = 0; k < open.size(); ++k) controls_[equations_.open[k]] = open[k];
  return controls_.data();
}

void TypedSystem::rhs(double time, View state, View controls, Span rate) {
  forward_->run(time, {state.data(), all_controls(time, controls)}, {rate.data()});
}

void TypedSystem::pull_back(double time, View state, View controls, View costate, Span by_state, Span by_controls) {
  backward_->run(time, {state.data(), all_controls(time, controls), costate.data()},
                 {by_state.data(), by_controls.data()});
}

double TypedSystem::objective(View state, Span gradient) {
  double value = 0;
  objective_->run(end_, {state.data()}, {gradient.data(), &value});
  return value + state[state.size() - 1 - equations_.budgets.size()];
}

bool TypedSystem::may_jump() const {
  std::vector<Formula> all = rates_;
  all.push_back(equations_.objective);
  return std::ranges::any_of(typed::Graph(all).entries, [](const typed::Graph::Entry& entry) {
    const auto jumps = {Op::sign, Op::floor, Op::less, Op::less_equal, Op::equal};
    return entry.has_input && std::ranges::count(jumps, entry.op()) > 0;
  });
}

ScheduleOptions TypedSystem::options() const {
  constexpr int intervals = 40;
  ScheduleOptions options{.controls = {}, .tolerance = 1e-5, .takes_logarithms = false, .breakpoints = breakpoints_};
  for (size_t j = 0; j < equations_.budgets.size(); ++j)
    options.budgets.push_back({equations_.size() + 1 + j, equations_.budgets[j].limit, equations_.budgets[j].is_exact});
  const size_t width = equations_.open.size();
  Knots guess{{}, Vector((intervals + 1) * width)};
  for (int k = 0; k <= intervals; ++k) guess.times.push_back(end_ * k / intervals);
  bool has_guess = false;
  for (size_t c = 0; c < width; ++c) {
    const TypedOde::Input& input = equations_.controls[equations_.open[c]];
    const double usual = std::min(input.high - input.low, 1.0);
    Vector values(guess.times.size(), std::clamp(0.0, input.low + usual / 2, input.high - usual / 2));
    if (input.value) input.value->fill(guess.times, values);
    for (size_t k = 0; k < values.size(); ++k) guess.values[k * width + c] = values[k];
    has_guess = has_guess || input.value;
    options.controls.push_back(
        {input.name, input.value ? std::max(max_abs(values), 1e-3 * usual) : usual, input.high, false, input.low});
  }
  if (has_guess) options.guesses = {guess};
  return options;
}

// Each component is held to its own size, since a tiny one may grow. That fails where one is all rounding, and then the
// smallest are held to a millionth of the largest.
TypedSystem::Path TypedSystem::follow(const Knots& knots, View times, const OdeOptions& options,
                                      const Observer& observer) {
  const std::vector<TypedOde::Named> reported = equations_.reported();
  const size_t copies = equations_.copies;
  const size_t width = equations_.open.size();
  typed::Tape tape(formulas_of(reported), copies, inputs_, places_of(reported, copies));
  const Policy policy = [&](double time, View /*state*/, Span open) {
    if (width > 0) controls_at(knots, time, open);
  };
  const auto attempt = [&](OdeSystem shape, const OdeOptions& own) {
    Path path;
    Vector open(width);
    size_t count = 0;
    const auto observe = [&](View state) {
      const double time = times[count++];
      Vector row(size_of(reported, copies));
      policy(time, state, open);
      tape.run(time, {state.data(), all_controls(time, open)}, {row.data()});
      if (!all_finite(state)) std::fill_n(row.begin(), row.size() - controls_.size(), inf);
      if (count == times.size()) path.last.assign(state.begin(), state.end());
      return row;
    };
    shape.breakpoints = merge_times(knots.times, breakpoints_);
    path.rows = follow_policy(*this, policy, width, times, shape, own, observe, observer).states;
    return path;
  };
  OdeOptions strict = options;
  strict.max_steps = static_cast<size_t>(std::clamp(1e9 / cost_, 3e3, 1e5));
  for (const double value : start_)
    strict.absolute = std::min(strict.absolute, value == 0 ? inf : 1e-15 * std::abs(value));
  try {
    return attempt({}, strict);
  } catch (const SolverError&) {
    return attempt({.magnitude = usual_magnitude}, options);
  }
}

Views views_of(const std::shared_ptr<const TypedOde>& equations) {
  return {.dimension = equations->size(), .clock = Clock::time, .equations = equations};
}

}  // namespace sgdcast
