// The keys of [rule] that choose the samples.
#include <fmt/format.h>

#include "formula/breakpoints.hpp"
#include "problem/rule_keys.hpp"

namespace sgdcast {

void read_batch_size(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  if (setup.question.samples > 0) {
    if (section.has("batch_size")) section.fail("batch_size", "the batch size is a control here, so remove this");
    rule.batch = constant_schedule(std::floor(setup.question.samples / setup.question.end()));
    return;
  }
  check_word(section, "batch_size", {"all"});
  rule.whole_batch = section.is("batch_size", "all");
  if (rule.whole_batch) return void(section.take("batch_size"));
  if (section.has("batch_size", Node::Kind::text)) {
    rule.batch = formula_schedule(apply(Op::floor, section.formula("batch_size", scope_of({"t"}))));
    check_schedule(section, "batch_size", *rule.batch, setup, Range::count(1, 1e9));
  } else {
    rule.batch = constant_schedule(section.number("batch_size", Range::count(1, 1e9), 1));
  }
}

void read_order(const Section& section, Setup& setup) {
  Rule& rule = setup.rule;
  if (rule.whole_batch) return;
  rule.order = static_cast<RowOrder>(section.choice("order", {"random", "shuffled", "sequential"}, 0));
  const double batch = rule.batch->at(1);
  const double last = std::fmod(setup.model.rows(), batch);
  if (rule.order == RowOrder::random || !rule.batch->is_constant() || batch >= setup.model.rows() || last == 0 ||
      4 * last >= batch)
    return;
  setup.warnings.push_back(
      {"short_batch",
       fmt::format("The last batch of each epoch has {} of {} rows, and takes a full "
                   "step, just before the loss is read; choose a batch_size that divides the {} rows more evenly.",
                   last, batch, setup.model.rows())});
}

double epoch_length(const Section& rule, const Setup& setup) {
  const Node* batch = rule.peek("batch_size");
  if (setup.model.rows() == 0) return 0;
  if (rule.is("batch_size", "all") || rule.is("kind", "conjugate_gradient")) return 1;
  if (batch != nullptr && batch->kind != Node::Kind::number) return 0;
  return std::ceil(setup.model.rows() / (batch != nullptr ? std::max(1.0, batch->number) : 1));
}

}  // namespace sgdcast
