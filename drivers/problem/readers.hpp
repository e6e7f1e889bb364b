#pragma once

#include "problem/section.hpp"
#include "problem/setup.hpp"

// From keys to a Setup. Each reader fills its part, and chooses no method.
namespace sgdcast {

using Reader = std::function<void(const Section& table, Setup& setup)>;

/// One kind of model.
struct ModelReader {
  std::string kind;
  Names keys;
  /// Sets the model's views, and returns the reader of its [start].
  Reader (*read)(const Section& model, const std::filesystem::path& folder, Setup& setup);
};

ModelReader lms_reader();
ModelReader least_squares_reader();
ModelReader logistic_reader();
ModelReader network_reader();
ModelReader competitive_reader();
ModelReader custom_reader();
ModelReader diffusion_reader();
ModelReader committee_reader();
ModelReader ode_reader();
ModelReader filter_reader();

/// `noise_variance`, or a law under `noise`.
Law read_noise(const Section& model);
/// A law whose mean is zero.
Law read_centred_law(const Section& model, std::string_view key);

/// Gives a name its meaning in formulas. Refuses one that is taken or reserved, or that no formula could use.
void declare(const Section& model, std::string_view key, const std::string& name, const Formula& meaning, Scope& scope,
             const Names& reserved = {});
void read_constants(const Section& model, Scope& scope, const Names& reserved = {});

/// By the reader of its kind.
Reader read_model(const Section& model, const std::filesystem::path& folder, Setup& setup);

/// A point or a Gaussian. `setup.start` stands if the model has filled it and no start is given.
void read_start(const Section& start, Setup& setup);

/// Reads the keys that the model heeds.
void read_rule(const Section& rule, Setup& setup);
Names rule_keys();
/// For `Question::epoch`, before the rule is read.
double epoch_length(const Section& rule, const Setup& setup);

/// A number, a formula in t, a table of times and values, or a named shape.
SchedulePtr read_schedule(const Section& rule, std::string_view key, const Setup& setup, Range range);
/// Refuses a schedule that leaves the range.
void check_schedule(const Section& rule, std::string_view key, const Schedule& schedule, const Setup& setup,
                    Range range);
/// Refuses a bare word other than these where a formula may stand too, since it is more likely a near miss.
void check_word(const Section& rule, std::string_view key, const Names& words);

// The keys of [question]. `until` is cut into so many intervals.
void read_times(const Section& question, Setup& setup, size_t intervals = 100);
void read_window(const Section& question, Setup& setup);
void read_regions(const Section& question, Setup& setup);
void read_target(const Section& question, Setup& setup);
/// With fields, the state may not take the names of these results.
void read_fields(const Section& question, Setup& setup, const Names& results);
void close_names(const Setup& setup, const Names& results);
void read_controls(const Section& question, Setup& setup);
/// The controls, cost and budgets of typed equations.
void read_goal(const Section& question, Setup& setup);

/// grid.tolerance, for a method that can reach `finest`.
void read_tolerance(const Section& root, Setup& setup, double finest);

// The settings of the methods. Each takes the problem's root.
using SettingsReader = void (*)(const Section& root, Setup& setup);
void read_grid(const Section& root, Setup& setup);
void read_fokker_planck(const Section& root, Setup& setup);
void read_time_integrator(const Section& root, Setup& setup);
void read_kramers_moyal(const Section& root, Setup& setup);
void read_perturbation(const Section& root, Setup& setup);
void read_small_noise(const Section& root, Setup& setup);
void read_ode(const Section& root, Setup& setup);
void read_flow(const Section& root, Setup& setup);
void read_seed(const Section& root, Setup& setup);
void read_runs(const Section& root, Setup& setup);
void read_curve_runs(const Section& root, Setup& setup);
void read_max_steps(const Section& root, Setup& setup);

}  // namespace sgdcast
