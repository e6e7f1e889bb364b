#include "support.hpp"

namespace sgdcast::testing {
namespace {

TEST_CASE("a group replaces a variable of the same name, and knows its shape from the coordinates") {
  Group group{"exact"};
  group.set_index("row", "row", 2, 0);
  group.set_coordinate("t", "time", {1, 2, 4});
  group.set_scalar("table", "first", 7);
  group.set({"table", "second", {"row", "t"}, {1, 2, 3, 4, 5, 6}});
  CHECK(group.variables.size() == 3);
  CHECK(group.at("row").values == Vector{0, 1});
  CHECK(group.at("row").is_coordinate());
  CHECK_FALSE(group.at("table").is_coordinate());
  CHECK(group.shape(group.at("table")) == std::vector<size_t>{2, 3});
  CHECK(group.at("table").read(4, 2) == Vector{5, 6});
  CHECK_THROWS_AS(group.at("table").read(5, 2), std::out_of_range);
}

TEST_CASE("what a result lacks is null to find, and an error to ask for") {
  const Result result{{Group{"exact"}}, {{"unstable", "text"}}};
  CHECK(result.find("simulation") == nullptr);
  CHECK(result.at("exact").find("mean") == nullptr);
  CHECK_THROWS_AS(result.at("simulation"), std::out_of_range);
  CHECK_THROWS_AS(result.at("exact").at("mean"), std::out_of_range);
  CHECK(result.warned("unstable"));
  CHECK_FALSE(result.warned("heavy_tail"));
}

}  // namespace
}  // namespace sgdcast::testing
