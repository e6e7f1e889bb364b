// A Markov chain defined here and evolved by sgdcast, with no diffusion approximation:
//
//     w' = w + rate (z - w),     z normal with mean 0 and variance 1.

#include <cmath>
#include <iostream>
#include <sgdcast/chain.hpp>

namespace {

using Input = std::span<const double>;
using Output = std::span<double>;

class RunningMean final : public sgdcast::UpdateChain {
 public:
  explicit RunningMean(double rate) : rate_(rate) {}

  std::size_t dimension() const override { return 1; }
  double rate(double /*update*/) const override { return rate_; }

  // The midpoint rule over eight deviations either way.
  sgdcast::Draws draws(double /*count*/, std::size_t longest) const override {
    std::vector<double> z;
    std::vector<double> weights;
    double total = 0;
    for (std::size_t k = 0; k < 4 * longest; ++k) {
      z.push_back(4 * (k + 0.5) / longest - 8);
      weights.push_back(std::exp(-z[k] * z[k] / 2));
      total += weights[k];
    }
    for (double& weight : weights) weight /= total;
    return {weights, [z](double rate, Input state, Output jumps) {
              for (std::size_t k = 0; k < z.size(); ++k) jumps[k] = rate * (z[k] - state[0]);
            }};
  }

 private:
  double rate_;
};

bool agrees(const char* name, double found, double known) {
  std::cout << name << ": " << found << " (closed form " << known << ")\n";
  return std::abs(found / known - 1) < 3e-3;
}

bool find_density() {
  constexpr double rate = 0.2;
  const sgdcast::Result result = sgdcast::solve_density(RunningMean(rate), {.start = {2}, .times = {5}});
  const sgdcast::Group& found = result.at("exact");
  const double kept = std::pow(1 - rate, 5);
  return agrees("mean", found.at("mean").values[0], 2 * kept) &&
         agrees("variance", found.at("covariance").values[0], rate / (2 - rate) * (1 - kept * kept));
}

// At a rate of one each update forgets the last, so the mean time is 1 / P(z > 2).
bool find_passage() {
  const sgdcast::Condition target = [](Input points, Output inside) {
    for (std::size_t k = 0; k < points.size(); ++k) inside[k] = points[k] > 2 ? 1 : 0;
  };
  const sgdcast::Result result = sgdcast::solve_passage(RunningMean(1), {.start = {0}, .times = {10}}, target);
  return agrees("mean time", result.at("exact").at("mean_time").values[0], 2 / std::erfc(std::sqrt(2.0)));
}

}  // namespace

int main() {
  try {
    return find_density() && find_passage() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
