#pragma once

#include "committee/dynamics.hpp"

namespace sgdcast {

/// The equations under a momentum of 1 - friction / input dimension. Each student J_i has a velocity V_i, which starts
/// at zero. Each of the two vectors in an overlap gives a term:
///
///     (J_i . X)' has V_i . X          (V_i . X)' has friction (gain_i pull(i, X) - V_i . X)
///
/// and V_i . V_k also gains friction^2 gain_i gain_k scatter(i, k). The velocities' overlaps follow the usual state.
class FrictionDynamics final : public CommitteeDynamics {
 public:
  FrictionDynamics(const Committee& model, const Rule& rule, Vector start, CommitteeControls controls);

  void rhs(double time, View state, View controls, Span rate) override;
  void pull_back(double time, View state, View controls, View costate, Span by_state, Span by_controls) override;

 private:
  /// An overlap of two fields: the students, the teachers, and then the velocities, which add nothing to the output.
  struct Entry {
    size_t at, a, b;
  };

  void fill_fields(double time, View state, View controls);

  std::vector<Entry> entries_;
  std::unique_ptr<Averaging> wide_averaging_;
  Fields wide_, on_wide_;
  Averages averages_, on_averages_;
};

/// With or without friction, as the rule says. The model must outlive them.
std::unique_ptr<CommitteeDynamics> make_dynamics(const Committee& model, const Rule& rule, const Vector& start,
                                                 CommitteeControls controls = {});

}  // namespace sgdcast
