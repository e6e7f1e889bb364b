#include "core/parallel.hpp"
#include "output/atomic_file.hpp"
#include "sweep/journal.hpp"

namespace sgdcast {
namespace {

// The seed is the problem's own at every point, so the numbers cannot depend on who runs it.
Vector run_point(const SweepPlan& plan, size_t point, const RunOptions& options) {
  const auto failure = [&](PointStatus status, const std::string& error) {
    return encode(PointOutcome{point, status, error});
  };
  std::optional<Problem> problem;
  PointOutcome outcome{.point = point};
  Vector record;
  try {
    outcome.result = run(problem.emplace(plan.problem_at(point)), options);
    if (outcome.result.interrupted) throw Interrupted();
    outcome.result.attributes.erase("problem");  // It may be long, and the header has it.
    record = encode(outcome);
  } catch (const Interrupted&) {
    throw;
  } catch (const InputError& error) {
    record = failure(PointStatus::refused, error.what());
  } catch (const std::bad_alloc&) {
    record = failure(PointStatus::failed, "out of memory; use fewer threads, or make the problem smaller");
  } catch (const std::exception& error) {
    record = failure(PointStatus::failed, error.what());
  }
  if (problem) plan.check_data(*problem, outcome.result.attributes);
  return record;
}

}  // namespace

void work_through(const SweepPlan& plan, PointQueue& queue, const RunOptions& run) {
  const size_t threads = thread_count(run.threads);
  // Threads are best spent on whole points, unless there are so few that most would stand idle.
  const size_t workers = 2 * plan.count() > threads ? threads : 1;
  const Observer observer = [&](double) { return !run.progress || run.progress("sweep", queue.fraction()); };
  parallel_for(workers, static_cast<int>(workers), observer, [&](size_t, const Checkpoint& checkpoint) {
    const RunOptions options{static_cast<int>(threads / workers),
                             [&](std::string_view, double) { return checkpoint(0); }};
    while (checkpoint(0)) {
      const std::optional<size_t> point = queue.take();
      if (!point) return;
      queue.give(run_point(plan, *point, options));
    }
  });
}

Result sweep(const Problem& problem, const std::vector<SweepAxis>& axes, const std::filesystem::path& output,
             const SweepOptions& options, const RunOptions& run) {
  const std::filesystem::path path = anchored(output);
  const SweepPlan plan(problem, axes, options, run);
  Journal journal(plan, path, options.restart);
  work_through(plan, journal, run);
  return journal.finish().result;
}

}  // namespace sgdcast
