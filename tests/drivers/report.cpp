#include "sgdcast/report.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "report/figures.hpp"
#include "report/marginal.hpp"
#include "report/markup.hpp"
#include "sgdcast/sweep.hpp"
#include "support.hpp"

using namespace sgdcast;
using namespace sgdcast::testing;
using report::Names;

namespace {

constexpr std::string_view filter = R"(
model = { kind = "lms", eigenvalues = [0.4, 4.0], noise_variance = 1 }
rule = { learning_rate = 0.05 }
start = { at = 1 }
question = { kind = "curve", until = 200, methods = ["exact", "simulation"] }
simulation = { runs = 64 })";

const std::string markup_name = "<b id='x'>a & \"b\"</b></svg></script>";

size_t occurrences(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Names tick_labels(report::Extent range, bool log) {
  Names labels;
  for (const report::Tick& tick : report::Scale(range, log).ticks(6)) {
    if (!tick.markup.empty()) labels.push_back(tick.markup);
  }
  return labels;
}

double bell(double x, double mean, double deviation) {
  return std::exp(-square((x - mean) / deviation) / 2) / (deviation * std::sqrt(2 * pi));
}

// Dense in the middle, and out to 200.
Vector stretched(size_t count) {
  Vector points(count);
  for (size_t i = 0; i < count; ++i) points[i] = std::sinh(12.0 * i / (count - 1) - 6);
  return points;
}

// A product of bells, computed as it is read. Along axis a, counted from 0, the mean is a/2 and the deviation 1.
class Bells final : public Storage {
 public:
  Bells(size_t times, size_t axes, Vector points) : times_(times), axes_(axes), points_(std::move(points)) {}

  size_t size() const override { return times_ * std::llround(std::pow(points_.size(), axes_)); }
  void append(View /*values*/) override { FAIL("a report only reads"); }
  void read(size_t offset, Span values) const override {
    largest_read = std::max(largest_read, values.size());
    for (double& value : values) {
      value = 1;
      for (size_t axis = axes_, rest = offset++; axis-- > 0; rest /= points_.size())
        value *= bell(points_[rest % points_.size()], axis / 2.0, 1);
    }
  }

  mutable size_t largest_read = 0;

 private:
  size_t times_;
  size_t axes_;
  Vector points_;
};

Result bells(size_t times, size_t axes, size_t points) {
  Group group{"exact"};
  Variable density{"density", "density", {"t"}, {}, std::make_shared<Bells>(times, axes, stretched(points))};
  group.set_index("t", "updates", times, 0);
  for (size_t axis = 1; axis <= axes; ++axis)
    group.set_coordinate(density.dimensions.emplace_back(fmt::format("w{}", axis)), "weight", stretched(points));
  group.set(density);
  return {.groups = {group}, .attributes = {{"question", "density"}}};
}

Result with_markup_in_its_names() {
  Result result = testing::answer(filter);
  result.attributes["components"] = R"(["=1+1", "<b id='x'>a & \"b\"</b></svg></script>"])";
  result.attributes["problem"] = result.attributes["model"] = markup_name;
  result.warnings.push_back({markup_name, markup_name + "\xff\x01"});
  for (Group& group : result.groups) {
    for (Variable& variable : group.variables) variable.long_name = markup_name;
  }
  return result;
}

