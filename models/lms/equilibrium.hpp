#pragma once

#include "views/views.hpp"

// Closed forms for the equilibrium of one-dimensional LMS, on the whole line.
namespace sgdcast {

/// The k with E|1 - rate x^2|^k = 1: the density falls as |v|^(-k-1), and moments exist below k. It is 0 if there is
/// no equilibrium, and inf if the tail is lighter than any power (or than the power 10,000).
double lms_tail_exponent(const Law& input, double rate);

/// E v^n for n = 1 ... 8 from the Kramers-Moyal series cut off at `order`; from 8 on that is exact (Orr 3.40).
/// series(k, j) is the coefficient of v^j in <H^k>. From the first even moment that cannot settle, they are inf.
Vector lms_equilibrium_moments(const Matrix& series, double rate, size_t order);

/// For the drift -pull v and the diffusion floor + growth v^2 (Orr 3.35).
PowerLawMoments linear_diffusion_moments(double pull, double floor, double growth);

}  // namespace sgdcast
