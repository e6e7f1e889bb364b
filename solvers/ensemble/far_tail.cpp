#include "ensemble/far_tail.hpp"

namespace sgdcast {

Outliers::Outliers(View centre) : centre_(centre.begin(), centre.end()), states_(centre.size(), centre_) {}

void Outliers::see(Tile& tile, size_t runs) {
  const View state = tile.state();
  const Snapshot snapshot{state, {}, state.size() / centre_.size(), runs, 0};
  for (size_t i = 0; i < centre_.size(); ++i) {
    for (size_t k = 0; k < runs; ++k) {
      if (std::abs(state[i * snapshot.lanes + k] - centre_[i]) > std::abs(states_[i][i] - centre_[i]))
        states_[i] = snapshot.lane(k);
    }
  }
}

// Where no mass flows, the density falls as the distance to the power 2 drift distance / variance.
double Outliers::tail_exponent(size_t axis, const StochasticProcess& process, double time,
                               const EnsembleOptions& options, const Observer& observer) const {
  const double distance = states_[axis][axis] - centre_[axis];
  const Measurement way_back{1, [&](const Snapshot& snapshot, Span values) {
                               for (size_t k = 0; k < snapshot.lanes; ++k)
                                 values[k] = states_[axis][axis] - snapshot.state[axis * snapshot.lanes + k];
                             }};
  const EnsembleMeans means = ensemble_means(process, way_back, {&time, 1}, options, observer);
  if (means.diverged[0] > 0) return 0;
  const double variance = square(means.standard_error(0, 0)) * means.runs;
  return variance > 0 ? 2 * means.mean(0, 0) * distance / variance - 1 : inf;
}

bool rests_on_few(double mean, double standard_error, size_t runs) {
  constexpr double few = 25;
  constexpr double high_kurtosis = 30;
  return square(mean / standard_error) < std::min(few, runs / high_kurtosis);
}

}  // namespace sgdcast
