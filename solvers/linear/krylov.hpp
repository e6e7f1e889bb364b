#pragma once

#include <functional>

#include "linear/matrix.hpp"

// Methods that see a matrix only through its products.
namespace sgdcast {

using LinearMap = std::function<void(View x, Span y)>;

/// The rightmost eigenvalue, which must be real, by restarted Arnoldi iteration from `guess`.
/// Stops at |A x - value x| <= tolerance |value|.
Eigenpair leading_eigenpair(const LinearMap& a, Vector guess, double tolerance = 1e-11);

/// Restarted GMRES for a x = b from the x given. True if it reached |b - a x| <= tolerance |b|.
bool solve_gmres(const LinearMap& a, View b, Span x, double tolerance, size_t max_products = 3000,
                 size_t restart = 150);

/// Van der Vorst's BiCGStab, which keeps few vectors. It replaces the right side x by the solution, and stops like
/// GMRES, or near that where rounding allows no more. If it fails, x is as it was.
bool solve_bicgstab(const LinearMap& a, const LinearMap& precondition, Span x, double tolerance, size_t max_products);

/// Conjugate gradients for a positive semidefinite a, from zero. Stops like GMRES, or on flat curvature.
bool solve_conjugate_gradient(const LinearMap& a, View b, Span x, double tolerance, size_t max_products);

/// observe(a^t x) for each whole t in `times`, one row each, for a linear `observe` and an `a` whose eigenvalues lie
/// in [-1, 1]. The Chebyshev series of x^t needs only `power_products(t)` products. Its error is absolute: about
/// 1e-13 of the largest observed value.
Matrix observe_powers(const LinearMap& a, Vector x, const std::function<Vector(View)>& observe, View times,
                      const Observer& observer);

inline double power_products(double time) { return std::min(time, std::ceil(9.5 * std::sqrt(time))); }

}  // namespace sgdcast
