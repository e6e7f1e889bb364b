#include "cli/sweep.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>

#include "cli/terminal.hpp"
#include "core/names.hpp"
#include "output/atomic_file.hpp"

namespace sgdcast::cli {
namespace {

bool has_other_ranks() {
  const auto several = [](const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr && plain_number(value).value_or(0) > 1;
  };
  // Open MPI's mpirun; MPICH's, or srun --mpi=pmi2; srun --mpi=pmix.
  return several("OMPI_COMM_WORLD_SIZE") || several("PMI_SIZE") ||
         (std::getenv("PMIX_RANK") != nullptr && several("SLURM_STEP_NUM_TASKS"));
}

SweepOptions read_shard(std::string_view text) {
  SweepOptions options;
  if (text.empty()) return options;
  const auto read = [](std::string_view digits, size_t& number) {
    const char* const end = std::to_address(digits.end());
    const auto [stop, error] = std::from_chars(std::to_address(digits.begin()), end, number);
    return error == std::errc() && stop == end;
  };
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos || !read(text.substr(0, slash), options.shard) ||
      !read(text.substr(slash + 1), options.shards) || options.shards == 0) {
    throw InputError(fmt::format("--shard takes I/N, as in 3/10, not {}", printable(text)));
  }
  return options;
}

}  // namespace

SweepPlan read_plan(const Arguments& arguments, const RunOptions& run) {
  std::vector<SweepAxis> axes;
  for (const std::string& text : arguments.varied) {
    axes.push_back(parse_axis(text));
    check_sweep_size(axes);
  }
  return {read_problem(arguments), axes, read_shard(arguments.shard), run};
}

int lead_sweep(const Arguments& arguments,
               const std::function<void(const SweepPlan&, Journal&, const RunOptions&)>& work) {
  if (!arguments.shard.empty() && !arguments.report.empty())
    throw InputError("a shard has no report; give --report to sgdcast merge");
  std::optional<Progress> progress(arguments.quiet);
  const RunOptions run = progress->options(arguments.threads);
  const SweepPlan plan = read_plan(arguments, run);
  const SweepOptions shard = read_shard(arguments.shard);
  const std::filesystem::path output =
      output_path(arguments, plan.is_shard ? fmt::format("-shard{}of{}.h5", shard.shard, shard.shards) : "-sweep.h5");
  check_outputs({output, Journal::path_for(output), arguments.report}, plan.files);

  Journal journal(plan, output, arguments.restart);
  if (journal.finished() > 0 && !arguments.quiet)
    tell("resuming: {} of {} points are finished\n", journal.finished(), plan.count());
  work(plan, journal, run);
  progress.reset();
  if (journal.finished() > 0 && journal.finished() < plan.count())
    tell("stopped after {} of {} points; the same command resumes\n", journal.finished(), plan.count());
  const auto [result, is_saved] = journal.finish();
  return is_saved ? present(result, arguments, output) : present_unsaved(result, arguments, output);
}

int sweep_command(const Arguments& arguments) {
  // Processes that are each given a shard have shared out the work already.
  return arguments.shard.empty() && has_other_ranks() ? sweep_as_rank(arguments) : lead_sweep(arguments, work_through);
}

int merge_command(const Arguments& arguments) {
  const std::vector<std::filesystem::path> shards(arguments.shard_files.begin(), arguments.shard_files.end());
  check_outputs({arguments.output, arguments.report}, shards);
  return present(merge(shards, arguments.output), arguments, arguments.output);
}

}  // namespace sgdcast::cli
