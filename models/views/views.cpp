#include "views/views.hpp"

#include <fmt/format.h>

#include "descent/descent.hpp"
#include "grid/grid.hpp"
#include "update/jump_moments.hpp"

namespace sgdcast {
namespace {

std::string descent_obstacle(const LearningModel& model, const Rule& rule) {
  constexpr double max_tile_values = 1e7;
  if (model.dimension() * model.lanes() > max_tile_values) {
    return fmt::format("it holds {} runs at once, and so takes up to {:.0f} dimensions", model.lanes(),
                       max_tile_values / model.lanes());
  }
  if (rule.conjugate_gradient && !model.has_loss())
    return "conjugate gradient (rule.kind) needs the mean loss, as least_squares and a whole network give it";
  return rule.cap && rule.whole_batch && model.rows() == 0
             ? "rule.momentum_cap acts on single samples, and batch descent on a law has none"
             : "";
}

Observables weights_and_loss(const std::shared_ptr<const LearningModel>& model) {
  const size_t stored = model->dimension() <= max_stored_components ? model->dimension() : 0;
  const size_t first = model->has_loss() ? 1 : 0;
  Observables observables;
  if (model->has_loss()) observables.quantities.push_back({"loss", "training loss"});
  if (stored > 0) {
    observables.quantities.push_back({"mean", "mean weights", {"component"}, first, stored});
    observables.indices = {{"component", "component", stored}};
  }
  observables.measurement = {first + stored, [=](const Snapshot& snapshot, Span values) {
                               const size_t lanes = snapshot.lanes;
                               std::ranges::copy(snapshot.state.first(stored * lanes), values.begin() + first * lanes);
                               for (size_t k = 0; k < first * lanes; ++k) values[k] = model->loss(snapshot.lane(k));
                             }};
  return observables;
}

}  // namespace

std::vector<std::string> Views::state_names() const {
  std::vector<std::string> all = names;
  while (all.size() < dimension) all.push_back(fmt::format("w{}", all.size() + 1));
  return all;
}

Needs needs_met(const Views& views) {
  const auto given = [](const auto& offer, Need need) { return offer ? Needs{need} : Needs{}; };
  return given(views.filter, Need::filter) | given(views.runs, Need::runs) |
         given(views.observables, Need::observables) | given(views.rows() > 0, Need::rows) |
         given(views.quadratic, Need::quadratic) | given(views.local_quadratic, Need::local_quadratic) |
         given(views.curvature, Need::curvature) | given(views.update, Need::update) | given(views.chain, Need::chain) |
         given(views.diffusion, Need::diffusion) | given(views.flow, Need::flow) |
         given(views.equations, Need::equations) | given(!views.counts_updates(), Need::continuous_time) |
         given(views.outputs, Need::outputs) | given(views.fixed_points, Need::fixed_points) |
         given(views.chain && !views.local_quadratic && views.dimension <= max_grid_dimension, Need::small_chain);
}

Views learning_views(const std::shared_ptr<const LearningModel>& model) {
  Views views{.dimension = model->dimension(), .learner = model};
  views.heeds = (chain_features | Features{Feature::conjugate_gradient}) - Features{Feature::full_hessian};
  if (model->rows() == 0) views.heeds = views.heeds - Features{Feature::shuffled_rows};
  views.runs = {[model](const Context& c) { return descent_process(model, c.rule, c.start); },
                [model](const Context& c) { return descent_cost(*model, c.rule, c.end); },
                [model](const Context& c) { return descent_obstacle(*model, c.rule); }};
  return views;
}

void offer_curvature(Views& views, double trace_products) {
  views.curvature = [model = views.learner, trace_products](View weights, Random& random, const Observer& observer) {
    return measure_curvature(*model, weights, trace_products, random, observer);
  };
  views.automatic_rate = [model = views.learner, trace_products](const Context& c) {
    return tried_rate(model, c.rule, c.start, c.end, [&](View weights, Random& random, Care care) {
      return measure_curvature(*model, weights, trace_products, random, {}, care);
    });
  };
}

void offer_update(Views& views, const std::function<SampledUpdate()>& update) {
  views.update = {[update](const Context&) { return std::make_shared<SampledUpdate>(update()); }};
  views.chain = {[update](const Context& c) { return update_chain(update(), c.rule); }};
  views.diffusion = {[update](const Context& c) {
    const auto equation = std::make_shared<UpdateDiffusion>(update(), c.rule, c.approximation.form);
    return std::make_shared<DiffusionView>(
        DiffusionView{equation, [equation](double time, View state) { return equation->linearise(time, state); },
                      equation->is_rough(), [equation](View points) { return equation->quadrature_error(points); }});
  }};
}

Views own_views(const std::shared_ptr<const LearningModel>& model) {
  if (model->dimension() == 0 || model->lanes() == 0 || model->lanes() > Random::lanes)
    throw InputError("model", fmt::format("it needs at least one weight, and from 1 to {} lanes", Random::lanes));
  Views views = learning_views(model);
  if (model->lanes() == 1) offer_curvature(views, model->dimension());
  views.keeps_runs = model->has_loss() && model->lanes() == 1;
  views.observables = {[model](const Context&) { return std::make_shared<Observables>(weights_and_loss(model)); }};
  return views;
}

}  // namespace sgdcast
