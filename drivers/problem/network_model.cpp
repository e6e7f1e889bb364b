#include <fmt/format.h>

#include <map>
#include <numeric>

#include "core/names.hpp"
#include "custom/formula_model.hpp"
#include "network/network.hpp"
#include "problem/data.hpp"
#include "problem/readers.hpp"

namespace sgdcast {
namespace {

constexpr double max_weights = 1e7;
constexpr size_t max_layers = 100;
constexpr size_t max_slice_weights = 20'000;

Architecture read_architecture(const Section& model) {
  Architecture architecture;
  for (const double units : model.numbers("layers", Range::count(1, 1e6)))
    architecture.layers.push_back(static_cast<size_t>(units));
  const size_t depth = architecture.layers.size();
  if (depth < 2 || depth > max_layers)
    model.fail("layers",
               fmt::format("it lists 2 to {} layers, from the inputs to the outputs, as in [4, 10, 1]", max_layers));
  if (architecture.weights() > max_weights)
    model.fail("layers",
               fmt::format("that is {} weights, and the limit is {:.0f}", architecture.weights(), max_weights));
  if (depth > 2 || model.has("hidden"))
    architecture.hidden = static_cast<Hidden>(model.choice("hidden", {"sigmoid", "tanh", "erf", "relu"}, 1));
  const bool wants_entropy = model.is("loss", "cross_entropy");
  architecture.output = static_cast<Output>(model.choice("output", {"linear", "sigmoid", "softmax"},
                                                         !wants_entropy                ? 0
                                                         : architecture.outputs() == 1 ? 1
                                                                                       : 2));
  architecture.loss = static_cast<Loss>(
      model.choice("loss", {"squared", "cross_entropy"}, architecture.output == Output::softmax ? 1 : 0));
  if (architecture.loss == Loss::cross_entropy && architecture.output == Output::linear)
    model.fail("loss", "cross_entropy needs sigmoid or softmax outputs");
  if (architecture.output == Output::softmax && architecture.outputs() == 1)
    model.fail("output", "a softmax of one output is always 1; use sigmoid");
  return architecture;
}

Matrix part(const Matrix& all, size_t first_column, size_t columns) {
  Matrix block(all.rows, columns);
  for (size_t i = 0; i < all.rows; ++i)
    std::ranges::copy(all.row(i).subspan(first_column, columns), block.row(i).begin());
  return block;
}

Examples read_rows(const Section& model, const Architecture& architecture) {
  const Matrix rows = model.matrix("rows");
  const size_t inputs = architecture.inputs();
  if (rows.columns != inputs + architecture.outputs() && rows.columns != inputs + 1) {
    model.fail("rows",
               fmt::format("each has {} values, but the layers take {} inputs and then {} targets or one class label",
                           rows.columns, inputs, architecture.outputs()));
  }
  Examples data{{part(rows, 0, inputs), part(rows, inputs, rows.columns - inputs)}};
  data.numbers.resize(rows.rows);
  std::iota(data.numbers.begin(), data.numbers.end(), 0);
  data.preparation.inputs.resize(inputs);
  data.preparation.targets.resize(rows.columns - inputs);
  return data;
}

// A stray spelling is a likelier cause than the layers, so the rarest label is named with its place.
[[noreturn]] void refuse_labels(const Section& model, const Examples& data, size_t outputs) {
  const Vector& labels = data.rows.targets.values;
  std::map<double, size_t> counts;
  for (const double y : labels) ++counts[y];
  const auto name = [&](double y) {
    return data.preparation.classes.empty() ? fmt::format("{}", y)
                                            : '"' + printable(data.preparation.classes[static_cast<size_t>(y)]) + '"';
  };
  const std::string& column = data.preparation.targets[0].column;
  const std::string target = "the target" + (column.empty() ? "" : " " + printable(column));
  if (counts.size() == 1)
    model.fail("target", fmt::format("{} is {} in every row; name the column of the classes", target, name(labels[0])));
  std::string advice = fmt::format("give it {} outputs", counts.size());
  if (data.preparation.classes.empty()) advice += ", or one to predict a number";
  if (counts.size() > outputs && !data.rows.lines.empty() &&
      (!data.preparation.classes.empty() || counts.size() <= 2 * outputs)) {
    const auto [rarest, count] = *std::ranges::min_element(counts, {}, [](const auto& entry) { return entry.second; });
    const size_t row = std::ranges::find(labels, rarest) - labels.begin();
    advice =
        fmt::format("correct any that are stray, such as perhaps {} on line {}{} ({} in all), or {}", name(rarest),
                    data.rows.lines[row], row + data.test_rows >= labels.size() ? " of test_data" : "", count, advice);
  }
  model.fail("layers", fmt::format("the last layer has {} output{}, but {} has {} different labels, from {} to {}; {}",
                                   outputs, outputs > 1 ? "s" : "", target, counts.size(), name(counts.begin()->first),
                                   name(counts.rbegin()->first), advice));
}

// Whole numbers from 0 that fit the outputs are the outputs' numbers, even if some never occur. Other labels take the
// outputs in their sorted order.
Matrix one_hot(const Section& model, const Examples& data, size_t outputs, Setup& setup) {
  const Matrix& labels = data.rows.targets;
  Names names = data.preparation.classes;
  Vector classes = labels.values;
  std::ranges::sort(classes);
  classes.erase(std::ranges::unique(classes).begin(), classes.end());
  const bool are_indices = names.empty() && classes[0] == 0 && classes.back() < outputs &&
                           std::ranges::all_of(classes, [](double y) { return y == std::floor(y); });
  if ((!are_indices && classes.size() != outputs) || (classes.size() == 1 && labels.rows > 1))
    refuse_labels(model, data, outputs);
  Matrix targets(labels.rows, outputs);
  for (size_t i = 0; i < labels.rows; ++i) {
    targets(i, are_indices ? static_cast<size_t>(labels.values[i])
                           : std::ranges::lower_bound(classes, labels.values[i]) - classes.begin()) = 1;
  }
  for (size_t k = 0, count = names.empty() ? outputs : 0; k < count; ++k)
    names.push_back(fmt::format("{}", are_indices ? k : classes[k]));
  setup.attributes["classes"] = write_toml_value(Node::list(names));
  return targets;
}

// Returns whether the targets are classes.
bool fit_targets(const Section& model, const Architecture& architecture, Examples& data, Setup& setup) {
  Matrix& targets = data.rows.targets;
  const size_t outputs = architecture.outputs();
  if (targets.columns == 1 && outputs > 1) {
    targets = one_hot(model, data, outputs, setup);
    return true;
  }
  if (targets.columns != outputs)
    model.fail("layers",
               fmt::format("the last layer has {} outputs, but the data has {} targets", outputs, targets.columns));
  if (!data.preparation.classes.empty() && data.preparation.classes.size() != 2) refuse_labels(model, data, outputs);
  if (architecture.output == Output::linear) return !data.preparation.classes.empty();
  const auto [lowest, highest] = std::ranges::minmax(targets.values);
  if (lowest < 0 || highest > 1) {
    model.fail(
        "output",
        fmt::format(
            "these outputs lie between 0 and 1, but the targets run from {} to {}; recode them, or use linear outputs",
            lowest, highest));
  }
  const bool binary = std::ranges::all_of(targets.values, [](double y) { return y == 0 || y == 1; });
  return architecture.output == Output::softmax ||
         (outputs == 1 && (binary || architecture.loss == Loss::cross_entropy)) ||
         (binary && sum(targets.values) == targets.rows);
}

Views read_slice(const Section& slice, const Architecture& architecture, const Samples& samples) {
  slice.allow({"origin", "directions"});
  const size_t weights = architecture.weights();
  if (weights > max_slice_weights)
    slice.fail("", fmt::format("a slice serves networks of up to {} weights", max_slice_weights));
  const Vector origin = slice.per_component("origin", weights);
  const Matrix directions = slice.matrix("directions", 0, weights);
  if (directions.rows > max_formula_dimension)
    slice.fail("directions", fmt::format("there may be {} of them", max_formula_dimension));
  return views_of(slice_update(architecture, samples, origin, directions));
}

Reader read_network(const Section& model, const std::filesystem::path& folder, Setup& setup) {
  const Architecture architecture = read_architecture(model);
  const std::string source = model.one_of({"data", "rows"});
  if (source.empty()) model.fail("", "a network needs data = \"file.csv\" or rows = [[inputs..., targets...], ...]");
  model.one_of({"test_fraction", "test_data", "slice"});
  Examples data =
      source == "rows" ? read_rows(model, architecture) : read_examples(model, folder, {.takes_classes = true}, setup);
  const Matrix& inputs = data.rows.inputs;
  if (inputs.columns != architecture.inputs()) {
    model.fail("layers", fmt::format("the first layer has {} inputs, but the data has {} features, once text is "
                                     "encoded and unusable columns are left out; begin the list with {}",
                                     architecture.inputs(), inputs.columns, inputs.columns));
  }
  const bool classifies = fit_targets(model, architecture, data, setup);
  const Targets targets = classifies                              ? Targets::classes
                          : architecture.output == Output::linear ? Targets::numbers
                                                                  : Targets::fractions;
  if (!data.rows.feature_names.empty())
    setup.attributes["features"] = write_toml_value(Node::list(data.rows.feature_names));
  auto [training, test] = divide(model, std::move(data), targets, setup);
  const auto samples = [](Dataset& rows) { return Samples{std::move(rows.inputs), std::move(rows.targets)}; };
  if (model.has("slice")) {
    setup.model = read_slice(model.table("slice"), architecture, samples(training));
    return read_start;
  }
  const auto network = std::make_shared<Network>(architecture, samples(training), samples(test), classifies);
  setup.start = network->default_start();
  setup.model = views_of(network);
  return read_start;
}

}  // namespace

ModelReader network_reader() {
  Names keys = data_keys();
  keys.insert(keys.begin(), {"layers", "hidden", "output", "loss", "rows", "slice"});
  return {"network", keys, read_network};
}

}  // namespace sgdcast
