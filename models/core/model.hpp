#pragma once

#include <memory>
#include <string>

#include "core/law.hpp"
#include "core/start.hpp"
#include "formula/formula.hpp"
#include "linear/matrix.hpp"
#include "rule/rule.hpp"

namespace sgdcast {

/// Something whose state evolves. Models are immutable, so threads share them.
class Model {
 public:
  virtual ~Model() = default;
  virtual size_t dimension() const = 0;
  /// w1, w2, ... unless the user named them.
  virtual std::vector<std::string> state_names() const;
};

/// One sample's share of an update, for every lane of a tile:
///   target = keep target - rate gradient(weights) - curvature Hessian(weights) previous;   follower += target.
/// Arrays are (component, lane) and coefficients have one entry a lane. `target` may be `weights` or `previous`, and
/// `follower` may be `weights`, so a sampler reads all it needs before it writes.
struct Move {
  const double* weights;
  const double* previous;
  double* target;
  const double* rate;
  const double* curvature = nullptr;  ///< Null: none.
  const double* keep = nullptr;       ///< Null: one, and there is no follower.
  double* follower = nullptr;
  double cap = 0;  ///< The curvature is divided by max(1, cap x the trace of the sample's Hessian).
};

/// The true stochastic gradient for one tile of runs. It is written apart from all theory.
class Sampler {
 public:
  virtual ~Sampler() = default;
  /// With one fresh sample in each lane: the given row if the model has rows, and a draw of what else is random.
  virtual void move(const Move& move, Random& random, const size_t* rows) = 0;
  /// With the mean over all samples in place of one. `keep` is null, and `target` is an array of its own.
  virtual void mean_move(const Move& move) = 0;
  /// Multiplies by the inverse of the mean Hessian.
  virtual void precondition(const double* weights, Span step) = 0;
};

/// The update direction H (minus the gradient) as formulas. The variables are the state, then one row of `rows`
/// drawn uniformly, then one independent draw from each law.
struct SampledUpdate {
  std::vector<Formula> direction;
  Matrix rows;
  std::vector<Law> laws;
  std::vector<Formula> moments;  ///< <H>, then <HH'> row by row, where they are known in closed form; else empty.
};

/// The size of the loss's Hessian, or of its Gauss-Newton part.
struct Curvature {
  double largest_eigenvalue = 0;
  double trace = 0;
  double largest_sample = 0;  ///< The largest trace for one data row; 0 without rows.

  /// (1 - momentum) / max(trace/B + 2 largest eigenvalue, largest sample / 2B), for batch size B. The first term is
  /// stable for Gaussian inputs with a margin of two; under the second no single sample can lengthen the error.
  double safe_rate(double batch, double momentum) const {
    return (1 - std::abs(momentum)) / std::max(trace / batch + 2 * largest_eigenvalue, largest_sample / (2 * batch));
  }
};

/// A model that learns by stochastic gradient descent.
class LearningModel : public Model {
 public:
  /// Runs in a tile: Random::lanes, or 1 for a model that vectorises within a run.
  virtual size_t lanes() const { return Random::lanes; }
  /// Data rows; 0 if samples come from a law.
  virtual size_t rows() const { return 0; }
  /// Rough count of arithmetic for one sample in one lane.
  virtual double sample_cost() const { return 8.0 * dimension(); }
  /// The model must outlive the sampler.
  virtual std::unique_ptr<Sampler> sampler(const Rule& rule) const = 0;
  /// The mean loss over the rows, with its gradient. Only for a model with rows of data.
  virtual double loss_and_gradient(View weights, Span gradient) const;
  /// Near the start.
  virtual Curvature curvature(const Start& start) const = 0;
  /// For the methods that work on a grid or about a path. Meant for few dimensions.
  virtual SampledUpdate sampled_update() const = 0;
};

}  // namespace sgdcast
