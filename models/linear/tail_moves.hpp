#pragma once

#include <memory>

#include "core/vector_math.hpp"
#include "linear/tail.hpp"
#include "sgdcast/random.hpp"

namespace sgdcast {

/// The modes above it hold all but half a percent of the trace.
double slow_eigenvalue(Vector eigenvalues);

/// Any norm gives the same index. In this one Gaussian inputs change every direction's square alike at the mean-square
/// limit, but the slowest modes, which would hide the growth of the others, are discounted.
class TailNorm {
 public:
  TailNorm(const ModeInputs& inputs, double rate, double batch);

  /// Its square is the sum of these times the squares of the components.
  View weights() const { return weights_; }
  double of(View e) const;
  /// The mean change of its square in one update.
  double mean_change(View e) const;
  /// The largest mean of (x e)² over directions of length one.
  double most_exposed() const { return most_exposed_; }

 private:
  Vector weights_, changes_;
  Matrix noise_;
  double most_exposed_ = 0;
};

/// Some ways in which one update may go, for a direction of length one.
struct Outcomes {
  Vector chances;  ///< With them, a sum over the outcomes estimates a mean over all updates without bias.
  Vector squares;  ///< Of the new lengths.
  Vector bands;    ///< Of the new directions, once rounded down.
};

/// Draws updates so that those which carry the mean of a power of the length are common.
class Moves {
 public:
  virtual ~Moves() = default;
  /// Directions are sorted into bands by how near they are to one that rare batches stretch. The last is the farthest.
  virtual size_t bands() const = 0;
  virtual void draw(View e, size_t band, Random& random, Outcomes& outcomes) = 0;
  /// Makes one of the outcomes that were drawn last.
  virtual void take(View e, size_t band, size_t outcome, Span next) = 0;
};

/// How many factors of about four the power of a cosine is below one.
SGDCAST_INLINE double remoteness(double squared_cosine, double power) {
  return std::max(-power / 3 * floored_log(squared_cosine), 0.0);
}

/// What the growth of a moment depends on. The references outlive whatever is made from it.
struct TailMoment {
  const ModeInputs& inputs;
  const TailNorm& norm;
  double rate;
  size_t batch;
  double power;
};

std::unique_ptr<Moves> gaussian_moves(const TailMoment& moment);
std::unique_ptr<Moves> row_moves(const TailMoment& moment);

}  // namespace sgdcast