// One small problem for each question that draws figures of its own, and the titles to expect.
const std::vector<std::pair<std::string, Names>> questions{
    {R"(model = { kind = "diffusion", state = ["x"], drift = ["-x"], diffusion = [["1"]] }
        start = { at = 2, std = 0.5 }
        question = { kind = "density", until = 2, regions = ["x < 0"], methods = ["fokker_planck", "simulation"] })",
     {"Density at t = 2", "Density at t = 2, log scale", "Density of x over time: simulation", "region x &lt; 0"}},
    {R"(model = { kind = "diffusion", state = ["x", "y"], drift = ["-x", "x - y"], diffusion = [["1", "0"], ["0", "1"]] }
        question = { kind = "equilibrium", methods = ["fokker_planck"] }
        grid.tolerance = 0.05)",
     {"Density at equilibrium: fokker_planck", "Marginal density of y at equilibrium"}},
    {R"(model = { kind = "diffusion", state = ["x"], drift = ["-x"], diffusion = [["1"]] }
        start.at = 0
        question = { kind = "passage", until = 20, target = "x > 1", methods = ["fokker_planck"] })",
     {"Survival, log scale", "Density of the passage time"}},
    {R"(model = { kind = "lms", eigenvalues = [0.4, 4.0], noise_variance = 1 }
        start.at = 1
        question = { kind = "schedule", until = 50, controls = ["learning_rate", "momentum"] })",
     {"Schedules, best first", "Learning rate schedules", "Momentum at the knot"}}};

Result swept(const Scratch& scratch, const std::vector<SweepAxis>& axes) {
  Problem problem = Problem::from_text(filter);
  problem.set("question.methods", R"(["exact"])");
  return sweep(problem, axes, scratch.path() / "sweep.h5", {}, {.threads = 1});
}

}  // namespace

TEST_CASE("ticks are round numbers inside the range") {
  CHECK(tick_labels({0, 2000}, false) == Names{"0", "500", "1000", "1500", "2000"});
  CHECK(tick_labels({-0.31, 0.3}, false) == Names{"\u22120.3", "\u22120.2", "\u22120.1", "0", "0.1", "0.2", "0.3"});
  CHECK(tick_labels({0.5, 2e4}, true) == Names{"1", "10", "100", "1000", "10000"});
  CHECK(tick_labels({0.014, 0.5}, true) == Names{"0.02", "0.05", "0.1", "0.2", "0.5"});
}

TEST_CASE("any range gets a few labelled ticks") {
  for (const report::Extent range : {report::Extent(),
                                     {0, 0},
                                     {3, 3},
                                     {1, 1 + 1e-15},
                                     {5e-324, 1e-320},
                                     {1e-308, 1.7e308},
                                     {1e308, 1.7e308},
                                     {-1.7e308, 1.7e308}}) {
    for (const bool log : {false, true}) {
      CAPTURE(range.low);
      CAPTURE(log);
      const size_t count = tick_labels(range, log).size();
      CHECK(count >= 2);
      CHECK(count <= 12);
    }
  }
}

TEST_CASE("a curve's page holds the answer, each method with the simulation's band, and the problem") {
  const std::string page = report_html(testing::answer(filter));
  for (const char* part : {"At t = 200 the excess loss is", "<title>Excess loss</title>", ">exact<", ">simulation<",
                           "class=\"band\"", "t (updates)", "noise_variance = 1"})
    CHECK_MENTIONS(page, part);
  CHECK(occurrences(page, "<figure>") == 3);
  CHECK(occurrences(page, "http") == occurrences(page, "http://www.w3.org/2000/svg") + occurrences(page, "http-equiv"));
}

TEST_CASE("each question gets its own figures") {
  for (const auto& [problem, titles] : questions) {
    const std::string page = report_html(testing::answer(problem));
    for (const std::string& title : titles) CHECK_MESSAGE(occurrences(page, title + "</title>") == 1, title);
  }
}

TEST_CASE("a diverging result is marked as infinite, with its warning") {
  Problem problem = Problem::from_text(filter);
  problem.set("rule.learning_rate", "50");
  const std::string page = report_html(run(problem));
  CHECK_MENTIONS(page, "Triangles mark infinite values.");
  CHECK_MENTIONS(page, "lower rule.learning_rate");
  CHECK(occurrences(page, "nan") == 0);
}

