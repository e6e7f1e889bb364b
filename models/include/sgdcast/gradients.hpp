#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sgdcast/errors.hpp"
#include "sgdcast/random.hpp"

// What a learning model supplies. Runs advance side by side in a tile, one in each lane: arrays are (weight, lane), and
// a coefficient has one entry for each lane. With one lane, which is the default, they are plain vectors and numbers.
namespace sgdcast {

class Gradients;

/// A loss that is the mean over samples. It is immutable, since threads share it.
class LearningModel {
 public:
  virtual ~LearningModel() = default;
  virtual std::size_t dimension() const = 0;
  /// Scratch space for one tile. The model outlives it.
  virtual std::unique_ptr<Gradients> gradients() const = 0;
  /// Rows of data; 0 if samples come from a law.
  virtual std::size_t rows() const { return 0; }
  virtual std::size_t lanes() const { return 1; }
  /// Rough count of arithmetic for one sample in one lane, by which work is limited.
  virtual double sample_cost() const { return 8.0 * dimension(); }
  /// The mean loss of one vector of weights, for a model that `has_loss`. Conjugate gradient needs it.
  virtual double loss(std::span<const double> weights) const;
  virtual bool has_loss() const { return false; }
};

/// out = keep out + gradient g + curvature H along,  for the gradient g and the Hessian H of a loss.
struct Terms {
  std::span<const double> keep;       ///< Empty: one.
  std::span<const double> gradient;   ///< Never empty.
  std::span<const double> curvature;  ///< Empty: zero.
  std::span<const double> along;      ///< (weight, lane)
  bool full_hessian = false;          ///< A model may otherwise take the Gauss-Newton matrix for H.
};

/// The samples of one tile. It knows no rule.
class Gradients {
 public:
  explicit Gradients(const LearningModel& model) : model_(model) {}
  virtual ~Gradients() = default;

  /// Takes a new sample in each lane: that lane's entry of `rows` (null without data), and whatever else is random.
  virtual void draw(Random& random, const std::size_t* rows) = 0;
  /// The terms for that sample. `out` may be the same array as `weights` or `terms.along`.
  virtual void accumulate(std::span<const double> weights, const Terms& terms, std::span<double> out) = 0;
  /// The trace of that sample's H, in each lane. The default takes one product for each weight.
  virtual void trace(std::span<const double> weights, std::span<double> out);

  /// A shortcut for a model without rows: one update of plain descent on a new sample for each of these rates. The
  /// default does nothing and returns false.
  virtual bool descend(Random& random, std::span<const double> rates, std::span<double> weights);

  /// The terms for the mean over all samples, with an empty `keep` and an `out` of its own. The sample drawn may be
  /// lost. The default goes through the rows, and throws InputError if there are none.
  virtual void accumulate_mean(std::span<const double> weights, const Terms& terms, std::span<double> out);
  /// That mean gradient for one vector of weights, whatever the lanes. It overwrites `out`.
  virtual void mean_gradient(std::span<const double> weights, std::span<double> out);
  /// Multiplies by the inverse of the mean H. The default runs conjugate gradients on its products.
  virtual void precondition(std::span<const double> weights, std::span<double> values);

 protected:
  const LearningModel& model() const { return model_; }

 private:
  const LearningModel& model_;
};

/// The short way, for one lane: implement `draw` and `gradient`.
class SampleGradients : public Gradients {
 public:
  explicit SampleGradients(const LearningModel& model);

  /// Both are of the sample drawn, and overwrite `out`. The default product is a central difference of gradients.
  virtual void gradient(std::span<const double> weights, std::span<double> out) = 0;
  virtual void hessian_product(std::span<const double> weights, std::span<const double> along, std::span<double> out);

  void accumulate(std::span<const double> weights, const Terms& terms, std::span<double> out) final;

 private:
  std::vector<double> gradient_, product_, moved_, other_;
};

}  // namespace sgdcast
