#pragma once

#include "problem/section.hpp"
#include "problem/setup.hpp"

// The steps of read_setup. Each fills its part of the Setup.
namespace sgdcast {

/// One kind of model.
struct ModelReader {
  std::string kind;
  Names keys;
  void (*read_model)(const Section& model, const std::filesystem::path& folder, Setup& setup);
  void (*read_start)(const Section& start, Setup& setup);
  void (*read_rule)(const Section& rule, Setup& setup);
};

ModelReader lms_reader();
ModelReader least_squares_reader();
ModelReader network_reader();
ModelReader competitive_reader();
ModelReader custom_reader();
ModelReader diffusion_reader();
ModelReader committee_reader();

/// A point or a Gaussian. `setup.start` stands if the model has filled it and no start is given.
void read_start(const Section& start, Setup& setup);
void read_learning_rule(const Section& section, Setup& setup);

/// A number, a formula in t, a table of times and values, or a named shape.
SchedulePtr read_schedule(const Section& rule, std::string_view key, const Setup& setup, Range range);

void read_question(const Section& question, Setup& setup);
void read_settings(const Section& root, Setup& setup);
void read_methods(const Section& question, Setup& setup);

}  // namespace sgdcast
