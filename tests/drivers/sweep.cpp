#include "sgdcast/sweep.hpp"

#include <cstring>

#include "support.hpp"
#include "sweep/journal.hpp"

namespace sgdcast::testing {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

constexpr const char* lms = R"(
  model = { kind = "lms", eigenvalues = [0.5, 2.0], noise_variance = 1.0 }
  rule = { learning_rate = 0.1 }
  start = { at = 1.0 }
  question = { kind = "curve", times = [0, 5, 20], methods = ["exact", "simulation"] }
  simulation = { runs = 64, seed = 7 }
)";

std::vector<SweepAxis> axes_of(const Texts& varied) {
  std::vector<SweepAxis> axes;
  std::ranges::transform(varied, std::back_inserter(axes), parse_axis);
  return axes;
}

Result swept(const Scratch& scratch, const Texts& varied, const SweepOptions& options = {}, int threads = 1) {
  return sweep(Problem::from_text(lms), axes_of(varied), scratch.path() / "out.h5", options, {threads});
}

Vector all_of(const Variable& variable) { return variable.read(0, variable.size()); }

// Bits are compared, since NaN is not equal to itself.
void check_same(const Result& a, const Result& b) {
  CHECK(a.attributes == b.attributes);
  CHECK(a.warnings.size() == b.warnings.size());
  REQUIRE(a.groups.size() == b.groups.size());
  for (const Group& group : a.groups) {
    REQUIRE(group.variables.size() == b.at(group.name).variables.size());
    for (const Variable& variable : group.variables) {
      const Variable& other = b.at(group.name).at(variable.name);
      REQUIRE(variable.dimensions == other.dimensions);
      REQUIRE(variable.size() == other.size());
      CHECK(std::memcmp(all_of(variable).data(), all_of(other).data(), variable.size() * sizeof(double)) == 0);
    }
  }
}

// Leaves what a killed sweep would: a journal with its first points.
void run_part(const Problem& problem, const Texts& varied, const fs::path& output, size_t points) {
  const SweepPlan plan(problem, axes_of(varied), {}, {});
  Journal journal(plan, output, false);
  work_through(plan, journal, {1, [&](std::string_view, double) { return journal.finished() < points; }});
}

