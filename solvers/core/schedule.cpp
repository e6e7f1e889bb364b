#include "core/schedule.hpp"

#include <iterator>

namespace sgdcast {
namespace {

class PiecewiseLinear final : public Schedule {
 public:
  PiecewiseLinear(Vector times, Vector values) : times_(std::move(times)), values_(std::move(values)) {}

  void fill(View times, Span values) const override {
    if (times_.size() == 1) return void(std::ranges::fill(values, values_[0]));
    for (size_t i = 0; i < times.size(); ++i) {
      const size_t k = std::upper_bound(times_.begin() + 1, times_.end() - 1, times[i]) - times_.begin();
      const double share = std::clamp((times[i] - times_[k - 1]) / (times_[k] - times_[k - 1]), 0.0, 1.0);
      values[i] = values_[k - 1] + share * (values_[k] - values_[k - 1]);
    }
  }

  Vector breakpoints(double from, double to) const override {
    Vector inside;
    if (is_constant()) return inside;
    std::ranges::copy_if(times_, std::back_inserter(inside), [&](double t) { return from < t && t < to; });
    return inside;
  }

  bool is_constant() const override {
    return std::ranges::all_of(values_, [&](double value) { return value == values_[0]; });
  }

 private:
  Vector times_;
  Vector values_;
};

}  // namespace

SchedulePtr constant_schedule(double value) { return piecewise_linear({0}, {value}); }

SchedulePtr piecewise_linear(Vector times, Vector values) {
  return std::make_shared<PiecewiseLinear>(std::move(times), std::move(values));
}

Vector merge_times(View first, View second) {
  Vector all;
  std::ranges::set_union(first, second, std::back_inserter(all));
  return all;
}

std::vector<Piece> pieces(double from, double to, View breakpoints) {
  std::vector<Piece> all;
  for (auto next = std::ranges::upper_bound(breakpoints, from); next != breakpoints.end() && *next < to; ++next) {
    const double sliver = 2e-15 * std::abs(*next) + 1e-290;
    if (*next - from <= sliver || to - *next <= sliver) continue;
    all.push_back({from, *next});
    from = *next;
  }
  if (to > from) all.push_back({from, to});
  return all;
}

}  // namespace sgdcast
