#pragma once

#include <chrono>
#include <mutex>

#include "sweep/number_file.hpp"
#include "sweep/record.hpp"

namespace sgdcast {

/// Hands out points and takes back their records. Any thread may call it.
class PointQueue {
 public:
  virtual ~PointQueue() = default;
  /// A point that no one has begun; none when all are handed out.
  virtual std::optional<size_t> take() = 0;
  virtual void give(View record) = 0;
  /// The share of the sweep that is finished, where that is known.
  virtual double fraction() const { return 0; }
};

/// The finished points of a sweep, in the file OUTPUT.points. Records are only appended, so a kill can damage the
/// last one at most, and its checksum shows that.
class Journal final : public PointQueue {
 public:
  /// Resumes the journal that is there. Throws InputError if it is another sweep's or in use, or if `output` is
  /// another finished shard of this sweep.
  Journal(const SweepPlan& plan, const std::filesystem::path& output, bool restart);
  ~Journal() override;

  static std::filesystem::path path_for(const std::filesystem::path& output) { return output.string() + ".points"; }

  std::optional<size_t> take() override;
  void give(View record) override;
  double fraction() const override { return static_cast<double>(finished()) / std::max<size_t>(plan_.count(), 1); }
  size_t finished() const;

  struct Outcome {
    Result result;
    bool is_saved;
  };
  /// Saves the result of the points so far, unless the finished one is there, and removes the journal if that is all
  /// of them. Throws SolverError if every point failed, and Interrupted if none has succeeded yet.
  Outcome finish();

 private:
  void acquire();
  void resume(const SweepHeader& earlier);
  void discard();

  const SweepPlan& plan_;
  std::filesystem::path output_;
  std::shared_ptr<NumberFile> file_;
  mutable std::mutex mutex_;
  std::vector<bool> resumed_;  ///< By turn.
  size_t next_turn_ = 0;
  size_t finished_ = 0;
  size_t end_ = 0;
  std::chrono::steady_clock::time_point synced_ = std::chrono::steady_clock::now();
};

/// Runs points from the queue on the threads of `run`, until none is left or `run.progress` stops it.
void work_through(const SweepPlan& plan, PointQueue& queue, const RunOptions& run);

}  // namespace sgdcast
