#include <fmt/format.h>
#include <mpi.h>
#include <sched.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <future>
#include <thread>

#include "cli/sweep.hpp"
#include "cli/terminal.hpp"
#include "core/names.hpp"
#include "core/parallel.hpp"

// Rank 0 keeps the journal and runs points like the others, while a thread of its own serves them. They ask for one
// point at a time and send its record back, so unequal points balance and only rank 0 writes.
// MPI's default error handler ends the job, so its calls return only on success.
namespace sgdcast::cli {
namespace {

using namespace std::chrono_literals;

enum Tag { asks, sends_record, leaves };
constexpr int leader = 0;
constexpr std::int64_t no_point = -1;

class World {
 public:
  World() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    if (provided < MPI_THREAD_SERIALIZED) throw SolverError("this MPI library does not allow threads; use --shard");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }
  ~World() { MPI_Finalize(); }
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  int rank = 0;
  int size = 1;
};

// Once the ranks depend on each other, one that fails must end them all.
template <class Action>
void or_abort(int rank, Action action) {
  try {
    action();
  } catch (const std::exception& error) {
    tell("error: rank {}: {}\n", rank, error.what());
    MPI_Abort(MPI_COMM_WORLD, failed);
  }
}

// The cores this rank may use, divided among the ranks on its machine that may use them too. They may share a quota
// as well.
int share_of_cores() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int count = 0;
  MPI_Comm_size(machine, &count);
  cpu_set_t mine{};
  if (sched_getaffinity(0, sizeof mine, &mine) != 0) CPU_ZERO(&mine);
  std::vector<cpu_set_t> all(count);
  MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, machine);
  MPI_Comm_free(&machine);
  int sharing = 0;
  for (cpu_set_t& other : all) {
    CPU_AND(&other, &other, &mine);
    sharing += CPU_COUNT(&other) > 0 ? 1 : 0;
  }
  return std::max(1, std::min(CPU_COUNT(&mine) / std::max(sharing, 1), quota_cores() / count));
}

// Each process would run the whole sweep by itself.
[[noreturn]] void refuse_launcher() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string_view version = text.data();
  throw InputError(fmt::format(
      "the launcher started several processes, but each is alone to this program's MPI, {}; use that library's mpirun, "
      "or give each process its own --shard I/N",
      printable(version.substr(0, version.find_first_of(",\n")))));
}

std::string broadcast(std::string text) {
  int length = static_cast<int>(text.size());
  MPI_Bcast(&length, 1, MPI_INT, leader, MPI_COMM_WORLD);
  text.resize(length);
  MPI_Bcast(text.data(), length, MPI_CHAR, leader, MPI_COMM_WORLD);
  return text;
}

class RemoteQueue final : public PointQueue {
 public:
  std::optional<size_t> take() override {
    const std::scoped_lock lock(mutex_);
    send(asks, {});
    std::int64_t point = no_point;
    MPI_Recv(&point, 1, MPI_INT64_T, leader, asks, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return point == no_point ? std::nullopt : std::optional<size_t>(point);
  }

  void give(View record) override {
    if (record.size() > INT_MAX) throw SolverError("the result of one point is over MPI's 16 GB; use --shard");
    const std::scoped_lock lock(mutex_);
    send(sends_record, record);
  }

  static void send(Tag tag, View numbers) {
    MPI_Send(numbers.data(), static_cast<int>(numbers.size()), MPI_DOUBLE, leader, tag, MPI_COMM_WORLD);
  }

 private:
  std::mutex mutex_;
};

// A blocking probe would spin, and take half of the core on which rank 0 runs its own points.
MPI_Status next_message() {
  MPI_Status status{};
  for (int found = 0;; std::this_thread::sleep_for(500us)) {
    // Open MPI's first probe only takes a message in, and the second finds it.
    for (int attempt = 0; attempt < 2; ++attempt) {
      MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
      if (found != 0) return status;
    }
  }
}

void serve(Journal& journal, int followers, const std::atomic<bool>& closed) {
  while (followers > 0) {
    const MPI_Status status = next_message();
    int count = 0;
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    Vector record(count);
    MPI_Recv(record.data(), count, MPI_DOUBLE, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (status.MPI_TAG == sends_record) {
      journal.give(record);
    } else if (status.MPI_TAG == leaves) {
      --followers;
    } else {
      const std::optional<size_t> next = closed ? std::nullopt : journal.take();
      const std::int64_t point = next ? static_cast<std::int64_t>(*next) : no_point;
      MPI_Send(&point, 1, MPI_INT64_T, status.MPI_SOURCE, asks, MPI_COMM_WORLD);
    }
  }
}

int lead(const Arguments& arguments, const World& world) {
  bool began = false;
  try {
    return lead_sweep(arguments, [&](const SweepPlan& plan, Journal& journal, const RunOptions& run) {
      broadcast(plan.identity);
      began = true;
      std::atomic<bool> closed = false;
      const auto server =
          std::async(std::launch::async, [&] { or_abort(leader, [&] { serve(journal, world.size - 1, closed); }); });
      or_abort(leader, [&] { work_through(plan, journal, run); });
      closed = true;
      while (server.wait_for(100ms) != std::future_status::ready) run.progress("sweep", journal.fraction());
    });
  } catch (...) {
    if (!began) broadcast("");  // The others leave quietly, so that bad input is reported once.
    throw;
  }
}

int follow(const Arguments& arguments, const World& world) {
  Progress progress(true);
  const RunOptions run = progress.options(arguments.threads);
  const std::string identity = broadcast("");
  if (identity.empty()) return done;
  or_abort(world.rank, [&] {
    const SweepPlan plan = read_plan(arguments, {});
    if (plan.identity != identity)
      throw InputError("it reads another problem than rank 0: " + identity_difference(plan.identity, identity));
    RemoteQueue queue;
    work_through(plan, queue, run);
  });
  RemoteQueue::send(leaves, {});
  return done;
}

}  // namespace

int sweep_as_rank(const Arguments& arguments) {
  const World world;
  if (world.size == 1) refuse_launcher();
  Arguments own = arguments;
  const int cores = share_of_cores();
  if (own.threads == 0 && std::getenv("OMP_NUM_THREADS") == nullptr) own.threads = cores;
  return world.rank == leader ? lead(own, world) : follow(own, world);
}

}  // namespace sgdcast::cli
