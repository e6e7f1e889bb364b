#include "core/law.hpp"
#include "core/start.hpp"
#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("each law's draws and its Gauss rule have the law's moments") {
  Random random(3, 0);
  for (const Law& law : {Law::normal(0.5, 2), Law::uniform(-1, 3), Law{Law::Kind::exponential, 1, 0.5},
                         Law::choice({-1, 0.5, 4}, {0.2, 0.7, 0.1})}) {
    Vector draws(40'000);
    law.fill(random, draws);
    const Quadrature rule = law.gauss_rule(3);
    for (const int power : {1, 2, 3, 4}) {
      double sampled = 0;
      double summed = 0;
      for (const double x : draws) sampled += std::pow(x, power) / draws.size();
      for (size_t k = 0; k < rule.nodes.size(); ++k) summed += rule.weights[k] * std::pow(rule.nodes[k], power);
      CHECK(summed == near(law.moment(power), 1e-10));
      CHECK(std::abs(sampled - law.moment(power)) < 4.5 * std::sqrt(law.moment(2 * power) / draws.size()));
    }
  }
}

TEST_CASE("a blurred law has the density of its quadrature") {
  for (const Law& law :
       {Law::normal(1, 2), Law::uniform(-1, 3), Law{Law::Kind::exponential, 0, 2}, Law::choice({-1, 4}, {0.8, 0.2})}) {
    for (const double blur : {0.3, 3.0, 300.0}) {
      const auto [nodes, weights] = law.even_rule(2000);
      double density = 0;
      for (size_t k = 0; k < nodes.size(); ++k)
        density += weights[k] * std::exp(-square((nodes[k] - law.mean) / blur) / 2) / (blur * std::sqrt(2 * pi));
      CHECK(law.blurred_density(blur) == near(density, 1e-6));
    }
  }
}

TEST_CASE("a start with a singular covariance stays on its line") {
  Start start{{1, -1}, {}, Matrix(2, 2)};
  start.covariance.values = {1, 2, 2, 4};
  Random random(0, 0);
  const Vector drawn = StartSampler(start).draw(random, 64);
  for (size_t k = 0; k < 64; ++k) CHECK(drawn[64 + k] + 1 == near(2 * (drawn[k] - 1), 1e-9));
}

}  // namespace
}  // namespace sgdcast::testing
