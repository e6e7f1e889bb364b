#include "support.hpp"

namespace sgdcast::testing {
namespace {

// A folder with a small problem, its data, and an earlier result that no failure may touch.
class Project : public Scratch {
 public:
  Project() {
    write("d.csv", "x,y\n1,2\n2,1\n0,0.5\n");
    write("p.toml",
          "[model]\nkind = 'least_squares'\ndata = 'd.csv'\n[rule]\nlearning_rate = 0.1\n"
          "[question]\nkind = 'curve'\nuntil = 50\nmethods = ['exact', 'simulation']\n");
    save({.attributes = {{"software_version", "earlier"}}}, path() / "p.h5");
    earlier = contents(path() / "p.h5");
  }

  void check_fails(const std::string& command, int status, const std::string& cause) const {
    INFO(command);
    const std::string before = listing() + contents(path() / "p.toml") + contents(path() / "d.csv");
    const Outcome outcome = shell(command);
    CHECK(outcome.status == status);
    CHECK(outcome.out.empty());
    CHECK_MENTIONS(outcome.error, cause);
    CHECK(listing() + contents(path() / "p.toml") + contents(path() / "d.csv") == before);
    CHECK(contents(path() / "p.h5") == earlier);
  }

  std::string earlier;
};

TEST_CASE_FIXTURE(Project, "run writes the result beside a table, and JSON on request") {
  const Outcome outcome = shell("sgdcast run p.toml --set rule.learning_rate=0.05");
  CHECK(outcome.status == 0);
  CHECK(outcome.error.empty());
  CHECK_MENTIONS(outcome.out, "simulation");
  CHECK(values(load(path() / "p.h5"), "exact", "learning_rate")[0] == 0.05);
  CHECK(shell("sgdcast run p.toml --json").out.starts_with("{"));
  CHECK(shell("sgdcast run p.toml --quiet").out.empty());
  CHECK(listing() == "d.csv p.h5 p.toml");
}

TEST_CASE_FIXTURE(Project, "what check and examples print can be run from another folder") {
  CHECK(shell("mkdir other && sgdcast check p.toml > other/q.toml && cd other && sgdcast run q.toml").status == 0);
  CHECK(shell("sgdcast examples diabetes > e.toml && sgdcast check e.toml").status == 0);
  CHECK((shell("sgdcast examples speech.wav").out == contents(source_folder() / "examples/data/speech.wav")));
  CHECK(shell("sgdcast --version").out == "sgdcast " + std::string(version()) + "\n");
  CHECK_MENTIONS(shell("sgdcast --help").out, "examples");
}

TEST_CASE_FIXTURE(Project, "bad input exits with 2 and writes nothing") {
  check_fails("sgdcast", 2, "Usage");
  check_fails("sgdcast run", 2, "PROBLEM");
  check_fails("sgdcast run p.toml --threads 0", 2, "--threads");
  check_fails("sgdcast run none.toml", 2, "none.toml");
  check_fails("sgdcast run .", 2, "folder");
  check_fails("sgdcast run p.toml --set rule.rate=1", 2, "Did you mean learning_rate?");
  check_fails("sgdcast run p.toml --set rule.learning_rate", 2, "KEY=VALUE");
  check_fails("sgdcast run p.toml --set model.data=none.csv", 2, "none.csv");
  check_fails("sgdcast examples lsm", 2, "lms");
}

TEST_CASE_FIXTURE(Project, "an output that cannot be written, or is an input, is refused before any work") {
  REQUIRE(shell("ln -s d.csv soft && ln d.csv hard && mkfifo pipe").status == 0);
  // This would run for many minutes.
  const std::string run = "sgdcast run p.toml --set simulation.runs=1e9 -o ";
  for (const char* input : {"p.toml", "./d.csv", "soft", "hard"}) check_fails(run + input, 2, "also reads");
  check_fails(run + "none/r.h5", 2, "folder does not exist");
  check_fails(run + ".", 2, "is a folder");
  check_fails(run + "pipe", 2, "not a regular file");
  check_fails(run + "d.csv/r.h5", 2, "cannot write");
}

TEST_CASE_FIXTURE(Project, "data under ~ are guarded like any other") {
  write("e.csv", "x,y\n1,3\n2,1\n0,0.5\n");
  const std::string at_home = "export HOME=$PWD; sgdcast ";
  check_fails(at_home + "sweep p.toml --vary 'model.data=~/e.csv,~/d.csv' -o d.csv", 2, "also reads");
  check_fails(at_home + "advise '~/d.csv' -o d.csv", 2, "also reads");
  const std::string shard = at_home + "sweep p.toml --set 'model.data=~/d.csv' --vary simulation.seed=1,2 --shard ";
  REQUIRE(shell(shard + "1/2 -o 1.h5 && cp e.csv d.csv && " + shard + "2/2 -o 2.h5").status == 0);
  check_fails("sgdcast merge 1.h5 2.h5 -o all.h5", 2, "model.data");
}

TEST_CASE_FIXTURE(Project, "a pipe is refused where a file must be read twice, and an option where a name belongs") {
  REQUIRE(shell("mkfifo pipe").status == 0);
  check_fails("sgdcast sweep p.toml --set model.data=pipe --vary simulation.seed=1,2", 2, "cannot be a pipe");
  check_fails("sgdcast show pipe", 2, "is a pipe");
  check_fails("sgdcast run p.toml --report --json", 2, "needs a file name");
}

TEST_CASE_FIXTURE(Project, "a default name never replaces a file that is not a result, and - is no name") {
  earlier = "mine";
  write("p.h5", earlier);
  write("p-sweep.h5", earlier);
  check_fails("sgdcast run p.toml", 2, "p.h5 is in the way");
  check_fails("sgdcast sweep p.toml --vary simulation.seed=1,2", 2, "p-sweep.h5 is in the way");
  check_fails("sgdcast run p.toml -o -", 2, "./-");
  CHECK(shell("sgdcast run p.toml -o p.h5 && sgdcast run p.toml").status == 0);
}

TEST_CASE_FIXTURE(Project, "a log is never replaced, and a link to a new file stays a link") {
  write("log", "earlier\n");
  CHECK(shell("sgdcast run p.toml --report /dev/stdout >> log").status == 2);
  CHECK(contents(path() / "log") == "earlier\n");
  CHECK(shell("mkdir far && ln -s far/r.h5 link && sgdcast run p.toml -o link && test -L link").status == 0);
  CHECK(load(path() / "far/r.h5").groups.size() == 2);
}

TEST_CASE_FIXTURE(Project, "the work is done even if its messages cannot be written") {
  CHECK(shell("sgdcast run p.toml --set rule.learning_rate=9 --report r.html 2> /dev/full").status == 0);
  CHECK_MENTIONS(contents(path() / "r.html"), "</html>");
}

TEST_CASE_FIXTURE(Project, "a folder's name need not be UTF-8") {
  REQUIRE(
      shell(
          R"(mkdir $'caf\xe9' && (cat d.csv; tail -n 3 d.csv) > $'caf\xe9'/d.csv && sgdcast advise caf*/d.csv -o a.h5)")
          .status == 0);
  CHECK_MENTIONS(load(path() / "a.h5").attributes.at("problem"), "caf\ufffd/d.csv");
}

TEST_CASE_FIXTURE(Project, "a write that runs out of space exits with 1 and keeps the earlier result") {
  for (const char* kilobytes : {"1", "4", "12", "20"}) {
    check_fails(std::string("ulimit -f ") + kilobytes + "; sgdcast run p.toml", 1, "earlier file there is unchanged");
  }
}

TEST_CASE_FIXTURE(Project, "runs that race for one path leave one whole result") {
  const Outcome outcome = shell(
      "for n in 1 2 3 4 5 6; do sgdcast run p.toml -q --set rule.learning_rate=0.0$n || echo failed & done; wait");
  CHECK(outcome.out.empty());
  const Result result = load(path() / "p.h5");
  CHECK(values(result, "exact", "learning_rate") == values(result, "simulation", "learning_rate"));
  CHECK(listing() == "d.csv p.h5 p.toml");
}

#ifdef __linux__
TEST_CASE_FIXTURE(Project, "Ctrl-C keeps what is finished and exits with 130") {
  // Only the simulation starts a second thread, so by then the exact curve is done.
  const std::string interrupting = R"(
    sgdcast run p.toml --threads 2 --set simulation.runs=1e9 &
    while [[ -d /proc/$! && $(ls /proc/$!/task | wc -l) == 1 ]]; do sleep 0.01; done
    kill -INT $!
    wait $!)";
  CHECK(shell(interrupting).status == 130);
  const Result result = load(path() / "p.h5");
  CHECK(result.interrupted);
  CHECK(values(result, "exact", "t").back() == 50);

