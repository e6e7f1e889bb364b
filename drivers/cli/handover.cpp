#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "cli/sweep.hpp"
#include "core/names.hpp"

namespace sgdcast::cli {

int sweep_as_rank(const Arguments& arguments) {
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "sgdcast-mpi";
  execv(program.c_str(), arguments.words);
  if (errno != ENOENT)
    throw SolverError(fmt::format("cannot start {}: {}", printable(program.string(), 300), std::strerror(errno)));
  throw InputError("this sgdcast was built without MPI; give each process its own --shard I/N, and merge the results");
}

}  // namespace sgdcast::cli
