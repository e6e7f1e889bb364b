#pragma once

#include "least_squares/least_squares.hpp"
#include "problem/setup.hpp"
#include "sgdcast/advice.hpp"
#include "table/preparation.hpp"

// The parts of the advice. Each stores its numbers in one group, and the text is written from those groups.
namespace sgdcast::advice {

/// How faithfully each part can afford to treat the data. It follows from sizes alone, never from a clock, so the same
/// request gives the same advice on any machine.
struct Effort {
  Fidelity limits = Fidelity::exact;
  bool ranks_rows = true;  ///< By their part in the instability. Otherwise by their length.
  Fidelity comparisons = Fidelity::exact;
  Fidelity tuning = Fidelity::exact;
  Fidelity prediction = Fidelity::exact;
  size_t runs = 1000;
};

/// Throws InputError if even the cheapest treatment would take too long.
Effort choose_effort(const LeastSquares& model, double steps, double batch);

std::string fidelity_name(Fidelity fidelity);

struct Study {
  AdviceRequest request;  ///< With its defaults filled in.
  std::shared_ptr<const LeastSquares> raw;
  std::shared_ptr<const LeastSquares> standardized;
  std::shared_ptr<const Preparation> preparation;
  Effort effort;
  RunOptions options;

  const std::shared_ptr<const LeastSquares>& model() const { return request.raw ? raw : standardized; }
  Observer observer(std::string stage) const;
};

constexpr double spike_factor = 10;         ///< A spike is a loss of this many times the starting loss.
constexpr double acceptable_spikes = 0.01;  ///< The chance of one at a safe rate.

double starting_loss(const LeastSquares& model);
double stable_rate(const LeastSquares& model, Fidelity fidelity, double batch);

/// To so many significant digits, so that the number printed is the number used.
double rounded(double value, int digits = 3);

/// The fraction of real runs from zero that spike at any update.
double spike_chance(const Study& study, const Rule& rule);

/// The stable rate, the textbook rules, and the rows and features that limit it.
Group limits(const Study& study);
/// The chance of a spike at falling rates, down to the first safe one.
Group spikes(const Study& study, double max_rate);
/// What the other scaling and larger batches would change.
Group alternatives(const Study& study, double max_rate);

/// The lines of a [rule] table that follow a tuned schedule.
std::string rule_text(const Group& schedule);

std::string advice_text(const Study& study, const Result& result);

}  // namespace sgdcast::advice