  Result finished = result;
  finished.interrupted = false;
  save(finished, path() / "p.h5");
  CHECK_MENTIONS(shell(interrupting).error, "was kept");
  CHECK_FALSE(load(path() / "p.h5").interrupted);
}

TEST_CASE_FIXTURE(Project, "a signal that arrives twice at once, as from timeout, is one request to stop") {
  const Outcome outcome = shell(R"(
    sgdcast run p.toml --threads 2 --set simulation.runs=1e9 &
    while [[ -d /proc/$! && $(ls /proc/$!/task | wc -l) == 1 ]]; do sleep 0.01; done
    for _ in {1..30}; do kill -TERM $!; done
    wait $!)");
  CHECK(outcome.status == 130);
  CHECK(load(path() / "p.h5").interrupted);
}

TEST_CASE_FIXTURE(Project, "messages for a closed stream do not land in a sweep's points") {
  const Outcome outcome = shell(R"(
    sgdcast sweep p.toml --threads 1 --vary simulation.runs=2,1e9 -o s.h5 2>&- &
    while [[ -d /proc/$! && $(stat -c %s s.h5.points || echo 0) -lt 4000 ]]; do sleep 0.01; done
    kill -INT $!
    wait $!)");
  CHECK(outcome.status == 130);
  CHECK(load(path() / "s.h5").interrupted);
  CHECK(contents(path() / "s.h5.points").find("stopped after") == std::string::npos);
}
#endif

}  // namespace
}  // namespace sgdcast::testing
