#include <fmt/format.h>

#include "output/facts.hpp"
#include "questions/method.hpp"
#include "update/cumulants.hpp"

namespace sgdcast {
namespace {

constexpr size_t max_dimension = 20;

void solve_with(const Task& task, Hamiltonian& hamiltonian, bool may_jump = false) try {
  constexpr double slight_saving = 0.01;
  const Setup& setup = task.setup;
  const LeastAction least =
      least_action(hamiltonian, setup.start.at, setup.question.to, setup.settings.grid.tolerance, task.observer);
  const double saving = may_jump ? saving_by_a_jump(hamiltonian, least, task.observer) : 0;
  if (saving > slight_saving * least.action) {
    throw SolverError(
        fmt::format("runs get there by a single long jump, at an exponent of at most {:.3g}, sooner than along "
                    "any path of small steps; ask for the passage",
                    least.action - saving));
  }
  Group& group = task.group;
  group.set_scalar("action", "least action", least.action);
  task.set_error(least.error, "this is the finest path, so loosen grid.tolerance");
  group.set_index("point", "point on the path", least.path.rows);
  group.set_index("component", "component", least.path.columns);
  group.set({"path", "path of least action", {"point", "component"}, least.path.values});
  task.result.attributes.emplace("components", write_toml_value(Node::list(setup.model.state_names())));
  if (least.action == inf)
    task.warn("unreachable",
              fmt::format("By {}, the noise is too weak to climb to question.to on any path.", group.name));
} catch (const SingularNoise& error) {
  throw InputError("model", fmt::format("{}; action needs noise in every direction", error.what()));
}

std::string obstacle(const Setup& setup) {
  if (setup.model.dimension > max_dimension) return fmt::format("it takes up to {} dimensions", max_dimension);
  if (!setup.start.is_point()) return "a path begins at a point, so remove the start's spread";
  return setup.model.counts_updates() && setup.rule.rate->at(1) == 0 ? "at a learning_rate of zero nothing moves" : "";
}

void solve_exact(const Task& task) {
  const Update rule = task.setup.rule.at(1);
  solve_with(task, *update_hamiltonian(*task.view(task.setup.model.update, task.context()), rule.rate, rule.batch),
             true);
}

// Averages draw by draw are far cheaper in many dimensions than the grids' product rule.
void solve_diffusion(const Task& task) {
  const Views& model = task.setup.model;
  const DiffusionForm form = task.setup.settings.approximation.form;
  if (model.update && form != DiffusionForm::modified) {
    const auto update = task.view(model.update, task.context());
    const Update rule = task.setup.rule.at(1);
    const std::string reason = cumulant_obstacle(*update);
    if (reason.empty()) return solve_with(task, *quadratic_hamiltonian(*update, rule.rate, rule.batch, form));
    task.group.attributes["note"] =
        fmt::format("this is not the exponent of true SGD, which exact cannot give: {}.", reason);
  }
  const auto view = task.view(model.diffusion, task.context());
  if (view->is_rough)
    throw SolverError("the drift is a staircase, from a jump in the update, and has no slope to follow");
  solve_with(task, *diffusion_hamiltonian(*view->equation));
}

void read_path(const Section& root, Setup& setup) { read_tolerance(root, setup, 1e-6); }

void read_destination(const Section& question, Setup& setup) {
  if (setup.model.dimension <= max_dimension)
    setup.question.to = question.per_component("to", setup.model.dimension, {-1e100, 1e100});
}

std::string action_answer(const Result& /*result*/, const Group& best) {
  const Fact action = fact_at(best, "action", 0);
  if (action.value == inf) return fmt::format("No path gets there: the action is infinite ({}).", best.name);
  return fmt::format(
      "The least action is {} ({}).\nFrom a minimum to its lowest saddle, that is the exponent of the mean time to "
      "escape.",
      format_fact(action), best.name);
}

}  // namespace

const QuestionKind action_question{.name = "action", .keys = {"to"}, .read = read_destination, .answer = action_answer};

std::vector<Method> action_methods() {
  constexpr std::string_view why = "an action is that of plain descent with constant settings";
  const auto exact_obstacle = [](const Setup& setup) {
    const std::string reason = obstacle(setup);
    return reason.empty() ? cumulant_obstacle(*setup.model.update.make(setup.context())) : reason;
  };
  return {{&action_question,
           "exact",
           {Need::update},
           {Feature::batches},
           why,
           {read_path},
           solve_exact,
           Default::always,
           nullptr,
           exact_obstacle},
          {&action_question,
           "fokker_planck",
           {Need::diffusion},
           {Feature::batches},
           why,
           {read_path, read_fokker_planck},
           solve_diffusion,
           Default::always,
           nullptr,
           obstacle}};
}

}  // namespace sgdcast
