#pragma once

#include "cli/commands.hpp"
#include "sweep/journal.hpp"

namespace sgdcast::cli {

SweepPlan read_plan(const Arguments& arguments, const RunOptions& run);

/// The whole command in the process that keeps the journal, with `work` in the place where the points are run.
int lead_sweep(const Arguments& arguments,
               const std::function<void(const SweepPlan&, Journal&, const RunOptions&)>& work);

/// The command as one of several MPI ranks. Loading MPI would slow the start of every command, so the program
/// sgdcast only hands over to sgdcast-mpi, which differs from it in this one function.
int sweep_as_rank(const Arguments& arguments);

}  // namespace sgdcast::cli
