#include <fmt/format.h>

#include "core/names.hpp"
#include "logistic/logistic.hpp"
#include "problem/data.hpp"
#include "problem/data_table.hpp"
#include "problem/readers.hpp"

namespace sgdcast {

void encode_classes(const Section& model, Examples& examples, Setup& setup) {
  constexpr size_t max_classes = 1000;
  Matrix& targets = examples.rows.targets;
  if (targets.columns != 1) model.fail("target", "the classes are one column");
  Vector labels = targets.values;
  std::ranges::sort(labels);
  labels.erase(std::ranges::unique(labels).begin(), labels.end());
  const Names& texts = examples.preparation.classes;
  Names names;
  for (const double label : View(labels).first(std::min(labels.size(), max_classes)))
    names.push_back(texts.empty() ? fmt::format("{}", label) : texts[static_cast<size_t>(label)]);
  const std::string target = printable(examples.preparation.targets[0].column);
  if (labels.size() == 1) {
    model.fail("target", fmt::format("the target {} has one class only, \"{}\"; name the column of the classes", target,
                                     printable(names[0])));
  }
  const bool is_unique = labels.size() == targets.rows && targets.rows > 10;
  if (labels.size() > max_classes || is_unique) {
    model.fail("target", fmt::format("the target {} has {} different values, which are too many for classes ({}); {}",
                                     target, labels.size(),
                                     is_unique ? "no two rows share one" : fmt::format("the limit is {}", max_classes),
                                     texts.empty() ? "a number to predict needs regression" : "name another column"));
  }
  Matrix coded(targets.rows, labels.size() == 2 ? 1 : labels.size());
  for (size_t r = 0; r < coded.rows; ++r) {
    const size_t place = std::ranges::lower_bound(labels, targets(r, 0)) - labels.begin();
    coded(r, coded.columns == 1 ? 0 : place) = coded.columns == 1 ? place : 1;
  }
  targets = std::move(coded);
  setup.attributes["classes"] = write_toml_value(Node::list(names));
}

ModelReader logistic_reader() {
  Names keys = data_keys();
  keys.emplace_back("intercept");
  return {"logistic", keys, [](const Section& model, const std::filesystem::path& folder, Setup& setup) -> Reader {
            const bool intercept = model.flag("intercept", true);
            Examples examples = read_examples(model, folder, {true, intercept, max_features}, setup);
            encode_classes(model, examples, setup);
            auto [training, test] = divide(model, std::move(examples), Targets::classes, setup);
            const auto logistic = std::make_shared<const Logistic>(std::move(training), std::move(test), intercept);
            const std::string_view names = logistic->data().targets.columns == 1 ? "components" : "features";
            setup.attributes[std::string(names)] = write_toml_value(Node::list(logistic->data().feature_names));
            setup.model = views_of(logistic);
            return read_start;
          }};
}

}  // namespace sgdcast
