#include "linear/covariance.hpp"

namespace sgdcast {

std::optional<Matrix> as_covariance(const Matrix& a) {
  constexpr double rounded = 1e-4;
  if (is_positive_semidefinite(a)) return a;
  Eigensystem system = symmetric_eigensystem(a);
  if (!(system.values.back() > -rounded * system.values.front())) return std::nullopt;
  for (double& value : system.values) value = std::sqrt(std::max(value, 0.0));
  return gram(multiply(diagonal_matrix(system.values), transpose(system.vectors)));
}

}  // namespace sgdcast
