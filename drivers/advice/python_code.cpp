#include <fmt/format.h>
#include <fmt/ranges.h>

#include "advice/python_parts.hpp"
#include "advice/study.hpp"
#include "core/names.hpp"
#include "table/cell.hpp"

namespace sgdcast::advice {
namespace {

using namespace fmt::literals;

// Bytes that are not UTF-8 can only be part of a path, and are written as Python's file system encoding takes them.
std::string literal(std::string_view text) {
  const bool is_utf8 = as_utf8(text) == text;
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    quoted += c == '"' || c == '\\'       ? std::string{'\\', c}
              : byte < ' ' || byte == 127 ? fmt::format("\\x{:02x}", byte)
              : byte > 127 && !is_utf8    ? fmt::format("\\udc{:02x}", byte)
                                          : std::string(1, c);
  }
  return quoted + '"';
}

template <class Texts>
std::string literals(const Texts& texts) {
  Names items;
  std::ranges::transform(texts, std::back_inserter(items), literal);
  return fmt::format("[{}]", fmt::join(items, ", "));
}

// Under distinct names, by their places in the file.
std::map<size_t, UsedColumn> columns_of(const Preparation& preparation) {
  std::map<size_t, UsedColumn> columns;
  std::set<std::string> taken;
  for (UsedColumn column : preparation.columns) {
    while (!taken.insert(column.name).second) column.name += ".1";
    columns[column.place] = column;
  }
  return columns;
}

std::string level_of(const UsedColumn& column, const std::string& label) {
  return column.decimal == 0 ? literal(label) : fmt::format("{}", any_number(label).value_or(0));
}

std::string opening(const Study& study) {
  const Dialect& dialect = study.preparation().dialect;
  std::set<std::string> modules{"warnings"};
  if (!study.request.table) modules.insert({"csv", "pathlib", "re"});
  if (!dialect.packing.empty()) modules.insert(dialect.packing == "zip" ? "zipfile" : "gzip");
  const std::array<std::string, 4> frameworks{
      "import torch\n",
      fmt::format("from sklearn.linear_model import {}\n", study.loop.has_classes() ? "SGDClassifier" : "SGDRegressor"),
      "import keras\n", ""};
  return fmt::format(
      "\"\"\"Trains a linear model as sgdcast advised. Run this file, or import it and call load, fit and "
      "predict.\"\"\"\n\nimport {}\n\nimport numpy as np\nimport pandas as pd\n{}\n",
      fmt::join(modules, "\nimport "), frameworks[static_cast<size_t>(study.framework)]);
}

std::string loop_constants(const Study& study, const Group& advice) {
  const AdviceRequest& request = study.request;
  std::string text = fmt::format("LEARNING_RATE = {}\nEPOCHS = {:.0f}\nBATCH_SIZE = {:.0f}\n",
                                 last(advice, "learning_rate"), request.epochs, request.batch_size);
  if (!study.loop.is_averaged) {
    text += fmt::format("STEPS = {}  # The epochs stop after so many updates.\nOUTPUTS = {}\n",
                        request.steps > 0 ? fmt::format("{:.0f}", request.steps) : "None",
                        study.data.training.targets.columns);
    if (!study.loop.is_adaptive()) text += fmt::format("MOMENTUM = {:#}\n", request.momentum);
  }
  return text + fmt::format("WEIGHT_DECAY = {:#}\nTEST_FRACTION = {}\nEXPECTED_LOSS = {:.6g}\n", request.weight_decay,
                            request.test_fraction, last(advice, "expected_loss"));
}

std::string model_constants(const Study& study, const std::map<size_t, UsedColumn>& columns) {
  const Encoding& target = study.target();
  Names classes;
  if (study.loop.has_classes()) {
    const Node named = parse_toml("classes = " + study.setup.attributes.at("classes"), "classes");
    for (const Node& label : named.items[0].items) classes.push_back(level_of(columns.at(target.place), label.text));
  }
  std::string text = fmt::format(
      "\nTARGET = {}\nCLASSES = [{}]\nTARGET_MEAN, TARGET_DEVIATION = {}, {}\n"
      "# For each feature: its column, the level that it marks by 1, and the training rows' mean and deviation.\n"
      "FEATURES = [\n",
      literal(columns.at(target.place).name), fmt::join(classes, ", "), target.mean, target.deviation);
  for (const Encoding& input : study.preparation().inputs) {
    const UsedColumn& column = columns.at(input.place);
    text += fmt::format("    ({}, {}, {}, {}),\n", literal(column.name),
                        input.level ? level_of(column, *input.level) : "None", input.mean, input.deviation);
  }
  return text + "]\n";
}

std::string table_constants(const Study& study, const std::map<size_t, UsedColumn>& columns) {
  const Preparation& preparation = study.preparation();
  const Dialect& dialect = preparation.dialect;
  std::string text = fmt::format(
      "\nDATA = {}\nROWS = {}\n# For each column: its place, and its decimal mark if it holds numbers.\nCOLUMNS = {{\n",
      study.request.table ? "None" : literal(study.setup.files[0].string()),
      study.data.training.inputs.rows + study.data.test.inputs.rows);
  for (const auto& [place, column] : columns) {
    text += fmt::format("    {}: ({}, {}),\n", literal(column.name), place,
                        column.decimal == 0 ? "None" : literal({&column.decimal, 1}));
  }
  std::vector<size_t> skipped = preparation.skipped_lines;
  std::erase_if(skipped, [&](size_t line) { return line < dialect.first_line; });
  text += fmt::format(
      "}}\nFIRST_LINE, SKIPPED_LINES = {}, [{}]\nNO_TEXT, MISSING_CODES = {}, [{}]\n"
      "BLANKS = \" \\t\\n\\u00a0\\u202f\\u200b\\ufeff\"\n",
      dialect.first_line, fmt::join(skipped, ", "), literals(dialect.no_text), fmt::join(dialect.missing_codes, ", "));
  if (study.request.table) return text;
  std::set<std::string> no_number = dialect.no_number;
  no_number.insert(dialect.no_text.begin(), dialect.no_text.end());
  const char* bytes = dialect.packing.empty()     ? "return pathlib.Path(path).read_bytes()"
                      : dialect.packing == "gzip" ? "return gzip.decompress(pathlib.Path(path).read_bytes())"
                                                  : "with zipfile.ZipFile(pathlib.Path(path)) as archive:\n"
                                                    "        return archive.read(max(archive.infolist(), key=lambda "
                                                    "entry: entry.file_size))";
  return text +
         fmt::format("NO_NUMBER = {}\nENCODING, SEPARATOR, QUOTE = {}, {}, {}\n\n\ndef read_bytes(path):\n    {}\n",
                     literals(no_number), literal(dialect.encoding == "us-ascii" ? "utf-8" : dialect.encoding),
                     literal({&dialect.separator, 1}), literal({&dialect.quote, 1}), bytes);
}

std::string fit_function(const Study& study) {
  const tuning::Loop& loop = study.loop;
  const auto by_loss = [&](const char* numbers, const char* two_classes, const char* classes) {
    return loop.loss == tuning::Loss::softmax ? classes : loop.has_classes() ? two_classes : numbers;
  };
  const bool is_decoupled = loop.step == tuning::Step::adamw;
  const char* optimizer = !loop.is_adaptive() ? "SGD" : is_decoupled ? "AdamW" : "Adam";
  if (study.framework == Framework::sklearn) {
    return fmt::format(python::fit_sklearn, "estimator"_a = loop.has_classes() ? "SGDClassifier" : "SGDRegressor",
                       "loss"_a = loop.has_classes() ? "log_loss" : "squared_error");
  }
  if (study.framework == Framework::pytorch) {
    const char* column = "torch.tensor(targets(train), dtype=torch.float32)[:, None]";
    return fmt::format(python::fit_pytorch, "targets"_a = by_loss(column, column, "torch.tensor(targets(train))"),
                       "loss"_a = by_loss("MSELoss", "BCEWithLogitsLoss", "CrossEntropyLoss"),
                       "optimizer"_a = optimizer, "momentum"_a = loop.is_adaptive() ? "" : "momentum=MOMENTUM, ");
  }
  if (study.framework == Framework::keras) {
    const char* column = "targets(train).astype(\"float32\")[:, None]";
    return fmt::format(python::fit_keras, "targets"_a = by_loss(column, column, "targets(train)"),
                       "penalty"_a = is_decoupled ? "None" : "keras.regularizers.L2(WEIGHT_DECAY / 2)",
                       "optimizer"_a = optimizer,
                       "options"_a = !loop.is_adaptive() ? "momentum=MOMENTUM"
                                     : is_decoupled      ? "weight_decay=WEIGHT_DECAY, epsilon=1e-8"
                                                         : "epsilon=1e-8",
                       "loss"_a = by_loss("MeanSquaredError()", "BinaryCrossentropy(from_logits=True)",
                                          "SparseCategoricalCrossentropy(from_logits=True)"));
  }
  const char* column = "targets(train)[:, None]";
  return fmt::format(
      python::fit_numpy, "targets"_a = by_loss(column, column, "np.eye(OUTPUTS)[targets(train)]"),
      "state"_a = loop.is_adaptive() ? "mean = square" : "buffer",
      "errors"_a = by_loss("2 * (x[rows] @ weights - y[rows])", "chances(x[rows] @ weights)[:, 1:] - y[rows]",
                           "chances(x[rows] @ weights) - y[rows]"),
      "penalty"_a = is_decoupled ? "\n        weights *= 1 - rate * WEIGHT_DECAY" : " + WEIGHT_DECAY * weights",
      "step"_a = loop.is_adaptive() ? python::numpy_adam : python::numpy_sgd);
}

std::string closing(const Study& study) {
  const bool is_sklearn = study.framework == Framework::sklearn;
  if (!study.loop.has_classes()) {
    return fmt::format(python::finish_numbers, "prediction"_a = is_sklearn ? "model.predict(encode(frame))"
                                                                           : "outputs(model, encode(frame))[:, 0]");
  }
  return std::string(is_sklearn ? "" : python::chances) +
         fmt::format(python::finish_classes, "prediction"_a = is_sklearn ? "model.predict_proba(encode(frame))"
                                                                         : "chances(outputs(model, encode(frame)))");
}

}  // namespace

std::string python_code(const Study& study, const Group& advice) {
  const std::map<size_t, UsedColumn> columns = columns_of(study.preparation());
  return fmt::format("{}{}{}{}{}{}{}{}{}", opening(study), loop_constants(study, advice),
                     model_constants(study, columns), table_constants(study, columns),
                     study.request.table ? python::read_frame : python::read_file, python::prepare,
                     study.loop.is_averaged ? "" : python::batches, fit_function(study), closing(study));
}

}  // namespace sgdcast::advice