TEST_CASE("thinning a long curve keeps a spike of one point") {
  report::Series series{.x = Vector(100'000), .y = Vector(100'000)};
  for (size_t i = 0; i < series.x.size(); ++i) series.x[i] = i;
  const auto drawn = [&] { return draw(report::LinePlot{.y = {"y", false, {0, 1}}, .series = {series}}).svg; };
  const std::string flat = drawn();
  series.y[54'321] = 1;
  CHECK(flat.size() < 12'000);
  CHECK(drawn() != flat);
}

TEST_CASE("users' text is escaped, and bytes that XML forbids are replaced") {
  CHECK(report::escaped("a<b>&\"'\u00e9") == "a&lt;b&gt;&amp;&quot;&#39;\u00e9");
  CHECK(report::escaped("\x01\xff\xc0\xaf\xe2\x82") == "\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD");
  CHECK(report::escaped("\u00e9\u00e9\u00e9", 2) == "\u00e9\u00e9\u2026");
  const std::string page = report_html(with_markup_in_its_names());
  CHECK(occurrences(page, "<b id") == 0);
  CHECK(occurrences(page, "</script>") == 1);
  CHECK_MENTIONS(page, "&lt;b id=&#39;x&#39;&gt;a &amp; &quot;b&quot;");
}

TEST_CASE("marginals integrate over a stretched grid, and the window stays on the mass") {
  const Result result = bells(2, 3, 81);
  const Group& group = result.groups[0];
  const Names axes{"w1", "w2", "w3"};
  const Vector& points = group.at("w1").values;
  Vector line;
  Vector plane;
  for (const double x : points) {
    line.push_back(bell(x, 0.5, 1));
    for (const double z : points) plane.push_back(bell(x, 0, 1) * bell(z, 1, 1));
  }
  CHECK(relative_error(report::marginal(group, axes, {"w2"}, {}), line) < 0.01);
  CHECK(relative_error(report::marginal(group, axes, {"w1", "w3"}, {}), plane) < 0.01);
  const report::Extent window = report::bulk(points, line);
  CHECK(window.low == near(-3.5, 0.2));
  CHECK(window.high == near(4.5, 0.2));
}

TEST_CASE("a huge result makes a small page, and is never read whole") {
  Result result = bells(100'000, 2, 101);
  for (int k = 0; k < 12; ++k) result.groups.push_back(result.groups[0]);
  result.attributes["problem"] = std::string(5'000'000, '"');
  result.warnings.assign(1000, {"code", std::string(1000, '<')});
  const std::string page = report_html(result);
  CHECK(page.size() < 4'000'000);
  CHECK_MENTIONS(page, "Left out to keep this page small");
  CHECK(dynamic_cast<const Bells&>(*result.groups[0].at("density").stored).largest_read <= 101);
  CHECK_MENTIONS(refusal([&] { table_csv(result, "exact"); }), "read the result file");
}

TEST_CASE("a sweep gets a map over two keys, and names values that are not numbers") {
  const Scratch scratch;
  const std::string map = report_html(
      swept(scratch, {{"rule.learning_rate", {"0.1", "0.01", "30", "1"}}, {"rule.momentum", {"0", "0.5", "0.9"}}}));
  for (const char* part : {"Excess loss at t = 200: exact", "<image", ">infinite<", "momentum = 0.5"})
    CHECK_MENTIONS(map, part);
  const Result named = swept(scratch, {{"rule.momentum", {"0", "adaptive"}}, {"question.until", {"10", "1000"}}});
  CHECK_MENTIONS(report_html(named), "1: adaptive.");
  CHECK_MENTIONS(report_html(named), "at the last time");
  CHECK_MENTIONS(table_csv(named, "exact"), "\nadaptive,1000,");
}

TEST_CASE("an empty result still makes a page") {
  CHECK_MENTIONS(report_html({.interrupted = true}), "No method finished.");
}

TEST_CASE("a table has a column for each entry, a block of rows for each grid, and every digit") {
  Group group{"optimal"};
  group.set_coordinate("t", "t", {0, 10});
  group.set_coordinate("knot", "knot", {0, 2.5, 10});
  group.set_index("component", "component", 2);
  group.set({"mean", "", {"t", "component"}, {1, 2, 0.1 + 0.2, inf}});
  group.set({"knot_rate", "", {"knot"}, {0.5, 0.25, 0}});
  group.set_scalar("objective", "", 7);
  CHECK(table_csv({.groups = {group}}, "optimal") ==
        "t,knot,mean[1],mean[2],knot_rate,objective\n"
        "0,,1,2,,7\n"
        "10,,0.30000000000000004,inf,,7\n"
        ",0,,,0.5,7\n"
        ",2.5,,,0.25,7\n"
        ",10,,,0,7\n");
  CHECK_MENTIONS(refusal([&] { table_csv({.groups = {group}}, "optimum"); }), "Did you mean optimal?");
}

TEST_CASE("no cell of a table reads as a formula") {
  Group group{"exact"};
  group.set_index("=key", "", 4, 0);
  group.set({"@value", "", {"=key"}, {1, 2, 3, -4}});
  const Result result{.groups = {group}, .attributes = {{"labels:=key", "-t\n\t+1\na,\"b\"\na;b"}}};
  CHECK(table_csv(result, "exact") == "'=key,'@value\n'-t,1\n\"' +1\",2\n\"a,\"\"b\"\"\",3\n\"a;b\",-4\n");
}

namespace {

// Runs in the page, after its own script, and leaves its findings on the body.
constexpr std::string_view inspection = R"html(<script>
addEventListener("load", () => {
  const faults = [];
  for (const figure of document.querySelectorAll("figure")) {
    const svg = figure.querySelector("svg");
    const link = figure.querySelector("a[download]");
    const saved = new DOMParser().parseFromString(decodeURIComponent(link.href.split(",")[1]), "image/svg+xml");
    if (saved.querySelector("parsererror") || !saved.querySelector("text")) faults.push("unsaved " + link.download);
    const frame = svg.getBoundingClientRect();
    for (const text of svg.querySelectorAll("text")) {
      const box = text.getBoundingClientRect();
      if (box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom)
        faults.push("clipped " + text.textContent);
    }
    for (const path of svg.querySelectorAll("path.curve")) {
      if (!(path.getTotalLength() > 0)) faults.push("blank " + link.download);
    }
  }
  for (const copy of copies) {
    if (copy.naturalWidth == 0) faults.push("undecoded image");
  }
  if (document.getElementById("x")) faults.push("text became markup");
  document.body.dataset.found = `${document.querySelectorAll("a[download]").length} figures, faults: [${faults}]`;
});
const copies = [...document.querySelectorAll("image")].map(image =>
  document.body.appendChild(Object.assign(new Image(), { src: image.getAttribute("href") })));
</script>)html";

bool has_chromium() { return std::system("command -v chromium >/dev/null") == 0; }

void check_in_browser(const Result& result) {
  const Scratch scratch;
  const std::string page = report_html(result);
  const auto path = scratch.write("page.html", page + std::string(inspection));
  // Chromium refuses to start as root with its sandbox on.
  const Outcome outcome = scratch.shell(fmt::format(
      "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
      "--disable-component-update --disable-sync --user-data-dir=profile $([ $(id -u) = 0 ] && echo --no-sandbox) "
      "--window-size=1200,900 --dump-dom 'file://{}' | grep -o 'data-found=\"[^\"]*\"'",
      path.string()));
  REQUIRE(occurrences(page, "<figure>") > 0);
  CHECK(outcome.out == fmt::format("data-found=\"{} figures, faults: []\"\n", occurrences(page, "<figure>")));
}

}  // namespace

TEST_CASE("in a browser every figure is drawn, fits its frame and can be saved" * doctest::skip(!has_chromium())) {
  const Scratch scratch;
  check_in_browser(with_markup_in_its_names());
  check_in_browser(run(Problem::from_file(source_folder() / "examples/diabetes_stability.toml")));
  check_in_browser(bells(1, 3, 41));
  for (const auto& question : questions) check_in_browser(testing::answer(question.first));
  check_in_browser(
      swept(scratch, {{"rule.learning_rate", {"0.01", "0.1", "1", "30"}}, {"rule.momentum", {"0", "0.5", "0.9"}}}));
}
