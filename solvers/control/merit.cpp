#include "control/merit.hpp"

namespace sgdcast {

Merit::Merit(ControlledSystem& system, const ScheduleOptions& options) : system_(&system), options_(&options) {
  for (const Budget& budget : options.budgets) terms_.push_back({budget});
}

double Merit::Term::miss(View state) const {
  const double over = state[budget.component] - budget.limit;
  return budget.is_exact || penalty == 0 ? over : std::max(over, -price / penalty);
}

double Merit::operator()(View state, Span gradient) const {
  std::ranges::fill(gradient, 0);
  double value = system_ != nullptr ? system_->objective(state, gradient) : 0;
  if (system_ != nullptr && options_->takes_logarithms) {
    value = std::max(value, 0.0) + options_->floor + 1e-300;
    scale(gradient, 1 / value);
    value = std::log(value);
  }
  for (const Term& term : terms_) {
    const double miss = term.miss(state);
    value += miss * (term.price + term.penalty * miss / 2);
    gradient[term.budget.component] += term.price + term.penalty * miss;
  }
  return std::isfinite(value) ? value : inf;
}

double Merit::cost(View state) const {
  Vector unused(state.size());
  return system_->objective(state, unused);
}

// A limit of zero, or one that is still far off, says nothing of how much the controls can move the component.
void Merit::rescale(View state, View peaks, const std::function<double(const Merit&)>& swing) {
  for (Term& term : terms_) {
    const Budget& budget = term.budget;
    term.size = std::max({std::abs(budget.limit), std::abs(state[budget.component]), peaks[budget.component]});
    term.unit = term.size;
    if (swing && (budget.limit == 0 || std::abs(state[budget.component] - budget.limit) > term.size / 2)) {
      Merit alone = *this;
      alone.system_ = nullptr;
      alone.terms_ = {{budget, 1}};
      const double most = swing(alone) / 2;
      if (most > 0 && most < inf) term.unit = budget.limit == 0 ? most : std::min(most, term.size);
      if (budget.limit == 0) term.size = std::max(term.size, 1e-3 * term.unit);
    }
    if (term.size == 0) term.size = term.unit = 1;
  }
  set_penalties(state);
}

// The prices count towards the cost's size, so the penalties grow with them where the cost starts at nothing.
void Merit::set_penalties(View state) {
  double size = options_->takes_logarithms ? 1 : std::max(std::abs(cost(state)), scale_ / 10);
  for (const Term& term : terms_) size = std::max(size, std::abs(term.price) * term.unit);
  scale_ = size == 0 ? 1 : std::min(size, highest_scale_);
  if (highest_scale_ == inf) highest_scale_ = 1e30 * scale_;
  for (Term& term : terms_) term.penalty = stiffness_ * scale_ / square(term.unit);
}

void Merit::reprice(View state) {
  const double now = violation(state);
  const Vector next = prices(state);
  for (size_t j = 0; j < terms_.size(); ++j) terms_[j].price = next[j];
  if (now > last_violation_ / 3 && now < last_violation_ * 3) stiffen();
  last_violation_ = now;
  set_penalties(state);
}

double Merit::violation(View state) const {
  double worst = 0;
  for (const Term& term : terms_) worst = std::max(worst, std::abs(term.miss(state)) / term.size);
  return worst;
}

Vector Merit::prices(View state) const {
  Vector all;
  for (const Term& term : terms_) {
    const double price = term.price + term.penalty * (state[term.budget.component] - term.budget.limit);
    all.push_back(term.budget.is_exact ? price : std::max(price, 0.0));
  }
  return all;
}

Merit Merit::at_prices(View prices) const {
  Merit other = *this;
  for (size_t j = 0; j < terms_.size(); ++j) other.terms_[j] = {terms_[j].budget, prices[j], 0, terms_[j].size};
  return other;
}

Merit Merit::excess(View prices, View bias, bool binds) const {
  Merit other = *this;
  other.system_ = nullptr;
  for (size_t j = 0; j < terms_.size(); ++j) {
    Term& term = other.terms_[j];
    term.budget.limit -= bias[term.budget.component];
    term.budget.is_exact = term.budget.is_exact || (binds && prices[j] > 0);
    term.price = 0;
    term.penalty = 1 / square(term.size);
  }
  return other;
}

}  // namespace sgdcast
