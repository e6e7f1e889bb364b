#include "rule/direction.hpp"

namespace sgdcast {
namespace {

// out = keep out + factors values
SGDCAST_WIDE_KERNEL void combine(View keep, View factors, const double* __restrict values, Span target) {
  const size_t lanes = factors.size();
  const size_t size = target.size();
  double* __restrict out = target.data();
  if (lanes == 1) {
    const double kept = keep.empty() ? 1 : keep[0];
    const double factor = factors[0];
    for (size_t i = 0; i < size; ++i) out[i] = kept * out[i] + factor * values[i];
    return;
  }
  const double* __restrict factor = factors.data();
  const double* __restrict kept = keep.data();
  for (size_t i = 0; i < size; i += lanes) {
    if (keep.empty()) {
      for (size_t k = 0; k < lanes; ++k) out[i + k] += factor[k] * values[i + k];
    } else {
      for (size_t k = 0; k < lanes; ++k) out[i + k] = kept[k] * out[i + k] + factor[k] * values[i + k];
    }
  }
}

}  // namespace

Direction::Direction(const LearningModel& model, Gradients& gradients, RowOrder order, Random& random)
    : model_(model),
      gradients_(gradients),
      random_(random),
      rows_(model.rows(), model.lanes(), order),
      lane_factors_(model.lanes()),
      even_(lane_factors_),
      uneven_(lane_factors_),
      shares_(lane_factors_),
      bends_(lane_factors_) {}

void Direction::begin(View weights, double batch) {
  replace({});
  weights_ = weights;
  batch_ = batch < inf ? rows_.fitting(batch) : inf;
  if (batch < inf) gradients_.draw(random_, rows_.next(random_));
}

void Direction::replace(View values) {
  formed_ = values;
  factor_ = 1;
  is_even_ = true;
  bend_.coefficients = copy_ = {};
}

void Direction::scale(double factor) {
  if (!bend_.coefficients.empty()) form();
  factor_ *= factor;
}

void Direction::scale(View lane_factors) {
  if (!bend_.coefficients.empty()) form();
  for (size_t k = 0; k < lane_factors.size(); ++k)
    lane_factors_[k] = (is_even_ ? 1 : lane_factors_[k]) * lane_factors[k];
  is_even_ = false;
}

void Direction::add_curvature(View coefficients, View along, double cap, bool full_hessian) {
  if (!formed_.empty()) throw std::logic_error("the samples of a formed direction are gone");
  bend_ = {coefficients, along, cap, full_hessian};
}

View Direction::factors(double share) {
  if (is_even_) return evenly(even_, factor_ * share);
  for (size_t k = 0; k < uneven_.size(); ++k) uneven_[k] = factor_ * share * lane_factors_[k];
  return uneven_;
}

Terms Direction::sample_terms(View keep, View gradient, double share) {
  if (bend_.coefficients.empty()) return {keep, gradient};
  if (bend_.cap == 0 && share == 1) return {keep, gradient, bend_.coefficients, bend_.along, bend_.full_hessian};
  if (bend_.cap > 0) gradients_.trace(weights_, bends_);
  for (size_t k = 0; k < bends_.size(); ++k)
    bends_[k] = share * bend_.coefficients[k] / (bend_.cap > 0 ? std::max(1.0, bend_.cap * bends_[k]) : 1);
  return {keep, gradient, bends_, bend_.along, bend_.full_hessian};
}

// Without curvature the bare gradient is formed, and the factors stay coefficients.
void Direction::form() {
  const bool bends = !bend_.coefficients.empty();
  const bool by_rows = batch_ == inf && bends && bend_.cap > 0;
  const bool by_mean = batch_ == inf && !by_rows;
  const size_t count = by_mean ? 1 : by_rows ? model_.rows() : static_cast<size_t>(batch_);
  const double share = 1.0 / count;
  const View bare = evenly(shares_, share);
  const View gradient = bends ? factors(share) : bare;
  const auto add = [&](const Terms& terms, Span out) {
    by_mean ? gradients_.accumulate_mean(weights_, terms, out) : gradients_.accumulate(weights_, terms, out);
  };
  values_.assign(weights_.size(), 0);
  std::ranges::fill(copy_, 0);
  for (size_t k = 0; k < count; ++k) {
    if (by_rows) gradients_.draw(random_, rows_.all(k));
    if (!by_rows && k > 0) gradients_.draw(random_, rows_.next(random_));
    if (bends && !copy_.empty()) add({{}, bare}, copy_);
    add(sample_terms({}, gradient, share), values_);
  }
  if (bends) return replace(values_);
  if (!copy_.empty()) std::ranges::copy(values_, copy_.begin());
  formed_ = values_;
}

void Direction::add_to(View keep, Span out) {
  if (formed_.empty() && batch_ == 1 && copy_.empty())
    return gradients_.accumulate(weights_, sample_terms(keep, factors(1), 1), out);
  if (formed_.empty()) form();
  keep.empty() && is_even_ ? add_scaled(out, factor_, formed_) : combine(keep, factors(1), formed_.data(), out);
}

Span Direction::values() {
  if (formed_.empty()) form();
  if (formed_.data() != values_.data()) values_.assign(formed_.begin(), formed_.end());
  const View each = factors(1);
  for (size_t i = 0; i < values_.size(); i += each.size()) {
    for (size_t k = 0; k < each.size(); ++k) values_[i + k] *= each[k];
  }
  replace(values_);
  return values_;
}

}  // namespace sgdcast
