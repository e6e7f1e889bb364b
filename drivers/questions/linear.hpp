#pragma once

#include "linear/curves.hpp"
#include "questions/method.hpp"

// What the questions about linear models share.
namespace sgdcast {

/// Why the rule has no closed moment recursion; empty if it has one.
std::string recursion_obstacle(const Setup& setup);

/// Why the rule is not one that the asymptotic formulas describe; empty if it is.
std::string annealing_obstacle(const Rule& rule);

/// Rough count of arithmetic for so many updates of the moments.
double recursion_work(const Setup& setup, Fidelity fidelity, double products);

LinearProblem linear_problem(const Setup& setup, Fidelity fidelity, double products);

/// Stores t, mean_square, excess_loss and mean.
void store_linear_curve(const Task& task, const LinearCurve& curve);

/// Stores the same variables from real runs of the rule.
void simulate_linear(const Task& task, const Rule& rule);

}  // namespace sgdcast
