#include "output/facts.hpp"
#include "questions/answers.hpp"
#include "questions/method.hpp"

namespace sgdcast {

const QuestionKind curve_question{.name = "curve",
                                  .keys = {"until", "spacing", "times", "epochs", "window"},
                                  .read =
                                      [](const Section& question, Setup& setup) {
                                        read_times(question, setup);
                                        read_window(question, setup);
                                      },
                                  .answer = curve_answer};

const QuestionKind stability_question{.name = "stability",
                                      .keys = {"tail"},
                                      .read =
                                          [](const Section& question, Setup& setup) {
                                            setup.question.asks_tail = setup.model.quadratic && question.has("tail") &&
                                                                       question.flag("tail", false);
                                            setup.question.needs_rate = setup.question.asks_tail;
                                          },
                                      .answer = stability_answer};

const QuestionKind density_question{.name = "density",
                                    .keys = {"until", "spacing", "times", "epochs", "regions", "fields"},
                                    .read =
                                        [](const Section& question, Setup& setup) {
                                          const size_t d = setup.model.dimension;
                                          read_times(question, setup, d == 1 ? 100 : d == 2 ? 20 : 5);
                                          read_regions(question, setup);
                                          read_fields(question, setup, {"phase_density", "step"});
                                        },
                                    .answer = curve_answer};

const QuestionKind equilibrium_question{.name = "equilibrium",
                                        .keys = {"regions", "fields"},
                                        .read =
                                            [](const Section& question, Setup& setup) {
                                              read_regions(question, setup);
                                              read_fields(question, setup,
                                                          {"phase_density", "step", "current", "circulation"});
                                            },
                                        .answer = equilibrium_answer,
                                        .settles = true};

const QuestionKind passage_question{.name = "passage",
                                    .keys = {"until", "spacing", "times", "epochs", "target", "targets", "fields"},
                                    .read =
                                        [](const Section& question, Setup& setup) {
                                          read_times(question, setup);
                                          read_target(question, setup);
                                        },
                                    .answer = passage_answer};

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
