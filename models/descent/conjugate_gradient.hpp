#pragma once

#include "core/start.hpp"
#include "ensemble/ensemble.hpp"
#include "sgdcast/gradients.hpp"

namespace sgdcast {

/// Nonlinear conjugate gradient (Polak-Ribiere, restarted when it stops descending), with a line search to the strong
/// Wolfe conditions. Time counts passes over the data, those of the line search included, and the state is the best
/// point so far. The model must have a loss.
class ConjugateGradient {
 public:
  /// The model must outlive it.
  ConjugateGradient(const LearningModel& model, Vector start);

  /// Evaluates one more point.
  void pass();
  const Vector& best() const { return best_.at; }
  double best_loss() const { return best_.loss; }
  const Vector& best_gradient() const { return best_.gradient; }
  /// True once rounding keeps it from going further.
  bool has_stalled() const { return stalls_ >= 2; }

 private:
  struct Point {
    Vector at;
    Vector gradient;
    double loss = inf;
  };
  struct Probe {
    double step = 0;
    double loss = inf;
    double slope = 0;
  };

  void turn();
  double next_step() const;

  const LearningModel& model_;
  std::unique_ptr<Gradients> gradients_;
  Point base_, trial_, best_;
  Vector direction_;
  Probe origin_, low_, high_;
  double step_ = 0;
  int probes_ = 0;
  int stalls_ = 0;
};

std::unique_ptr<StochasticProcess> conjugate_gradient_process(std::shared_ptr<const LearningModel> model,
                                                              const Start& start);

}  // namespace sgdcast
