#include "ensemble/state_moments.hpp"

namespace sgdcast {

void StateMoments::measure(const Snapshot& snapshot, Span values) const {
  const size_t d = centres.columns;
  const View centre = centres.row(snapshot.time);
  const size_t lanes = snapshot.lanes;
  const auto row = [&](size_t quantity) { return values.subspan(quantity * lanes, lanes); };
  std::ranges::fill(row(mass), 1);
  for (size_t k = 0; k < d * lanes; ++k) values[mean * lanes + k] = snapshot.state[k] - centre[k / lanes];
  for (size_t e = 0; e < d * d; ++e) {
    for (size_t k = 0; k < lanes; ++k) row(covariance() + e)[k] = row(mean + e / d)[k] * row(mean + e % d)[k];
  }
  for (size_t r = 0; r < regions.size(); ++r) regions[r](snapshot.state, row(region() + r));
  for (size_t k = 0; k < powers * lanes; ++k)
    values[power() * lanes + k] = std::pow(snapshot.state[k % lanes], static_cast<int>(k / lanes) + 1);
  for (size_t k = 0; k < values.size() && !snapshot.alive.empty(); ++k)
    values[k] = snapshot.alive[k % lanes] != 0 ? values[k] : 0;
}

void StateMoments::recentre(EnsembleMeans& means) const {
  const size_t d = centres.columns;
  for (size_t j = 0; j < means.mean.rows; ++j) {
    const Span row = means.mean.row(j);
    const double left = row[mass] * means.runs;
    if (means.diverged[j] > 0 || left < 0.5) continue;
    scale(means.standard_error.row(j).subspan(mean, region() - mean), 1 / row[mass]);
    scale(row.subspan(mean, region() - mean), 1 / row[mass]);
    for (size_t e = 0; e < d * d; ++e) {
      double& entry = row[covariance() + e];
      entry = (entry - row[mean + e / d] * row[mean + e % d]) * left / std::max(1.0, left - 1);
    }
    add_scaled(row.subspan(mean, d), 1, centres.row(j));
  }
}

double StateMoments::size(size_t quantity) const {
  const size_t d = centres.columns;
  const auto extent = [&](size_t axis) {
    double largest = 0;
    for (size_t j = 0; j < centres.rows; ++j) largest = std::max(largest, std::abs(centres(j, axis) - start[axis]));
    return largest + std::abs(start[axis]) * std::numeric_limits<float>::epsilon();
  };
  if (quantity == mass || quantity >= region()) return 1;
  return quantity < covariance()
             ? extent(quantity - mean)
             : extent((quantity - covariance()) / d) * extent((quantity - covariance()) % d) / 10'000;
}

}  // namespace sgdcast
