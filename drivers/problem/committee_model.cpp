#include <fmt/format.h>

#include "committee/committee.hpp"
#include "problem/readers.hpp"

namespace sgdcast {
namespace {

constexpr double max_units = 100;

void read_committee(const Section& model, const std::filesystem::path& /*folder*/, Setup& setup) {
  const auto committee = std::make_shared<Committee>();
  committee->students = static_cast<size_t>(model.number("students", Range::count(1, max_units)));
  const auto teachers = static_cast<size_t>(model.number("teachers", Range::count(1, max_units)));
  committee->teacher_overlaps = model.has("T") ? model.covariance("T", teachers) : identity(teachers);
  for (size_t n = 0; n < teachers; ++n) {
    const double length = committee->teacher_overlaps(n, n);
    if (length < 1e-8 || length > 1e8) model.fail("T", "each teacher's squared length must be from 1e-8 to 1e8");
  }
  committee->teacher_weights = model.has("teacher_weights")
                                   ? model.per_component("teacher_weights", teachers, {-1e6, 1e6})
                                   : Vector(teachers, 1);
  committee->activation = static_cast<Activation>(model.choice("activation", {"erf", "linear", "relu"}, 0));
  committee->noise_variance = model.number("noise_variance", {0, 1e12}, 0);
  setup.model = committee;
  setup.counts_updates = false;
}

void read_overlaps(const Section& start, Setup& setup) {
  const auto& model = *setup.model_as<Committee>();
  const size_t students = model.students;
  setup.has_start = start.has("R") || start.has("Q");
  const Vector weights = start.has("student_weights") ? start.per_component("student_weights", students, {-1e6, 1e6})
                                                      : Vector(students, 1);
  if (setup.has_start) {
    setup.start.at =
        model.pack(start.matrix("R", students, model.teachers()), start.covariance("Q", students), weights);
  } else {
    setup.start.at = model.random_start(static_cast<std::uint64_t>(start.number("seed", Range::count(0, 9e15), 0)));
    std::ranges::copy(weights, &setup.start.at[model.weight_index(0)]);
  }
  Matrix all(model.fields(), model.fields());
  Vector signs(model.fields());
  model.unpack(setup.start.at, all, signs);
  if (max_abs(all.values) > 1e8) start.fail("Q", "overlaps may be as large as 1e8");
  if (is_positive_semidefinite(all)) return;
  start.fail(
      "Q",
      setup.has_start
          ? "no weight vectors have these overlaps: Q - R T^-1 R' must be positive semidefinite, so raise Q or lower R"
          : "the random start does not fit teachers that are linearly dependent; give R and Q");
}

void read_committee_rule(const Section& section, Setup& setup) {
  const auto& model = *setup.model_as<Committee>();
  Rule& rule = setup.rule;
  const Range sane{0, 1e12};
  setup.has_rate = section.has("learning_rate") || setup.question.kind == "curve";
  rule.automatic_rate = section.is("learning_rate", "auto");
  if (rule.automatic_rate) {
    section.take("learning_rate");
    rule.rate = constant_schedule(model.typical_rate(setup.start.at) / 2);
  } else if (section.has("learning_rate", Node::Kind::list)) {
    const Node& list = section.take("learning_rate");
    if (list.items.size() != model.students)
      section.fail("learning_rate", fmt::format("a list needs one rate for each of the {} students", model.students));
    for (const Node& item : list.items) {  // Each is read as if it stood alone.
      Node alone;
      Node unused;
      alone.put("rule.learning_rate", item);
      rule.unit_rates.push_back(read_schedule(Section(alone, unused, "rule"), "learning_rate", setup, sane));
    }
  } else if (setup.has_rate) {
    rule.rate = read_schedule(section, "learning_rate", setup, sane);
  }
  if (section.has("weight_decay")) rule.weight_decay = read_schedule(section, "weight_decay", setup, sane);
  if (section.has("output_rate")) rule.output_rate = section.number("output_rate", sane);
  if (setup.question.kind != "stability" && model.is_symmetric_start(setup.start.at, rule.unit_rates.empty())) {
    setup.warnings.push_back(
        {"unreachable",
         "The start is exactly symmetric, so the order parameters cannot leave the plateau but through rounding; "
         "give the entries of start.R small differences, or remove R and Q for a random start."});
  }
}

}  // namespace

ModelReader committee_reader() {
  return {"committee",
          {"students", "teachers", "T", "activation", "noise_variance", "teacher_weights"},
          read_committee,
          read_overlaps,
          read_committee_rule};
}

}  // namespace sgdcast
