#pragma once

#include "committee/committee.hpp"

// Averages over the Gaussian fields z_a, students first. With e = sum of s_a g(z_a) plus the output noise:
//
//     pull(i, b) = <g'(z_i) z_b e>          scatter(i, k) = <g'(z_i) g'(z_k) e^2>
namespace sgdcast {

/// The point at which averages are taken, or a gradient with respect to it. In a gradient the two entries of a
/// symmetric pair count as one variable, and their sum is its derivative.
struct Fields {
  Matrix covariance;
  Vector signs;

  explicit Fields(size_t count) : covariance(count, count), signs(count) {}

  void clear() {
    std::ranges::fill(covariance.values, 0);
    std::ranges::fill(signs, 0);
  }
  void add(const Fields& other) {
    add_scaled(covariance.values, 1, other.covariance.values);
    add_scaled(signs, 1, other.signs);
  }
};

/// The averages, or weights on them. `scatter` uses its upper triangle.
struct Averages {
  Matrix pull;
  Matrix scatter;

  Averages(size_t students, size_t fields) : pull(students, fields), scatter(students, students) {}
};

/// The averages for one activation. It holds scratch space.
class Averaging {
 public:
  virtual ~Averaging() = default;
  /// Fills `values`. If `weights` is given, also adds the gradient of the weighted sum to `gradient`.
  virtual void evaluate(const Fields& at, Averages& values, const Averages* weights, Fields* gradient) = 0;
};

/// Only the first `sounding` fields add to the output.
std::unique_ptr<Averaging> erf_averaging(size_t students, size_t sounding, size_t fields, double noise_variance);
std::unique_ptr<Averaging> four_field_averaging(size_t students, double noise_variance);
/// `silent` further fields follow the model's, with signs of zero.
std::unique_ptr<Averaging> make_averaging(const Committee& model, size_t silent = 0);

/// <g(z_a) g(z_b)>. If `gradient` is given, adds `weight` times the derivative by the covariance.
double output_product(Activation activation, const Fields& at, size_t a, size_t b, Fields* gradient, double weight);

/// From a gradient by the fields to one by the packed state.
void pack_gradient(const Committee& model, const Fields& gradient, Span by_state);

}  // namespace sgdcast
