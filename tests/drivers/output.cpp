#include <bit>
#include <numeric>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

Result sample(size_t rows = 2, size_t columns = 3) {
  Group group{"zeta", 1.5};
  group.set_index("t", "time", rows, 0);
  group.set_index("component", "Gr\u00f6\u00dfe", columns);
  Vector numbers(rows * columns);
  std::iota(numbers.begin(), numbers.end(), 0.1);
  group.set({"mean", "mean weights", {"t", "component"}, numbers});
  group.set_scalar("limit", "a limit", inf);
  group.attributes["note"] = "";
  return {{group, {"alpha"}},
          {{"unstable", "One [odd] sentence."}, {"heavy_tail", "Another."}},
          true,
          {{"software_version", "0"}, {"problem", std::string(200'000, 'p')}}};
}

// As 0.1.0 wrote it, or as a user's annotation leaves it.
std::string unsealed(const std::filesystem::path& path) {
  const std::string bytes = contents(path);
  return bytes.substr(0, bytes.rfind("\nsgdcast crc32:"));
}

void check_same(const Result& got, const Result& expected) {
  CHECK(got.interrupted == expected.interrupted);
  CHECK((got.attributes == expected.attributes));
  CHECK(std::ranges::equal(got.warnings, expected.warnings,
                           [](const Warning& a, const Warning& b) { return a.code == b.code && a.text == b.text; }));
  REQUIRE(std::ranges::equal(got.groups, expected.groups, {}, &Group::name, &Group::name));
  for (const Group& group : expected.groups) {
    const Group& read = got.at(group.name);
    CHECK(read.seconds == group.seconds);
    CHECK((read.attributes == group.attributes));
    CHECK(read.variables.size() == group.variables.size());
    for (const Variable& variable : group.variables) {
      const Variable& other = read.at(variable.name);
      CHECK(other.long_name == variable.long_name);
      CHECK(other.dimensions == variable.dimensions);
      CHECK(other.read(0, other.size()) == variable.values);
    }
  }
}

TEST_CASE("a result comes back from its file unchanged") {
  const Scratch folder;
  save(sample(), folder.path() / "r.h5");
  check_same(load(folder.path() / "r.h5"), sample());
  CHECK(folder.listing() == "r.h5");
}

TEST_CASE("a large array stays in its file, and a reader keeps the old file when it is replaced") {
  const Scratch folder;
  const Result large = sample(2100, 2003);
  save(large, folder.path() / "r.h5");
  const Result held = load(folder.path() / "r.h5");
  const Variable& mean = held.at("zeta").at("mean");
  REQUIRE((mean.stored != nullptr));
  save(sample(), folder.path() / "r.h5");
  check_same(load(folder.path() / "r.h5"), sample());
  check_same(held, large);
  CHECK(mean.read(1999, 7000) == large.at("zeta").at("mean").read(1999, 7000));
}

TEST_CASE("a file that is overwritten in place is read afresh, and its earlier reader is told") {
  const Scratch folder;
  save(sample(2100, 2003), folder.path() / "r.h5");
  const Result other = sample(2200, 2003);
  save(other, folder.path() / "other.h5");
  const Result held = load(folder.path() / "r.h5");
  REQUIRE(folder.shell("cp other.h5 r.h5").status == 0);
  CHECK_MENTIONS(refusal([&] { held.at("zeta").at("mean").read(0, 1); }), "has changed since it was opened");
  check_same(load(folder.path() / "r.h5"), other);
}

TEST_CASE("a result whose arrays do not fit their dimensions is not saved") {
  const Scratch folder;
  Result result = sample();
  result.groups[0].set({"mean", "", {"t"}, {1, 2, 3}});
  CHECK_MENTIONS(refusal([&] { save(result, folder.path() / "r.h5"); }), "zeta/mean");
  CHECK(folder.listing().empty());
}

TEST_CASE("truncated and foreign files are refused") {
  const Scratch folder;
  const auto reading = [&](std::string_view bytes) { return refusal([&] { load(folder.write("bad.h5", bytes)); }); };
  Result result = sample();
  result.attributes.erase("problem");
  save(result, folder.path() / "r.h5");
  const std::string whole = unsealed(folder.path() / "r.h5");
  for (size_t size = 0; size < whole.size(); size += 97) CHECK_MENTIONS(reading(whole.substr(0, size)), "cut short");
  CHECK_MENTIONS(reading("x,y\n1,2\n"), "not an HDF5 file");
  CHECK_MENTIONS(refusal([&] { load(folder.path() / "none.h5"); }), "No such file");
  CHECK_MENTIONS(refusal([&] { load(folder.path()); }), "is a folder");
  save({}, folder.path() / "r.h5");
  CHECK_MENTIONS(reading(contents(folder.path() / "r.h5")), "not a result of sgdcast");
}

TEST_CASE("a changed bit anywhere is noticed, or changes nothing") {
  const Scratch folder;
  Result result = sample();
  result.attributes["problem"] = "short";
  save(result, folder.path() / "r.h5");
  const std::string whole = contents(folder.path() / "r.h5");
  for (size_t back = 1; back <= whole.size(); back += back < 40 ? 1 : 97) {
    std::string bytes = whole;
    bytes[bytes.size() - back] ^= 4;
    const std::string error = refusal([&] { check_same(load(folder.write("bad.h5", bytes)), result); });
    if (!error.empty() || back > 24) CHECK_MENTIONS(error, "is a damaged result file");
  }
}

TEST_CASE("without a seal, a damaged index of chunks does not read as zeros") {
  const Scratch folder;
  save(sample(30'000), folder.path() / "r.h5");
  const Vector mean = sample(30'000).at("zeta").at("mean").values;
  const std::string whole = unsealed(folder.path() / "r.h5");
  for (size_t offset = 24; offset < 140; offset += 4) {
    std::string bytes = whole;
    bytes.at(whole.rfind("TREE") + offset) ^= 64;
    refusal([&] { CHECK((load(folder.write("bad.h5", bytes)).at("zeta").at("mean").values == mean)); });
  }
}

TEST_CASE("without a seal, a changed bit in a number is noticed, in a small array and in a large one") {
  const Scratch folder;
  for (const size_t rows : {2, 30'000}) {
    save(sample(rows), folder.path() / "r.h5");
    for (const double number : {1.5, 4 + 0.1}) {  // The seconds, and an entry of the mean.
      std::string bytes = unsealed(folder.path() / "r.h5");
      const auto pattern = std::bit_cast<std::array<char, 8>>(number);
      bytes.at(bytes.find(pattern.data(), 0, pattern.size())) ^= 1;
      folder.write("bad.h5", bytes);
      // In a process of its own, since HDF5 1.10 leaks a header that fails its checksum.
      CHECK_MENTIONS(folder.shell("sgdcast show bad.h5").error, "is a damaged result file");
    }
  }
}

TEST_CASE("files of format 1 are still read, and their problems still give their answers") {
  const std::vector<std::array<std::string, 3>> fixtures{{"format1/curve", "curve", "excess_loss"},
                                                         {"format1/stability", "stability", "max_rate"},
                                                         {"format1/density", "density", "region_mass"},
                                                         {"format1/equilibrium", "equilibrium", "covariance"},
                                                         {"format1/passage", "passage", "mean_time"},
                                                         {"format1/schedule", "schedule", "objective"},
                                                         {"release_0.2/spectrum", "spectrum", "decay_rate"},
                                                         {"release_0.2/action", "action", "action"},
                                                         {"release_0.2/filter", "curve", "mse"},
                                                         {"release_0.2/ode", "schedule", "objective"}};
  for (const auto& [name, question, headline] : fixtures) {
    INFO(name);
    const std::filesystem::path stem = source_folder() / "tests/fixtures" / name;
    const Result stored = load(stem.string() + ".h5");
    CHECK(stored.attributes.at("question") == question);
    CHECK_MENTIONS(summary_text(stored), stored.groups.at(0).name);
    for (const Problem& problem :
         {Problem::from_file(stem.string() + ".toml"), Problem::from_text(stored.attributes.at("problem"))}) {
      const Result fresh = run(problem);
      // Grids may be chosen differently, within the problems' tolerance.
      CHECK(relative_error(fresh.groups.at(0).at(headline).values, stored.groups[0].at(headline).values) < 0.01);
      for (const Group& group : stored.groups) {
        for (const Variable& variable : group.variables)
          CHECK(fresh.at(group.name).at(variable.name).dimensions == variable.dimensions);
      }
    }
  }
}

}  // namespace
}  // namespace sgdcast::testing
