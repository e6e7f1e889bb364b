#include "output/facts.hpp"
#include "questions/answers.hpp"
#include "questions/method.hpp"

namespace sgdcast {
namespace {

constexpr double slight_chance = 0.05;
constexpr double two_decibels = 0.6;  // Theories of filters are no better.
using Headlines = decltype(QuestionKind::headlines);
constexpr Headlines curve_headlines{{{"excess_loss"},
                                     {"generalization_error"},
                                     {"loss"},
                                     {"test_accuracy", 0.02},
                                     {"excess_mse", two_decibels},
                                     {"mean"},
                                     {"covariance"}}};
constexpr Headlines density_headlines{{{"mean"}, {"covariance"}, {"region_mass", 0.1, slight_chance}}};

}  // namespace

const QuestionKind curve_question{.name = "curve",
                                  .keys = {"until", "spacing", "times", "epochs", "window"},
                                  .read =
                                      [](const Section& question, Setup& setup) {
                                        read_times(question, setup);
                                        read_window(question, setup);
                                      },
                                  .answer = curve_answer,
                                  .headlines = curve_headlines};

const QuestionKind stability_question{
    .name = "stability",
    .keys = {"tail"},
    .read =
        [](const Section& question, Setup& setup) {
          setup.question.asks_tail = setup.model.quadratic && question.has("tail") && question.flag("tail", false);
          setup.question.needs_rate = setup.question.asks_tail;
        },
    .answer = stability_answer,
    .headlines = {{{"max_rate"}, {"excess_mse", two_decibels}, {"misalignment", two_decibels}}}};

const QuestionKind density_question{.name = "density",
                                    .keys = {"until", "spacing", "times", "epochs", "regions", "fields"},
                                    .read =
                                        [](const Section& question, Setup& setup) {
                                          const size_t d = setup.model.dimension;
                                          read_times(question, setup, d == 1 ? 100 : d == 2 ? 20 : 5);
                                          read_regions(question, setup);
                                          read_fields(question, setup, {"phase_density", "step"});
                                        },
                                    .answer = curve_answer,
                                    .headlines = density_headlines};

const QuestionKind equilibrium_question{.name = "equilibrium",
                                        .keys = {"regions", "fields"},
                                        .read =
                                            [](const Section& question, Setup& setup) {
                                              read_regions(question, setup);
                                              read_fields(question, setup,
                                                          {"phase_density", "step", "current", "circulation"});
                                            },
                                        .answer = equilibrium_answer,
                                        .headlines = density_headlines,
                                        .settles = true};

const QuestionKind passage_question{
    .name = "passage",
    .keys = {"until", "spacing", "times", "epochs", "target", "targets", "fields"},
    .read =
        [](const Section& question, Setup& setup) {
          read_times(question, setup);
          read_target(question, setup);
        },
    .answer = passage_answer,
    .headlines = {{{"mean_time"}, {"hit_probability", 0.1, slight_chance}, {"splitting", 0.1, slight_chance}}}};

const QuestionKind schedule_question{.name = "schedule",
                                     .keys = {"until", "spacing", "times", "epochs", "max_rate", "controls", "fidelity",
                                              "samples", "objective", "running_cost", "budgets"},
                                     .read =
                                         [](const Section& question, Setup& setup) {
                                           setup.question.needs_rate = false;
                                           read_times(question, setup);
                                           read_controls(question, setup);
                                         },
                                     .answer = schedule_answer,
                                     .headlines = curve_headlines,
                                     .leader = "optimal",
                                     .ranks = true};

std::span<const QuestionKind* const> question_table() {
  static constexpr std::array table{&curve_question,   &stability_question, &density_question,  &equilibrium_question,
                                    &passage_question, &spectrum_question,  &schedule_question, &action_question};
  return table;
}

const QuestionKind* question_of(const Result& result) {
  const auto found = std::ranges::find(question_table(), attribute(result, "question"), &QuestionKind::name);
  return found == question_table().end() ? nullptr : *found;
}

}  // namespace sgdcast
