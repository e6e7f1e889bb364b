#pragma once

#include "report/arrays.hpp"
#include "report/plot.hpp"

// Which figures a result gets. They follow from the variables that it holds, the most telling first.
namespace sgdcast::report {

using Figures = std::vector<Figure>;

/// The same in every figure of a report. Simulation is black dots.
Style method_style(const Result& result, const Group& group);

/// The methods that stored the variable.
std::vector<const Group*> holders(const Result& result, std::string_view variable);

/// The name of a coordinate with its meaning, as "t (updates)".
std::string axis_label(const Group& group, const std::string& dimension);

std::string capitalised(std::string text);

/// A variable along one dimension, with its standard errors if it has them.
Series series_along(const Group& group, const Variable& variable, const std::string& dimension, const Position& at);

/// A variable along one dimension, by every method that has it. Other dimensions give a curve for each entry.
LinePlot overlay(const Result& result, const std::string& variable, const std::string& dimension);

/// Whether the curves are best read on a log scale.
bool spans_decades(const std::vector<Series>& curves);

/// The text of an advice, as paragraphs and lists.
std::string advice_html(const std::string& text);

void add_advice(Figures& figures, const Result& result);
void add_curves(Figures& figures, const Result& result);
void add_densities(Figures& figures, const Result& result);
void add_fields(Figures& figures, const Result& result);
void add_limiting_rows(Figures& figures, const Result& result);
void add_limits(Figures& figures, const Result& result);
void add_paths(Figures& figures, const Result& result);
void add_schedules(Figures& figures, const Result& result);
void add_sweep(Figures& figures, const Result& result);

}  // namespace sgdcast::report
