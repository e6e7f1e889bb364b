#include "formula/pulses.hpp"

#include <numeric>

#include "formula/enclose.hpp"

namespace sgdcast {
namespace {

constexpr size_t most_visits = 300'000;  // Enough for some thousand turning points.

struct Part {
  Formula formula;   // In variable 0.
  bool is_argument;  // Of something that depends on other variables too.
};

// The largest parts that depend on time and on nothing else, unless they are linear.
std::vector<Part> parts_in_time(const Program& program, size_t time_variable) {
  std::vector<std::optional<Formula>> timed(program.instructions.size());
  std::map<size_t, bool> largest;
  for (size_t i = 0; i < timed.size(); ++i) {
    const auto& [op, value, arguments, slot] = program.instructions[i];
    const auto below = std::span(arguments).first(arity(op));
    if (op == Op::constant) timed[i] = value;
    if (op == Op::variable && value == time_variable) timed[i] = Formula::variable(0);
    if (below.empty()) continue;
    std::array<Formula, 3> known;
    for (size_t k = 0; k < below.size(); ++k) known[k] = timed[below[k]].value_or(0);
    if (std::ranges::all_of(below, [&](size_t k) { return timed[k].has_value(); })) {
      timed[i] = apply(op, known[0], known[1], known[2]);
    } else {
      for (const size_t k : below) largest[k] = true;
    }
  }
  for (const size_t output : program.outputs) largest.emplace(output, false);
  std::vector<Part> parts;
  for (const auto& [i, is_argument] : largest) {
    if (timed[i] && timed[i]->degree(0) > 1) parts.push_back({*timed[i], is_argument});
  }
  return parts;
}

// Those found first, if there are too many to find them all.
Vector turning_points(const Formula& formula, double from, double to) {
  const Program slope({formula.derivative(0)});
  const double resolution = 1e-18 * (to - from);
  Vector found;
  std::vector<Extremes> waiting{{from, to}};
  for (size_t visits = 0; !waiting.empty() && visits < most_visits; ++visits) {
    const Extremes span = waiting.back();
    waiting.pop_back();
    const Extremes range = enclose(slope, {&span, 1})[0];
    if (!(range.low < 0 && range.high >= 0)) continue;
    const double middle = std::midpoint(span.low, span.high);
    if (span.high - span.low > resolution + 1e-14 * middle) {
      waiting.insert(waiting.end(), {{middle, span.high}, {span.low, middle}});
    } else if (middle - (found.empty() ? from : found.back()) > 1e-12 * middle + 100 * resolution) {
      found.push_back(middle);
    }
  }
  return found;
}

// The least distance from the top beyond which the formula has levelled off on both sides; 0 if it does not within
// `widest`. An oscillation comes back instead.
double pulse_width(const Program& program, double top, double widest) {
  Evaluator evaluator(program);
  const double height = evaluator.at({&top, 1})[0];
  double width = 0;
  for (double reach = widest; reach > 1e-13 * top && reach > 1e-18 * widest; reach /= 2) {
    Vector times;
    for (int k = 1; k <= 4; ++k) times.insert(times.end(), {top - k * reach, top + k * reach});
    Vector values(times.size());
    const View inputs = times;
    evaluator.evaluate({&inputs, 1}, values);
    const double fall = height - values[0];
    const auto is_level = [&](double value) { return std::abs(height - value - fall) < std::abs(fall) / 2; };
    if (std::abs(fall) <= 1e-9 * std::abs(height) && reach < widest / 1000) break;
    if (std::abs(fall) > 1e-9 * std::abs(height) && std::ranges::all_of(values, is_level)) width = reach;
  }
  return width;
}

}  // namespace

Vector find_pulses(const Program& program, size_t time_variable, double from, double to, View known) {
  Vector marks;
  for (const auto& [formula, is_argument] : parts_in_time(program, time_variable)) {
    const Program part({formula});
    for (const double top : turning_points(formula, from, to)) {
      // The state may make a pulse of it, as in exp(-x^2 - (t - 1)^2).
      if (is_argument && formula.degree(0) < Formula::smooth) marks.push_back(top);
      const double width = pulse_width(part, top, (to - from) / 16);
      if (width == 0 ||
          std::ranges::lower_bound(known, top - 2 * width) != std::ranges::upper_bound(known, top + 2 * width))
        continue;
      for (const double widths : {-64, -16, -4, -1, 0, 1, 4, 16, 64}) marks.push_back(top + widths * width);
    }
  }
  std::erase_if(marks, [&](double time) { return time <= from || time >= to; });
  std::ranges::sort(marks);
  marks.erase(std::unique(marks.begin(), marks.end()), marks.end());
  return marks;
}

}  // namespace sgdcast
