// From a table to the rows of a model.
#include "problem/data.hpp"

#include <fmt/format.h>

#include <numeric>
#include <random>

#include "support.hpp"

namespace sgdcast::testing {
namespace {

struct Prepared : TrainingData {
  Setup setup;
  std::string resolved;

  const Preparation& done() const { return *setup.preparation; }
  Vector input(size_t j) const {
    Vector column;
    for (size_t i = 0; i < training.inputs.rows; ++i) column.push_back(training.inputs(i, j));
    return column;
  }
  std::string warnings() const {
    std::string all;
    for (const Warning& warning : setup.warnings) all += warning.text + "\n";
    return all;
  }
};

Prepared prepared(std::string_view csv, const std::string& keys = "", DataNeeds needs = {},
                  std::string_view test = "") {
  const Scratch folder;
  folder.write("d.csv", csv);
  folder.write("t.csv", test);
  const Node root = parse_toml("[model]\ndata = 'd.csv'\n" + keys + (test.empty() ? "" : "\ntest_data = 't.csv'"), "");
  Node resolved;
  const Section model(root, resolved, "model");
  Prepared data;
  static_cast<TrainingData&>(data) = divide(model, read_examples(model, folder.path(), needs, data.setup),
                                            needs.takes_classes ? Targets::classes : Targets::numbers, data.setup);
  data.resolved = write_toml(resolved);
  return data;
}

TEST_CASE("text is encoded in its place, by sorted levels, and is not standardised") {
  const Prepared data =
      prepared("soil,x,wet,y\nsand,1,yes,0\nclay,3,no,1\nloam,1,no,2\nsand,3,yes,3\nclay,1,no,4\nloam,3,no,5\n",
               "standardize = true");
  CHECK(data.training.feature_names == Names{"soil=clay", "soil=loam", "soil=sand", "x", "wet=yes"});
  CHECK(data.input(2) == Vector{1, 0, 0, 1, 0, 0});
  CHECK(data.input(3) == Vector{-1, 1, -1, 1, -1, 1});
  CHECK(data.input(4) == Vector{1, 0, 0, 1, 0, 0});
  CHECK(data.done().inputs[3].mean == 2);
  CHECK(data.warnings().empty());
  CHECK_MENTIONS(prepared("k,y\nCaf\u00e9,1\nb,2\ncafe\u0301.,3\n", "categorical = 'k'").warnings(), "look alike");
  CHECK(prepared("x,y\n1,TRUE\n2,FALSE\n").training.targets.values == Vector{1, 0});
}

TEST_CASE("codes are levels on request, in the order of their values") {
  const Prepared codes = prepared("line,y\n10,1\n2,2\n2.0,3\n7,4\n-1,5\n", "categorical = ['Line']\nmissing = [-1]");
  CHECK(codes.training.feature_names == Names{"line=2", "line=7", "line=10"});
  CHECK(codes.input(0) == Vector{0, 1, 1, 0});
  const std::string doors = "doors,y\n2,1\n3,2\n5more,3\n2,4\n";
  CHECK_MENTIONS(refusal([&] { prepared(doors); }), "model.categorical");
  CHECK(prepared(doors, "categorical = 'doors'").input(2) == Vector{0, 0, 1, 0});
}

TEST_CASE("missing values are the usual marks and those listed, and none is guessed") {
  const std::string csv = "x,y\n1,2\n-999.0,3\nn.d.,4\n1e99,5\n-1.#IND00,6\nnan(snan),7\n1.#QNAN,8\n2,9\n";
  const Prepared data = prepared(csv, "missing = [-999, 'n.d.', 1e99]");
  CHECK(data.done().training_rows == std::vector<size_t>{0, 7});
  CHECK_MENTIONS(data.warnings(), "x lacks 6");
  CHECK(prepared(csv, "missing = ['n.d.', '1e99']").input(0) == Vector{1, -999, 2});
}

TEST_CASE("what is left out is named in a warning, and costs no rows") {
  const Prepared data = prepared(
      ",Unnamed: 0,Gr\u00d6\u00dfe  (m),who,one,ID,day,week,y\n0,0,1,a,1,7,5 Jan 2021,1,2\n1,1,NA,,1,8,,2,4\n"
      "2,0,5,c,1,9,5 Jan 2021,3,6\nTotal,,6,,3,,,,12\n",
      "target = ' Y'");
  CHECK(data.training.inputs.values == Vector{1, 1, 5, 3});
  CHECK(data.training.lines == std::vector<size_t>{2, 4});
  for (const char* part :
       {"line 5", "1 of 3 rows for a missing value (line 3)",
        "column1 (row numbers), Unnamed: 0 (row numbers), who (2 levels in 2 rows), ID (row numbers), "
        "day (dates) and one (constant)"})
    CHECK_MENTIONS(data.warnings(), part);
  CHECK(prepared("index,y\n1.33,1\n1.5,2\n").input(0) == Vector{1.33, 1.5});
  CHECK_MENTIONS(refusal([] { prepared("d,y\n2021-01-05,1\n2021-01-05,2\n", "features = 'd'"); }), "holds dates");
}

TEST_CASE("a column that nobody asked for does not cost most of the rows") {
  const std::string csv = "x,note,rare,y\n1,,,1\n2,a,,2\n3,,7,3\n4,b,,4\n5,,8,5\n6,a,,6\n7,,,7\n8,b,,8\n9,,,9\n";
  const Prepared data = prepared(csv);
  CHECK(data.training.inputs.values == Vector{1, 2, 3, 4, 5, 6, 7, 8, 9});
  CHECK_MENTIONS(data.warnings(), "note (too many gaps) and rare (too many gaps)");
  CHECK(prepared(csv, "features = ['x', 'rare']").input(0) == Vector{3, 5});
  CHECK(prepared(csv, "categorical = 'note'").input(0) == Vector{2, 4, 6, 8});
  // Each of the two would leave most rows, but not both.
  const Prepared two = prepared("x,p,q,y\n1,,a,1\n2,,b,2\n3,a,,3\n4,b,,4\n5,a,a,5\n6,b,b,6\n");
  CHECK(two.training.feature_names == Names{"x", "p=b"});
}

TEST_CASE("without an intercept a constant column is the bias") {
  const Prepared data = prepared("x,two,zero,y\n1,2,0,1\n3,2,0,2\n", "standardize = true", {.has_intercept = false});
  CHECK(data.training.inputs.values == Vector{-1, 2, 1, 2});
}

TEST_CASE("the test rows take the training rows' scale and levels, by name") {
  const std::string csv = "a,flat,kind,y\n1,5,p,10\n3,5,q,30\n1,5,r,10\n3,5,p,30\n1,5,q,10\n3,5,r,30\n";
  const Prepared data = prepared(csv, "standardize = true\nstandardize_target = true", {},
                                 "Y,extra,kind,flat,a\n50,1,r,7,100\n20,1,new,5,2\n");
  CHECK(data.input(0) == Vector{-1, 1, -1, 1, -1, 1});
  CHECK(data.test.inputs.values == Vector{98, 2, 0, 0, 1, 0, 0, 0, 0, 0});
  CHECK(data.test.targets.values == Vector{3, 0});
  CHECK_MENTIONS(data.warnings(), "In column kind, only test_data has these, so they are encoded as zeros: new.");
  CHECK(prepared(csv, "", {}, "9,6,q,1\n").test.inputs.values == Vector{9, 6, 0, 1, 0});
  CHECK_MENTIONS(refusal([&] { prepared(csv, "", {}, "a,flat,sort,y\n1,2,p,3\n"); }), "no column kind");
}

TEST_CASE("the split is pinned") {
  // The first outputs of SplitMix64 from the state 0.
  CHECK(row_hash(0, 0) == 0xE220A8397B1DCDAFU);
  CHECK(row_hash(1, 0) == 0x6E789E6AA1B965F4U);
  std::string csv = "x,y\n";
  for (int i = 0; i < 12; ++i) csv += fmt::format("{},{}\n", i == 1 ? "" : std::to_string(i), i < 9 ? 0 : 1);
  using Rows = std::vector<size_t>;
  CHECK(prepared(csv, "test_fraction = 0.3").done().held_out_rows == Rows{2, 4, 6});
  CHECK(prepared(csv, "test_fraction = 0.3\nsplit_seed = 7", {.takes_classes = true}).done().held_out_rows ==
        Rows{3, 7, 10});
  CHECK(prepared(csv, "test_fraction = 0.3\nsplit = 'last'").done().held_out_rows == Rows{9, 10, 11});
  CHECK_MENTIONS(prepared(csv, "test_fraction = 0.3").resolved, "split = \"random\"\nsplit_seed = 0");
}

TEST_CASE("a stratified split has the size asked for, is near each class's share, and trains on every class") {
  std::mt19937 random(1);
  for (std::uint32_t seed = 0; seed < 200; ++seed) {
    std::vector<size_t> classes;
    std::vector<size_t> sizes(2 + random() % 4);
    for (size_t k = 0; k < sizes.size(); ++k)
      classes.insert(classes.end(), sizes[k] = k == 0 ? 30 : 1 + random() % 30, k);
    std::vector<size_t> rows(classes.size());
    std::iota(rows.begin(), rows.end(), 0);
    const Split split{0.05 * static_cast<double>(1 + random() % 10), true, true, seed};
    const std::vector<bool> is_held = held_out(split, rows, classes);
    std::vector<size_t> held(sizes.size());
    for (const size_t row : rows) held[classes[row]] += is_held[row] ? 1 : 0;
    REQUIRE(static_cast<size_t>(std::ranges::count(is_held, true)) == split.count(rows.size()));
    for (size_t k = 0; k < sizes.size(); ++k) {
      CHECK(held[k] < sizes[k]);
      CHECK(std::abs(held[k] - split.fraction * sizes[k]) < 0.5 + 0.5 * sizes.size());
    }
  }
}

TEST_CASE("least squares trains on the training rows alone") {
  const auto largest = [](const std::string& keys) {
    return scalar(answer("question = { kind = 'stability', methods = ['exact'] }\n[model]\nkind = 'least_squares'\n"
                         "intercept = false\ndata = [[1, 0], [-1, 1], [1, 2], [100, 3]]\n" +
                         keys),
                  "exact", "largest_eigenvalue");
  };
  CHECK(largest("test_fraction = 0.25\nsplit = 'last'") == near(1, 1e-12));
  CHECK_MENTIONS(refusal([&] { largest("separator = ';'"); }), "would be ignored");
  CHECK_MENTIONS(refusal([&] { largest("split = 'last'"); }), "would be ignored");
  CHECK_MENTIONS(refusal([&] { largest("test_fraction = 1"); }), "no row is left");
}

TEST_CASE("a table that cannot serve says where and why") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"x,y\n1,2\nabout 3,4\n5,6\n", "line 3: \"about 3\" in column x"},
      {"x,y\n1,2\n1e60,4\n", "line 3: 1e+60"},
      {"x\ty\n1,234\t2\n2,345\t1\n", "line 2: 1,234 in column x"},
      {"x,y,note\n1,2,a\n3,4,b\n", "such as y"},
      {"x,y,z\n1,2,\n3,4,\n", "column z is empty"},
      {"x,y\n1,2\n1,4\n", "x (constant)"},
      {"x,y\n1,\n,4\n", "every row has a missing value"},
      {"y\n1\n2\n", "needs a feature"}};
  for (const auto& [bytes, cause] : cases) CHECK_MENTIONS(refusal([&] { prepared(bytes); }), cause);
  CHECK(prepared("x\ty\n1,234\t2\n2,345\t1\n", "decimal = ','").input(0)[0] == 1.234);
  CHECK_MENTIONS(refusal([] { prepared("x,x,y\n1,2,3\n", "features = ['x']"); }), "both named x");
  CHECK_MENTIONS(refusal([] { prepared("x,price\n1,2\n", "target = 'prise'"); }), "Did you mean price?");
  CHECK_MENTIONS(refusal([] { prepared("a,b,y\n1,2,3\n4,5,6\n", "", {.most_features = 1}); }), "it has 2 features");
}