TEST_CASE("values are lists or ranges") {
  CHECK(parse_axis("a.b = 1, 2.5,adaptive").values == Texts{"1", "2.5", "adaptive"});
  CHECK(parse_axis("a.b=log:1e-3:1:4").values == Texts{"0.001", "0.01", "0.1", "1"});
  CHECK(parse_axis("a.b=log:1:16:5").values == Texts{"1", "2", "4", "8", "16"});
  CHECK(parse_axis("a.b=lin:-0.1:0.2:4").values == Texts{"-0.1", "0", "0.1", "0.2"});
  CHECK(parse_axis(R"(a.b=[1,2],min(1,t),"x,\",y",{c=1,d=2})").values ==
        Texts{"[1,2]", "min(1,t)", R"("x,\",y")", "{c=1,d=2}"});
}

TEST_CASE("a mistake that spoils every point is refused, and nothing is written") {
  const Scratch scratch;
  const std::vector<std::pair<Texts, std::string>> cases{
      {{"rule.learning_rate"}, "KEY=a,b,c"},
      {{"rule.learning_rate=log:0:1:5"}, "must be positive"},
      {{"rule.learning_rate=log:1:2"}, "log:LOW:HIGH:N"},
      {{"rule.learning_rate=0.1:0.2:3"}, "lin:LOW:HIGH:N"},
      {{"rule.learning_rate=lin:0:1:2.5"}, "whole number"},
      {{"rule.learning_rate=0.1,,0.2"}, "empty"},
      {{"rule.learning_rate=0.1,1e-1"}, "listed twice"},
      {{"model.eigenvalues=[1,2"}, "not closed"},
      {{"rule.momentum=0", "rule.momentum=0.5"}, "varied twice"},
      {{"rule.lerning_rate=0.1,0.2"}, "Did you mean learning_rate?"},
      {{"model.noise_variance=-1,-2"}, "not -1"},
      {{"rule.momentum=lin:0:1:1e4", "start.at=lin:0:1:1e4"}, "vary fewer"},
      {{}, "from 1 to"}};
  for (const auto& entry : cases) CHECK_MENTIONS(refusal([&] { swept(scratch, entry.first); }), entry.second);
  CHECK_MENTIONS(refusal([&] { swept(scratch, {"start.at=1"}, {4, 3}); }), "no shard 4 of 3");
  CHECK(scratch.listing().empty());
}

TEST_CASE("bad data are refused at the first point, unless the points may read them differently") {
  const Scratch scratch;
  scratch.write("rows.csv", "a,b,y\n1e60,1,2\n2,3,3\n3,2,5\n");
  const Problem problem = Problem::from_text(
      "model = { kind = 'least_squares', data = 'rows.csv' }\nquestion.kind = 'stability'", scratch.path());
  size_t further_points = 0;
  const RunOptions counting{1, [&](std::string_view, double) { return ++further_points > 0; }};
  CHECK_MENTIONS(refusal([&] { SweepPlan(problem, axes_of({"rule.momentum=0,0.1,0.2"}), {}, counting); }), "1e50");
  CHECK(further_points == 0);
  CHECK(refusal([&] { SweepPlan(problem, axes_of({R"(model.features=["a"],["b"])"}), {}, {}); }).empty());
}

TEST_CASE("each point has the numbers of a single run") {
  const Scratch scratch;
  const Texts rates{"0.05", "0.1", "0.02"};
  const Texts momenta{"0.5", "adaptive"};
  const Result result = swept(scratch, {"rule.learning_rate=0.05,0.1,0.02", "rule.momentum=0.5,adaptive"});
  CHECK(result.attributes.at("sweep_keys") == "rule.learning_rate\nrule.momentum");
  CHECK(result.attributes.at("labels:rule.momentum") == "0.5\nadaptive");
  CHECK(values(result, "exact", "rule.learning_rate") == Vector{0.05, 0.1, 0.02});
  CHECK(result.at("exact").at("mean").dimensions == Texts{"rule.learning_rate", "rule.momentum", "t", "component"});
  for (size_t point = 0; point < 6; ++point) {
    Problem problem = Problem::from_text(lms);
    problem.set("rule.learning_rate", rates[point / 2]);
    problem.set("rule.momentum", momenta[point % 2]);
    for (const Group& group : run(problem).groups) {
      for (const Variable& variable : group.variables) {
        const size_t first = variable.is_coordinate() ? 0 : point * variable.size();
        CHECK(result.at(group.name).at(variable.name).read(first, variable.size()) == variable.values);
      }
    }
  }
  CHECK(scratch.listing() == "out.h5");
  check_same(result, load(scratch.path() / "out.h5"));
}

TEST_CASE("a point that fails is recorded, and the rest go on") {
  const Scratch scratch;
  const Result result = swept(scratch, {"model.noise_variance=-1,1,2"});
  CHECK(values(result, "exact", "point_status") == Vector{2, 0, 0});
  CHECK(std::isnan(values(result, "exact", "excess_loss")[2]));
  CHECK(all_finite(result.at("exact").at("excess_loss").read(3, 6)));
  CHECK(result.warned("failed_points"));
  CHECK_MENTIONS(result.attributes.at("failures"), "model.noise_variance = -1: ");
  CHECK_MENTIONS(summary_text(result), "refused");
}

TEST_CASE("points may differ in their coordinates, variables and methods") {
  const Scratch scratch;
  const Result times = swept(scratch, {"question.times=[1,2],[3,4,5]"});
  CHECK(times.at("exact").at("excess_loss").dimensions == Texts{"question.times", "t_index"});
  CHECK(times.at("exact").at("t").read(0, 2) == Vector{1, 2});
  CHECK(std::isnan(values(times, "exact", "t")[2]));
  CHECK(times.at("exact").at("t").read(3, 3) == Vector{3, 4, 5});

  // After 5 updates the mean of each component is (1 - rate * eigenvalue)^5.
  const Result sizes = swept(scratch, {"model.eigenvalues=[1],[2,3]"});
  const Vector& mean = values(sizes, "exact", "mean");
  CHECK(values(sizes, "exact", "component") == Vector{1, 2});
  CHECK(mean[2] == near(std::pow(0.9, 5), 1e-12));
  CHECK(std::isnan(mean[3]));
  CHECK(mean[9] == near(std::pow(0.7, 5), 1e-12));

  const Result methods = swept(scratch, {"question.methods=exact,simulation"});
  CHECK(values(methods, "exact", "point_status") == Vector{0, 4});
  CHECK(values(methods, "simulation", "point_status") == Vector{4, 0});
}

TEST_CASE("the stability region is mapped, and one name may have two shapes") {
  const Scratch scratch;
  Problem problem = Problem::from_text(R"(model = { kind = "lms", eigenvalues = [1.0] })");
  problem.set("question.kind", "stability");
  const fs::path output = scratch.path() / "out.h5";
  const Result region = sweep(problem, axes_of({"rule.learning_rate=0.66,0.67"}), output);  // The limit is 2/3.
  CHECK(values(region, "exact", "warned_unstable") == Vector{0, 1});
  CHECK_MENTIONS(region.warnings.at(0).text, "At 1 of 2 points");
  CHECK_MENTIONS(summary_json(region), "\"inf\"");

  const Texts varied{"rule.learning_rate=0.1", R"(question={kind="stability"},{kind="curve",until=3})"};
  const Result mixed = sweep(problem, axes_of(varied), output);
  CHECK(mixed.at("exact").at("excess_loss").size() == 2);
  CHECK(mixed.at("exact").at("excess_loss_over_t").size() == 8);
}

TEST_CASE("densities keep their own grids") {
  const Scratch scratch;
  Problem problem = Problem::from_text(R"(
    model = { kind = "diffusion", state = ["x"], drift = ["-x"], diffusion = [["d"]], constants = { d = 1 } }
    start = { at = 1.0, std = 0.5 }
    question = { kind = "density", times = [0.5, 1], methods = ["fokker_planck"] }
  )");
  const Result result = sweep(problem, axes_of({"model.constants.d=0.1,3"}), scratch.path() / "out.h5");
  const Group& all = result.at("fokker_planck");
  CHECK(all.at("density").dimensions == Texts{"model.constants.d", "t", "x_index"});
  const size_t longest = all.at("x_index").size();
  for (const size_t point : {0, 1}) {
    problem.set("model.constants.d", point == 0 ? "0.1" : "3");
    const Group single = run(problem).at("fokker_planck");
    const size_t cells = single.at("x").size();
    CHECK(all.at("x").read(point * longest, cells) == single.at("x").values);
    CHECK(all.at("density").read((2 * point + 1) * longest, cells) == single.at("density").read(cells, cells));
  }
  CHECK_MENTIONS(result.attributes.at("answer"), "at model.constants.d = 3");
}

TEST_CASE("threads and shards give the same bits") {
  const Scratch scratch;
  const Texts varied{"model.noise_variance=1,-1,2,3", "question.times=[1,2],[3,4,5]"};
  const Result serial = swept(scratch, varied);
  check_same(serial, swept(scratch, varied, {}, 3));
  check_same(serial, swept(scratch, varied, {}, 20));
  for (const size_t count : {3, 10}) {
    std::vector<fs::path> shards;
    for (size_t shard = count; shard >= 1; --shard) {
      swept(scratch, varied, {shard, count});
      fs::rename(scratch.path() / "out.h5", shards.emplace_back(scratch.path() / std::to_string(shard)));
    }
    check_same(serial, merge(shards, scratch.path() / "merged.h5"));
  }
}

TEST_CASE("merge takes each shard of one sweep once") {
  const Scratch scratch;
  const auto make = [&](const std::string& name, const std::string& varied, const SweepOptions& options) {
    swept(scratch, {varied}, options);
    fs::rename(scratch.path() / "out.h5", scratch.path() / name);
    return scratch.path() / name;
  };
  const fs::path first = make("first", "start.at=1,2,3", {0, 2});
  const auto refused = [&](const fs::path& other) {
    return refusal([&] { merge({first, other}, scratch.path() / "merged.h5"); });
  };
  CHECK_MENTIONS(refused(make("again", "start.at=1,2,3", {2, 2})), "the same shard");
  CHECK_MENTIONS(refused(make("other", "start.at=1,2,4", {1, 2})), "start.at=1,2,4");
  CHECK_MENTIONS(refused(make("third", "start.at=1,2,3", {1, 3})), "one of 3 shards");
  CHECK_MENTIONS(refused(make("whole", "start.at=1,2,3", {})), "--shard");
  CHECK_MENTIONS(refusal([&] { merge({first}, scratch.path() / "merged.h5"); }), "is missing: 1");
  CHECK_MENTIONS(refusal([&] { merge({first}, first); }), "also reads");
  CHECK(!fs::exists(scratch.path() / "merged.h5"));
}

TEST_CASE("a stopped sweep resumes after its last whole record") {
  const Scratch scratch;
  const Texts varied{"start.at=1,2,3,4,5"};
  const Result whole = swept(scratch, varied);
  const fs::path output = scratch.path() / "out.h5";
  const fs::path points = Journal::path_for(output);
  const SweepPlan plan(Problem::from_text(lms), axes_of(varied), {}, {});
  run_part(plan.problem, varied, output, 3);

  size_t kept = 2;
  SUBCASE("intact") { kept = 3; }
  SUBCASE("cut short") { fs::resize_file(points, fs::file_size(points) - 13); }
  SUBCASE("ending in zeros") {
    fs::resize_file(points, fs::file_size(points) - 64);
    fs::resize_file(points, fs::file_size(points) + 4096);
  }
  {
    Journal journal(plan, output, false);
    CHECK(journal.take() == kept);
    const auto [partial, is_saved] = journal.finish();
    CHECK_FALSE(is_saved);
    check_same(whole, load(output));
    CHECK(partial.interrupted);
    CHECK(values(partial, "exact", "point_status") == Vector{0, 0, kept == 3 ? 0.0 : 3.0, 3, 3});
  }
  check_same(whole, swept(scratch, varied));
  CHECK(scratch.listing() == "out.h5");
}

TEST_CASE("a sweep does not resume once its problem, data or values have changed") {
  const Scratch scratch;
  scratch.write("rows.csv", "x,y\n1,2\n2,3\n3,5\n");
  const std::string model = "model = { kind = 'least_squares', data = 'rows.csv' }\n";
  const std::string question = "question = { kind = 'stability' }\n";
  Problem problem = Problem::from_text(model + question, scratch.path());
  Texts varied{"rule.momentum=0,0.1,0.2"};
  const fs::path output = scratch.path() / "out.h5";
  run_part(problem, varied, output, 1);
  const std::string before = contents(Journal::path_for(output));

  const SweepPlan reordered(Problem::from_text(question + "# note\n" + model, scratch.path()), axes_of(varied), {}, {});
  CHECK(Journal(reordered, output, false).finished() == 1);

  std::string named;
  SUBCASE("a key") { problem.set(named = "rule.batch_size", "2"); }
  SUBCASE("the values") { named = varied[0] = "rule.momentum=0,0.1,0.3"; }
  SUBCASE("the data") {
    scratch.write("rows.csv", "x,y\n1,2\n2,3\n3,6\n");
    named = "model.data";
  }
  CHECK_MENTIONS(refusal([&] { sweep(problem, axes_of(varied), output); }), named);
  CHECK(contents(Journal::path_for(output)) == before);
  CHECK(values(sweep(problem, axes_of(varied), output, {.restart = true}), "exact", "point_status") == Vector(3));
}

TEST_CASE("a sweep reads its data once, so it does not matter if they vanish meanwhile") {
  const Scratch scratch;
  const fs::path data = scratch.write("rows.csv", "x,y\n1,2\n2,3\n3,5\n");
  const Problem problem = Problem::from_text(
      "model = { kind = 'least_squares', data = 'rows.csv' }\nquestion.kind = 'stability'", scratch.path());
  const auto axes = axes_of({"model.standardize=false,true", "model.header=true,1"});
  const Result undisturbed = sweep(problem, axes, scratch.path() / "a.h5");
  const auto spoil = [&](std::string_view, double) { return fs::remove(data) || !fs::exists(data); };
  check_same(undisturbed, sweep(problem, axes, scratch.path() / "b.h5", {}, {1, spoil}));
}

TEST_CASE("an unfinished sweep replaces only the result of another") {
  const Scratch scratch;
  const fs::path output = scratch.path() / "out.h5";
  const auto replaces = [&](const Texts& varied, const SweepOptions& share) {
    swept(scratch, {"start.at=1,2,3,4"}, {share.shard, share.shards, true});
    const SweepPlan plan(Problem::from_text(lms), axes_of(varied), share, {});
    Journal journal(plan, output, false);
    work_through(plan, journal, {1, [&](std::string_view, double) { return journal.finished() < 1; }});
    const bool is_saved = journal.finish().is_saved;
    CHECK(load(output).interrupted == is_saved);
    return is_saved;
  };
  for (const SweepOptions share : {SweepOptions(), SweepOptions{1, 2}}) {
    CHECK_FALSE(replaces({"start.at=1,2,3,4"}, share));
    CHECK(replaces({"start.at=1,2,3,5"}, share));
  }
}

TEST_CASE("a finished shard is not replaced by another share of its sweep") {
  const Scratch scratch;
  const Texts varied{"start.at=1,2,3,4"};
  swept(scratch, varied, {2, 4});
  CHECK_MENTIONS(refusal([&] { swept(scratch, varied, {2, 2}); }), "holds the finished shard 2/4");
  CHECK(scratch.listing() == "out.h5");
  CHECK(swept(scratch, varied, {1, 2, true}).attributes.at("shard") == "1/2");
}

TEST_CASE("a journal in use, or another file in its place, is left alone") {
  const Scratch scratch;
  {
    const SweepPlan plan(Problem::from_text(lms), axes_of({"start.at=1,2"}), {}, {});
    const Journal running(plan, scratch.path() / "out.h5", false);
    CHECK_MENTIONS(refusal([&] { swept(scratch, {"start.at=1,2"}); }), "another sweep is writing");
  }
  for (const char* text : {"somebody's notes", "1"}) {
    const fs::path notes = scratch.write("out.h5.points", text);
    CHECK_MENTIONS(refusal([&] { swept(scratch, {"start.at=1,2"}); }), "in the way");
    CHECK(contents(notes) == text);
  }
}

}  // namespace
}  // namespace sgdcast::testing
