#include "sweep/journal.hpp"

#include <fmt/format.h>

#include <thread>

#include "core/names.hpp"
#include "output/atomic_file.hpp"
#include "output/earlier.hpp"
#include "sweep/assemble.hpp"
#include "sweep/shard.hpp"

namespace sgdcast {

using namespace std::chrono_literals;

Journal::Journal(const SweepPlan& plan, const std::filesystem::path& output, bool restart)
    : plan_(plan), output_(output), resumed_(plan.count()) {
  if (output.empty()) throw InputError("a sweep needs the name of its output file");
  check_outputs({output, path_for(output)}, plan.files);
  const std::optional<SweepHeader> shard = plan.is_shard && !restart ? finished_shard(output) : std::nullopt;
  if (shard && shard->identity == plan.identity && (shard->first != plan.first || shard->stride != plan.stride)) {
    throw InputError(
        fmt::format("{} holds the finished shard {}/{} of this sweep; check --shard, or replace it with --restart",
                    printable(output.string(), 300), shard->first == 0 ? shard->stride : shard->first, shard->stride));
  }
  acquire();
  const Vector first = read_record({.stored = file_}, 0);
  std::error_code ignored;
  if (!restart && !first.empty()) {
    resume(decode_header(first));
  } else if (!restart && std::filesystem::file_size(path_for(output), ignored) > 0) {
    throw InputError(fmt::format("{} is in the way, and is damaged or not from a sweep; --restart replaces it",
                                 printable(path_for(output).string(), 300)));
  }
  if (finished_ == 0) {
    const Vector header = encode(SweepHeader{plan.identity, plan.resolved, plan.grid.axes(), plan.first, plan.stride});
    file_->truncate(0);
    file_->write(0, header);
    end_ = header.size();
  }
  file_->truncate(end_);
}

Journal::~Journal() {
  if (finished_ == 0) discard();
}

// The ranks of a killed mpirun take a moment to go, so a lock is given some time.
void Journal::acquire() {
  for (int attempt = 0; attempt < 30; ++attempt) {
    file_ = std::make_shared<NumberFile>(path_for(output_), NumberFile::Life::kept);
    if (file_->try_lock() && file_->is_linked()) return;
    std::this_thread::sleep_for(100ms);
  }
  throw InputError(
      fmt::format("another sweep is writing {}; give each sweep or shard its own", printable(output_.string(), 300)));
}

void Journal::resume(const SweepHeader& earlier) {
  const bool same_shard = earlier.first == plan_.first && earlier.stride == plan_.stride;
  if (earlier.identity != plan_.identity || !same_shard) {
    if (read_record({.stored = file_}, encode(earlier).size()).empty()) return;  // There is nothing to lose.
    throw InputError(fmt::format(
        "{} holds the points of a different sweep: {}. Undo the change to resume it, or discard it with --restart",
        printable(path_for(output_).string(), 300),
        same_shard ? identity_difference(earlier.identity, plan_.identity) : "its --shard differs"));
  }
  end_ = for_each_point({.stored = file_}, [&](const PointOutcome& outcome) {
    auto seen = resumed_.at(outcome.point / plan_.stride);
    finished_ += seen ? 0 : 1;
    seen = true;
  });
}

std::optional<size_t> Journal::take() {
  const std::scoped_lock lock(mutex_);
  while (next_turn_ < resumed_.size() && resumed_[next_turn_]) ++next_turn_;
  return next_turn_ < resumed_.size() ? std::optional(plan_.point(next_turn_++)) : std::nullopt;
}

void Journal::give(View record) {
  const std::scoped_lock lock(mutex_);
  file_->write(end_, record);
  end_ += record.size();
  ++finished_;
  // A kill loses nothing that is written. Syncing is for a machine that goes down, and would dominate short points.
  if (const auto now = std::chrono::steady_clock::now(); now > synced_ + 2s) {
    file_->sync();
    synced_ = now;
  }
}

size_t Journal::finished() const {
  const std::scoped_lock lock(mutex_);
  return finished_;
}

void Journal::discard() {
  std::error_code ignored;
  if (file_->is_linked()) std::filesystem::remove(path_for(output_), ignored);
}

Journal::Outcome Journal::finish() {
  const bool complete = finished_ == plan_.count();
  if (!complete && finished_ == 0) throw Interrupted();
  const Variable records{.stored = storage_part(file_, 0, end_)};
  Result result = plan_.is_shard ? shard_result(plan_, records) : assemble({records}, output_);
  if (result.groups.empty()) {
    if (!complete) throw Interrupted();
    discard();
    throw all_failed(result);
  }
  const auto is_finished_already = [&] {
    if (!plan_.is_shard) return would_lose_work(result, output_);
    const std::optional<SweepHeader> shard = finished_shard(output_);
    return shard && shard->identity == plan_.identity;
  };
  const bool is_saved = complete || !is_finished_already();
  if (is_saved) save(result, output_);
  if (complete) discard();
  return {std::move(result), is_saved};
}

}  // namespace sgdcast