TEST_CASE("a fault in the classes or in the test file is put down to its place") {
  const Scratch folder;
  const auto reading = [&](const std::string& training, const std::string& test) {
    folder.write("train.csv", "x,y,kind\n" + training);
    folder.write("test.csv", "x,y,kind\n" + test);
    return run(
        Problem::from_text("model = { kind = 'network', layers = [2, 2], output = 'softmax', data = 'train.csv', "
                           "test_data = 'test.csv' }\n"
                           "rule.learning_rate = 0.1\nquestion = { kind = 'curve', times = [1] }",
                           folder.path()));
  };
  const std::string clean = "1,4,cat\n2,5,dog\n3,7,cat\n5,1,dog\n";
  CHECK_MENTIONS(refusal([&] { reading(clean, "1,1,cat\n2,2,Dog\n"); }), "\"Dog\" on line 3 of test_data");
  CHECK_MENTIONS(refusal([&] { reading(clean + "1,1,Cat\n", clean); }), "\"Cat\" on line 6 (1 in all)");
  CHECK_MENTIONS(refusal([&] { reading("1,2,ok\n2,3,ok\n", "1,1,ok\n"); }), "kind is \"ok\" in every row");
  CHECK_MENTIONS(reading(clean, "1,1,cat\n,3,dog\n2,2,dog\n").warnings.at(0).text, "1 of 3 rows of test_data");
  const std::string grades = "1,4,None\n2,5,Mild\n3,7,None\n";
  CHECK(reading(grades, grades).attributes.at("classes") == R"(["Mild", "None"])");
  CHECK(reading(grades, grades).warnings.empty());
}

}  // namespace
}  // namespace sgdcast::testing
