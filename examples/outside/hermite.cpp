// The equilibrium of one LMS weight, expanded in Hermite functions:
//
//     w' = w + rate H,     H = (e - w x) x,     x and e normal with mean 0 and variance 1.

#include <cmath>
#include <iostream>
#include <sgdcast/hermite.hpp>

namespace {

double normal_moment(int power) { return power % 2 == 1 ? 0 : power == 0 ? 1 : (power - 1) * normal_moment(power - 2); }

// By the binomial theorem, w^j has the coefficient C(k, j) (-1)^j <e^(k - j)> <x^(k + j)> in <H^k>.
std::vector<double> jump_moment(int k) {
  std::vector<double> coefficients;
  double binomial = 1;
  for (int j = 0; j <= k; ++j) {
    coefficients.push_back(binomial * normal_moment(k - j) * normal_moment(k + j));
    binomial *= -(k - j) / (j + 1.0);
  }
  return coefficients;
}

}  // namespace

int main() {
  try {
    sgdcast::HermiteProblem problem{.rate = 0.02, .order = 3};
    for (int k = 1; k <= 8; ++k) problem.jump_moments.push_back(jump_moment(k));
    const sgdcast::Result result = sgdcast::expand_equilibrium(problem);
    const double found = result.at("perturbation").at("covariance").values[0];
    const double known = problem.rate / (2 - 3 * problem.rate);
    std::cout << "variance: " << found << " (closed form " << known << ")\n";
    return std::abs(found / known - 1) < 1e-5 ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
