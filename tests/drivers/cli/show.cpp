#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("show gives from a file what the command that wrote it gave") {
  const Scratch scratch;
  REQUIRE(scratch.shell("sgdcast examples diabetes_stability > p.toml").status == 0);
  for (const std::string command : {"run p.toml", "sweep p.toml --vary rule.momentum=0,0.5"}) {
    const Outcome first = scratch.shell("sgdcast " + command + " -o p.h5 --json --report first.html");
    const Outcome shown = scratch.shell("sgdcast show p.h5 --json --report shown.html");
    CHECK(shown.status == 0);
    CHECK(shown.out == first.out);
    CHECK_MENTIONS(contents(scratch.path() / "first.html"), "</html>");
    CHECK(contents(scratch.path() / "shown.html") == contents(scratch.path() / "first.html"));
    CHECK_MENTIONS(scratch.shell("sgdcast show p.h5 --csv gaussian").out, "max_rate,");
  }
}

TEST_CASE("show and --report refuse bad input and write nothing") {
  const Scratch scratch;
  REQUIRE(scratch.shell("sgdcast examples diabetes_stability > p.toml && sgdcast run p.toml").status == 0);
  for (const std::string command : {"show p.toml", "show p.h5 --report p.h5", "show p.h5 --csv exakt --report r.html",
                                    "show p.h5 --csv exact --json", "run p.toml -o q.h5 --report p.toml",
                                    "sweep p.toml --vary rule.momentum=0 --report no/r.html",
                                    "sweep p.toml --vary rule.momentum=0 --shard 1/2 --report r.html"}) {
    CAPTURE(command);
    CHECK(scratch.shell("sgdcast " + command).status == 2);
    CHECK(scratch.listing() == "p.h5 p.toml");
  }
}

}  // namespace
}  // namespace sgdcast::testing
