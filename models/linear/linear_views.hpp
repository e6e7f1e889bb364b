#pragma once

#include "linear/curves.hpp"

namespace sgdcast {

/// The moment recursion, its flow, and the runs.
Views linear_views(const std::shared_ptr<const LinearModel>& model);

/// `products` is about how often the recursion will be applied.
LinearProblem linear_problem(const LinearModel& model, const Context& context, double products);

/// Rough count of arithmetic for that.
double recursion_work(const LinearModel& model, const Context& context, double products);

/// The curve, laid out as the model's observables.
Course linear_course(const LinearModel& model, const Start& start, const LinearCurve& curve);

}  // namespace sgdcast
