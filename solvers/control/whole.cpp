#include "control/whole.hpp"

namespace sgdcast {

Vector rounded_shares(View shares, double total) {
  Vector whole;
  double running = 0;
  double given = 0;
  for (const double share : shares) {
    running += share;
    const double most = total - given - (shares.size() - 1 - whole.size());
    given += whole.emplace_back(std::clamp(std::floor(running * (1 + 1e-7)) - given, 1.0, most));
  }
  return whole;
}

// Each share grows while a unit more gains over a price, which is bisected. What is left goes to those at the margin.
Vector best_shares(View weights, double total) {
  const double top = max_abs(weights);
  const auto at_price = [&](double logarithm) {
    Vector shares(weights.size());
    const double price = std::exp(logarithm);
    for (size_t k = 0; k < shares.size(); ++k)
      shares[k] = weights[k] > 0 ? std::floor(0.5 + std::sqrt(0.25 + weights[k] / top / price)) : 1;
    return shares;
  };
  double cheap = -2 * std::log(2 * total);
  double dear = 0;
  for (int round = 0; round < 50; ++round) {
    const double middle = (cheap + dear) / 2;
    (sum(at_price(middle)) > total ? cheap : dear) = middle;
  }
  Vector shares = at_price(dear);
  const Vector more = at_price(cheap);
  double left = total - sum(shares);
  for (size_t k = shares.size(); k-- > 0;) {
    const double added = std::min(left, more[k] - shares[k]);
    shares[k] += added;
    left -= added;
  }
  return shares;
}

}  // namespace sgdcast
