#pragma once

#include <deque>

#include "core/parallel.hpp"
#include "markov/row_builder.hpp"

namespace sgdcast {

/// Shares the work on a chain's rows among threads, each with a builder of its own. Neither the results nor the effort
/// depend on their number.
class RowTeam {
 public:
  using Task = std::function<void(RowBuilder& builder, size_t index)>;

  /// Both must outlive it.
  RowTeam(RowGround& ground, Effort& effort);

  /// For work on the calling thread.
  RowBuilder& lead() { return builders_.front().charging(effort_); }
  size_t draws() const { return builders_.front().draws(); }
  const std::shared_ptr<Crew>& crew() const { return crew_; }

  /// Runs the task for each index below the count. `gather` follows it for each, in order and on the calling thread.
  void for_each(size_t count, const Task& task, const std::function<void(size_t index)>& gather = {});

 private:
  RowGround& ground_;
  Effort& effort_;
  std::shared_ptr<Crew> crew_;
  std::deque<RowBuilder> builders_;
};

}  // namespace sgdcast
