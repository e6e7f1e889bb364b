#include <fmt/format.h>

#include "core/names.hpp"
#include "formula/breakpoints.hpp"
#include "problem/readers.hpp"
#include "rule/shapes.hpp"

namespace sgdcast {
namespace {

SchedulePtr read_schedule_table(const Section& table, const Setup& setup, Range range) {
  if (!table.has("shape")) {
    table.allow({"times", "values", "shape"});
    Vector times = table.numbers("times", not_negative);
    if (std::ranges::adjacent_find(times, std::greater_equal()) != times.end())
      table.fail("times", "they must increase");
    Vector values = table.numbers("values", range, times.size());
    return piecewise_linear(std::move(times), std::move(values));
  }
  table.allow({"shape", "peak", "decay_fraction"});
  const auto shape = static_cast<Shape>(table.choice("shape", {"linear", "cosine", "wsd"}));
  if (setup.question.end() == 0)
    table.fail("shape", "a shape falls to zero at the last time, and this question has none; give a number");
  const double peak = table.number("peak", range);
  return shaped_schedule(shape, peak, setup.question.end(),
                         shape == Shape::wsd ? table.number("decay_fraction", Range::positive(1), 0.2) : 1);
}

}  // namespace

void check_word(const Section& rule, std::string_view key, const Names& words) {
  if (!rule.has(key, Node::Kind::text)) return;
  const std::string& text = rule.peek(key)->text;
  if (is_free_name(text) && text != "t" && std::ranges::count(words, text) == 0) {
    rule.fail(key, fmt::format("it may be a number, a formula in t, or the word {}.{}", listed(words),
                               suggestion(text, words)));
  }
}

// Catches most impossible values before any work is done; the rest are caught where they are used.
void check_schedule(const Section& rule, std::string_view key, const Schedule& schedule, const Setup& setup,
                    Range range) {
  const double end = setup.model.counts_updates() ? std::max(1.0, setup.question.end()) : setup.question.end();
  Vector times;
  for (int k = 0; k <= 2000; ++k) {
    times.push_back(!setup.model.counts_updates() ? end * k / 2000
                    : k < 1000                    ? std::min(end, k + 1.0)
                                                  : std::max(1.0, std::round(end * (k - 1000) / 1000)));
  }
  Vector values(times.size());
  schedule.fill(times, values);
  for (size_t k = 0; k < times.size(); ++k) {
    if (range.holds(values[k])) continue;
    rule.fail(key, schedule.is_constant() ? fmt::format("it must be {}, not {}", range.description(), values[k])
                                          : fmt::format("it gives {:.6g} at t = {:.10g}, but must be {}", values[k],
                                                        times[k], range.description()));
  }
}

SchedulePtr read_schedule(const Section& rule, std::string_view key, const Setup& setup, Range range) {
  SchedulePtr schedule = rule.has(key, Node::Kind::table) ? read_schedule_table(rule.table(key), setup, range)
                                                          : formula_schedule(rule.formula(key, scope_of({"t"})));
  check_schedule(rule, key, *schedule, setup, range);
  return schedule;
}

}  // namespace sgdcast
