#include "committee/committee.hpp"
#include "problem/readers.hpp"

namespace sgdcast {
namespace {

constexpr double max_units = 100;

void read_overlaps(const Committee& model, const Section& start, Setup& setup) {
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

Reader read_committee(const Section& model, const std::filesystem::path& /*folder*/, Setup& setup) {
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
  setup.model = views_of(committee);
  return [committee](const Section& start, Setup& own) { read_overlaps(*committee, start, own); };
}

}  // namespace

ModelReader committee_reader() {
  return {
      "committee", {"students", "teachers", "T", "activation", "noise_variance", "teacher_weights"}, read_committee};
}

}  // namespace sgdcast
