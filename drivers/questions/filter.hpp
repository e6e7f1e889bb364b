#pragma once

#include "filter/limits.hpp"
#include "questions/method.hpp"

// What the methods for adaptive filters share.
namespace sgdcast {

inline const filter::Model& filter_of(const Setup& setup) { return *setup.model.filter; }
inline filter::Adaptation adaptation_of(const Setup& setup) { return filter::Adaptation::of(setup.rule); }

/// The most work for which `exact` is a default.
constexpr double exact_filter_work = 1e10;

constexpr std::string_view textbook_note = "the textbook theory, which takes the input vectors to be independent.";

/// grid.tolerance, if the input needs a lattice.
void read_lattice(const Section& root, Setup& setup);
/// Stores `error_estimate`, and warns or throws SolverError if it is too large.
void store_lattice_error(const Task& task, double error);

std::string exact_filter_obstacle(const Setup& setup);
std::string delay_line_obstacle(const Setup& setup);
std::string independence_obstacle(const Setup& setup);

inline Method delay_line_row(Method row, void (*solve)(const Task&), bool (*suits)(const Setup&)) {
  row.name = "delay_line";
  row.takes = {Feature::normalised};
  row.why = "it describes LMS and NLMS at a constant rate";
  row.solve = solve;
  row.obstacle = delay_line_obstacle;
  row.suits = suits;
  return row;
}

/// Whether real runs diverge at the rule's constant rate, of which the approximations know nothing.
bool diverges(const Setup& setup, const Observer& observer = {});

}  // namespace sgdcast
