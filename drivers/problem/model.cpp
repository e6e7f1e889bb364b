#include <fmt/format.h>

#include "problem/readers.hpp"

namespace sgdcast {

Reader read_model(const Section& model, const std::filesystem::path& folder, Setup& setup) {
  const std::vector<ModelReader> readers{
      lms_reader(),    least_squares_reader(), logistic_reader(),  network_reader(), competitive_reader(),
      custom_reader(), diffusion_reader(),     committee_reader(), filter_reader(),  ode_reader()};
  Names kinds;
  for (const ModelReader& reader : readers) kinds.push_back(reader.kind);
  ModelReader reader = readers[model.choice("kind", kinds)];
  reader.keys.emplace_back("kind");
  model.allow(reader.keys);
  setup.model_name = reader.kind;
  return reader.read(model, folder, setup);
}

Law read_centred_law(const Section& model, std::string_view key) {
  Law law = model.law(key);
  if (std::abs(law.mean) > 1e-12 * law.deviation)
    model.fail(key, fmt::format("its mean must be 0, not {:.6g}", law.mean));
  law.mean = 0;
  return law;
}

Law read_noise(const Section& model) {
  return model.one_of({"noise_variance", "noise"}) == "noise"
             ? read_centred_law(model, "noise")
             : Law::normal(0, std::sqrt(model.number("noise_variance", {0, 1e100}, 0)));
}

void read_start(const Section& start, Setup& setup) {
  const size_t size = setup.model.dimension;
  const std::string spread = start.one_of({"std", "covariance"});
  setup.has_start = start.has("at") || !spread.empty();
  if (!setup.has_start && !setup.start.at.empty()) return;
  if (!start.has("at") && !setup.question.times.empty()) start.record("at", Node::of(0));
  const Range sane{-1e100, 1e100};
  setup.start = {start.has("at") ? start.per_component("at", size, sane) : Vector(size)};
  if (spread == "std") setup.start.deviation = start.per_component("std", size, {0, sane.high});
  if (spread == "covariance") setup.start.covariance = start.covariance("covariance", size);
}

}  // namespace sgdcast
