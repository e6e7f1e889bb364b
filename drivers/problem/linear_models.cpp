#include "least_squares/least_squares.hpp"
#include "lms/lms.hpp"
#include "problem/data.hpp"
#include "problem/readers.hpp"
#include "problem/serial.hpp"

namespace sgdcast {
namespace {

constexpr double max_modes = 1e7;

Reader read_lms(const Section& model, const std::filesystem::path& /*folder*/, Setup& setup) {
  const std::string source = model.one_of({"eigenvalues", "covariance", "input"});
  if (source.empty()) model.fail("", "an lms model needs one of eigenvalues, covariance or input");
  const Law noise = read_noise(model);
  const size_t size =
      model.has("dimension") ? static_cast<size_t>(model.number("dimension", Range::count(1, max_modes))) : 0;
  std::shared_ptr<Lms> lms;
  if (source == "input") {
    if (size > 1) model.fail("dimension", "an input law serves one dimension only");
    lms = std::make_shared<Lms>(model.law("input"), noise);
  } else if (source == "covariance") {
    lms = std::make_shared<Lms>(model.covariance("covariance", size), noise);
  } else {
    if (size == 0 && model.has("eigenvalues", Node::Kind::text))
      model.fail("dimension", "a formula for the eigenvalues needs a dimension");
    const Range range{0, 1e100};
    lms = std::make_shared<Lms>(
        size > 0 ? model.per_component("eigenvalues", size, range) : model.numbers("eigenvalues", range), noise);
  }
  if (max_abs(lms->eigenvalues()) < 1e-100)
    model.fail(source, "the inputs are zero, so there is nothing to learn from");
  if (model.has("noise") && lms->dimension() > 1)
    model.fail("noise", "a noise law serves one dimension only; use noise_variance");
  setup.model = views_of(lms);
  return read_start;
}

Reader read_least_squares(const Section& model, const std::filesystem::path& folder, Setup& setup) {
  const bool intercept = model.flag("intercept", true);
  Examples examples = read_examples(model, folder, {.has_intercept = intercept, .most_features = max_features}, setup);
  if (examples.rows.targets.columns != 1)
    model.fail("target", "least_squares takes one target; for several, use a network with no hidden layer");
  check_delay_line(examples, setup);
  auto [training, test] = divide(model, std::move(examples), Targets::numbers, setup);
  auto least_squares = std::make_shared<const LeastSquares>(std::move(training), intercept, std::move(test));
  setup.attributes["components"] = write_toml_value(Node::list(least_squares->data().feature_names));
  setup.model = views_of(least_squares);
  return read_start;
}

}  // namespace

ModelReader lms_reader() {
  return {"lms", {"eigenvalues", "dimension", "covariance", "input", "noise_variance", "noise"}, read_lms};
}

ModelReader least_squares_reader() {
  Names keys = data_keys();
  keys.emplace_back("intercept");
  return {"least_squares", keys, read_least_squares};
}

}  // namespace sgdcast
