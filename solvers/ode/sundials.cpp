#include "ode/sundials.hpp"

#include "core/reduce.hpp"

namespace sgdcast::sundials {
namespace {

// The result may be one of the arguments.
template <class Operation>
void combine(N_Vector first, N_Vector second, N_Vector result, Operation operation) {
  std::ranges::transform(values(first), values(second), values(result).begin(), operation);
}

}  // namespace

void use_own_kernels(N_Vector vector) {
  auto& operations = *vector->ops;
  operations.nvdotprod = [](N_Vector x, N_Vector y) { return dot(values(x), values(y)); };
  operations.nvwrmsnorm = [](N_Vector x, N_Vector weights) {
    const View a = values(x);
    const View b = values(weights);
    return std::sqrt(interleaved_sum(a.size(), [&](size_t k) { return square(a[k] * b[k]); }) / a.size());
  };
  operations.nvlinearsum = [](double a, N_Vector x, double b, N_Vector y, N_Vector z) {
    combine(x, y, z, [=](double u, double v) { return a * u + b * v; });
  };
  operations.nvscale = [](double a, N_Vector x, N_Vector z) {
    combine(x, x, z, [=](double u, double /*same*/) { return a * u; });
  };
  operations.nvprod = [](N_Vector x, N_Vector y, N_Vector z) { combine(x, y, z, std::multiplies()); };
  operations.nvdiv = [](N_Vector x, N_Vector y, N_Vector z) { combine(x, y, z, std::divides()); };
}

}  // namespace sgdcast::sundials
