#include <fmt/format.h>

#include <utility>

#include "problem/data.hpp"

namespace sgdcast {
namespace {

Split read_split(const Section& model, Targets targets) {
  Split split;
  if (model.one_of({"test_fraction", "test_data"}) != "test_fraction") return split;
  split.fraction = model.number("test_fraction", {0, 1});
  split.is_random = model.choice("split", {"random", "last"}, 0) == 0;
  if (!split.is_random) return split;
  split.is_stratified = targets == Targets::classes;
  split.seed = static_cast<std::uint32_t>(model.number("split_seed", Range::count(0, UINT32_MAX), 0));
  return split;
}

std::vector<size_t> classes_of(const Matrix& targets) {
  std::vector<size_t> classes;
  for (size_t i = 0; i < targets.rows; ++i) {
    const View row = targets.row(i);
    classes.push_back(row.size() == 1 ? row[0] > 0.5 : std::ranges::max_element(row) - row.begin());
  }
  return classes;
}

// Moves the marked rows to a matrix of their own.
Matrix take_rows(Matrix& all, const std::vector<bool>& marked) {
  Matrix taken(std::ranges::count(marked, true), all.columns);
  size_t kept = 0;
  for (size_t i = 0; i < all.rows; ++i) {
    const Span place = marked[i] ? taken.row(i - kept) : all.row(kept++);
    if (place.data() != all.row(i).data()) std::ranges::copy(all.row(i), place.begin());
  }
  all.rows = kept;
  all.values.resize(kept * all.columns);
  return taken;
}

}  // namespace

TrainingData divide(const Section& model, Examples examples, Targets targets, Setup& setup) {
  Preparation& done = examples.preparation;
  done.split = read_split(model, targets);
  const size_t rows = examples.numbers.size();
  const size_t count = done.split.count(rows);
  if (done.split.fraction > 0 && count == 0)
    model.fail("test_fraction", fmt::format("that is none of the {} rows", rows));
  std::vector<bool> is_test = held_out(done.split, examples.numbers, classes_of(examples.rows.targets));
  for (size_t i = 0; i < rows; ++i)
    (is_test[i] ? done.held_out_rows : done.training_rows).push_back(examples.numbers[i]);
  if (done.held_out_rows.size() < count)
    model.fail("test_fraction", count < rows ? "it leaves a class no row to train on" : "no row is left to train on");
  is_test.resize(rows + examples.test_rows, true);

  TrainingData data{std::move(examples.rows)};
  auto& [training, test] = data;
  test = {take_rows(training.inputs, is_test), take_rows(training.targets, is_test), training.feature_names};
  const std::vector<size_t> lines = std::exchange(training.lines, {});
  for (size_t i = 0; i < lines.size(); ++i) (is_test[i] ? test : training).lines.push_back(lines[i]);

  if (model.flag("standardize", false)) standardise(done.inputs, training.inputs, test.inputs);
  if (model.has("standardize_target") && model.flag("standardize_target", false)) {
    if (targets != Targets::numbers) model.fail("standardize_target", "it is for numbers that linear outputs predict");
    standardise(done.targets, training.targets, test.targets);
  }
  if (test.inputs.rows > 0) {
    setup.attributes["training_rows"] = std::to_string(training.inputs.rows);
    setup.attributes["test_rows"] = std::to_string(test.inputs.rows);
  }
  setup.preparation = std::make_shared<Preparation>(std::move(done));
  return data;
}

}  // namespace sgdcast
