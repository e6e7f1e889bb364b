#pragma once

#include "filter/filter.hpp"
#include "linear/krylov.hpp"

// The first two moments of v, without the assumption that the input vectors are independent.
namespace sgdcast::filter {

/// For the one input of a recording. Beside a desired recording nothing is random, and it is the filter itself.
Course recorded_course(const Model& model, const Context& context);
/// Of one update.
double recorded_work(const Model& model, const Adaptation& rule);

/// The first rate above `from` at which one loop of the recording no longer shrinks every v.
double loop_limit(const Model& model, const Adaptation& rule, double from, int threads, const Observer& observer);

/// A process as a finite Markov chain, whose state is the past samples that are still needed. The moments are kept for
/// each state. A continuous white law is replaced by Gauss nodes that lose nothing. Gaussian input with `ar` is put on
/// a lattice, which gets finer and wider with `level`.
class InputChain final : public Recursion {
 public:
  static constexpr double max_edges = 1e6;
  static constexpr int usual_level = 1;

  /// Why there is none; empty if there is.
  static std::string obstacle(const Model& model, const Adaptation& rule);
  static bool is_lattice(const Model& model) { return !model.input.ar.empty(); }
  static double edges(const Model& model, int level = usual_level);
  /// Numbers in all its moments.
  static double size(const Model& model, int level = usual_level);
  static double work(const Model& model, int level = usual_level) { return edges(model, level) * square(model.span()); }

  InputChain(const Model& model, const Adaptation& rule, int level, View weights = {});

  double update(double rate) override;
  double deviation() const override;
  Vector mean_miss() const override;

  /// The factor by which the second moments grow in each update, in the long run. The system must be no longer than
  /// the filter.
  double growth(double rate, double tolerance, const Observer& observer);
  /// The rate at which that is one, to a relative tolerance. The `guess` may be off by about this share.
  double max_rate(double guess, double doubt, double tolerance, const Observer& observer);
  /// At a rate below that. It is most accurate from weights that equal the system.
  SteadyState steady_state(double rate, const Observer& observer);

 private:
  size_t updates_in_stride() const;
  /// The linear part of so many updates. The observer must outlive it.
  LinearMap stride(double rate, const Observer& observer);
  /// Returns the excess. Without `is_driven` it is the linear part alone.
  double advance(double rate, bool is_driven, View from, Span to) const;
  template <class Size>
  double advance(Size span, double rate, bool is_driven, View from, Span to) const;

  const Model& model_;
  Adaptation rule_;
  Vector values_;   ///< What an edge adds to the newest entry of u.
  Matrix inputs_;   ///< (state, tap): the rest of u.
  Vector chances_;  ///< Edge k goes from the state k / values to the state k % states.
  Vector law_;      ///< Of the states.
  Vector moments_;  ///< For each state, the lower triangle of E[v v'; state], and then E[v; state].
  Vector next_, mode_;
};

}  // namespace sgdcast::filter
