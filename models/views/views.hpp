#pragma once

#include "descent/curvature.hpp"
#include "ensemble/ensemble.hpp"
#include "ode/gaussian.hpp"
#include "rule/features.hpp"
#include "update/diffusion_form.hpp"
#include "update/sampled_update.hpp"
#include "views/flow.hpp"

// A model is known to the methods only by its views: the equations that it can hand to a solver.
namespace sgdcast {

class DriftDiffusion;
class LinearModel;
class UpdateChain;
struct Dataset;
struct GridOptions;
struct LocalQuadratic;
struct TypedOde;
namespace filter {
struct Model;
}

/// What t measures.
enum class Clock {
  updates,
  time,
  examples,  ///< Per input dimension.
};

/// How much of the inputs' distribution a prediction uses.
enum class Fidelity {
  exact,
  diagonal,  ///< Measured E x_i^2 x_j^2 and E r^2 x_i^2 in the eigenbasis, without the coupling between modes.
  gaussian,  ///< The spectrum and the mean squared residual.
};

/// Of simulated time. Runs of one seed and step have the same noise if their `parts` times `draws` are the same.
struct Stepping {
  double step = 1;
  size_t parts = 1;  ///< Into which each step is cut.
  size_t draws = 1;  ///< Whose sum is the noise of one part.
};

/// The choices that a view may depend on.
struct Approximation {
  Fidelity fidelity = Fidelity::exact;
  DiffusionForm form = DiffusionForm::second_moment;
  double input_dimension = 1000;
  Stepping stepping;
};

/// The rest of the problem. What it refers to must outlive the view.
struct Context {
  const Rule& rule;
  const Start& start;
  double end = 0;  ///< The last time.
  Approximation approximation;
  const GridOptions* grid = nullptr;  ///< For its walls.
  std::optional<double> max_rate;
  Observer observer;
  View times;
  double window = 1;  ///< Of a filter's errors.
};

/// A view that is made on demand. All but `make` are optional, and cheap.
template <class T>
struct Offer {
  std::function<std::shared_ptr<const T>(const Context&)> make;
  std::function<double(const Context&)> work;           ///< Rough count of arithmetic for one pass up to the last time.
  std::function<std::string(const Context&)> obstacle;  ///< Why this problem cannot have it; empty if it can.
  std::function<std::vector<Remark>(const Context&)> remarks;

  explicit operator bool() const { return static_cast<bool>(make); }
};

/// Where a variable stands among a measurement's quantities.
struct Quantity {
  std::string name;
  std::string long_name;
  std::vector<std::string> dimensions;  ///< After t.
  size_t first = 0;
  size_t count = 1;
};

/// What a curve reports of a state.
struct Observables {
  struct Index {
    std::string name;
    std::string long_name;
    size_t count;
  };

  std::vector<Quantity> quantities;
  std::vector<Index> indices;  ///< Their dimensions.
  Measurement measurement;
};

struct DiffusionView {
  std::shared_ptr<const DriftDiffusion> equation;
  Lineariser linearise;   ///< With scalar momentum the state is the weights followed by the last step.
  bool is_rough = false;  ///< The drift is a staircase, from a quadrature over a formula with jumps.
  /// The relative error of the averages over samples at these (axis, point) states. Empty if there are none.
  std::function<double(View points)> quadrature_error;
};

struct PowerLawMoments {
  Vector moments;  ///< Powers 1 to 8; inf where they do not exist.
  double tail_exponent;
};

/// The equilibrium of a model in one dimension, on the whole line, under plain descent.
struct ClosedForms {
  std::function<double(double rate)> tail_exponent;  ///< Moments exist below it. 0 if there is no equilibrium.
  /// By the Kramers-Moyal series cut off at `order`, which is exact from 8 on.
  std::function<Vector(double rate, size_t order)> moments;
  std::function<PowerLawMoments(const DriftDiffusion& approximation)> diffusion_moments;
};

/// From the Jacobians of a flow at its fixed points.
struct FixedPointRates {
  double max_rate = 0;                        ///< Above it the optimum is unstable.
  double optimal_rate = 0;                    ///< For the fastest final decay of the objective.
  double decay_rate = 0;                      ///< Of the objective, at that rate.
  std::optional<double> plateau_rate;         ///< For the fastest escape from a plateau, if there is one.
  std::function<double(double rate)> growth;  ///< The objective's growth rate near the optimum.
};

/// Rows whose outputs are linear in the weights, under the squared loss or the cross-entropy. The learner owns them.
struct LinearOutputs {
  const Dataset* training;
  const Dataset* test;  ///< It may have no rows.
  bool is_logistic;
};

struct Views {
  size_t dimension = 0;
  std::vector<std::string> names;  ///< Of the state; empty for w1, w2, ...
  Clock clock = Clock::updates;
  Features heeds;                     ///< The features of a rule that mean something for it.
  std::vector<Demand> demands;        ///< What the model itself asks of a method.
  std::vector<std::string> controls;  ///< Of its flow.
  size_t units = 0;                   ///< That may each have a rate.
  bool keeps_runs = false;            ///< Whether each run's last weights and loss are worth storing.
  bool adapts_runs = false;  ///< Whether its runs are so dear that by default they end once the loss is known to 1%.

  std::shared_ptr<const LearningModel> learner;
  std::function<double(const Context&)> automatic_rate;  ///< A stable constant rate, or 0 if it finds none.
  Offer<StochasticProcess> runs;                         ///< The true update, written apart from all theory.
  Offer<Observables> observables;
  std::optional<LinearOutputs> outputs;
  std::shared_ptr<const LinearModel> quadratic;
  Offer<LocalQuadratic> local_quadratic;
  std::function<Curvature(View weights, Random&, const Observer&)> curvature;
  Offer<SampledUpdate> update;
  Offer<UpdateChain> chain;
  Offer<DiffusionView> diffusion;
  Offer<Flow> flow;
  Offer<FixedPointRates> fixed_points;
  std::shared_ptr<const TypedOde> equations;
  std::optional<ClosedForms> closed_forms;
  std::shared_ptr<const filter::Model> filter;
  double last_time = 0;                                       ///< By default; 0 if the question must give it.
  std::function<std::vector<Remark>(const Context&)> review;  ///< What is wrong with the rule, whatever the method.

  bool counts_updates() const { return clock == Clock::updates; }
  size_t rows() const { return learner ? learner->rows() : 0; }
  std::vector<std::string> state_names() const;
};

/// What a method may need of a model.
enum class Need {
  runs,
  observables,
  rows,
  outputs,
  quadratic,
  local_quadratic,
  curvature,
  update,
  chain,
  small_chain,  ///< One that fits on a grid, of a model whose curve is that of its state.
  diffusion,
  flow,
  continuous_time,
  fixed_points,
  equations,
  filter,
};

using Needs = Flags<Need>;

Needs needs_met(const Views& views);

/// Results leave out the mean weights above this many components.
constexpr size_t max_stored_components = 1000;

/// The runs of any learning model, under any rule.
Views learning_views(const std::shared_ptr<const LearningModel>& model);

/// Adds the curvature and the automatic rate, from the products of a model of one lane. See `measure_curvature`.
void offer_curvature(Views& views, double trace_products);

/// Adds the update as formulas, and the chain and the diffusion that follow from it.
void offer_update(Views& views, const std::function<SampledUpdate()>& update);

/// All that can be had from gradients alone. Its curve reports the weights, and the loss if there is one.
Views own_views(const std::shared_ptr<const LearningModel>& model);

}  // namespace sgdcast
