#include "table/csv.hpp"

#include <fmt/format.h>

#include "core/names.hpp"
#include "least_squares/least_squares.hpp"
#include "questions/read.hpp"
#include "support.hpp"
#include "table/csv_number.hpp"
#include "table/text_file.hpp"

namespace sgdcast::testing {
namespace {

using namespace std::string_literals;

// A table as "name=value,value name=...", with "?" for a missing value, and "!" for a column that cannot be used.
std::string table(const std::string& bytes, const CsvOptions& options = {}) {
  std::string text;
  for (const Column& column : parse_csv(decode_text(text_bytes(bytes)), options).columns) {
    text += (text.empty() ? "" : " ") + column.name + (column.fault.empty() ? "=" : "!");
    for (size_t i = 0; i < column.values.size() && column.fault.empty(); ++i) {
      const double value = column.values[i];
      text += i > 0 ? "," : "";
      text += std::isnan(value) ? "?" : column.is_text ? column.labels[size_t(value)] : fmt::format("{}", value);
    }
  }
  return text;
}

std::string utf16(std::string_view ascii, bool big_endian) {
  std::string bytes = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char c : ascii) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

Setup loaded(std::string_view csv, std::string_view keys = "") {
  const Scratch folder;
  folder.write("d.csv", csv);
  const std::string toml = "question.kind = 'stability'\n[model]\nkind = 'least_squares'\ndata = 'd.csv'\n";
  return read_setup(Problem::from_text(toml + std::string(keys), folder.path()).source());
}

const Dataset& rows(const Setup& setup) { return dynamic_cast<const LeastSquares&>(*setup.model.quadratic).data(); }

TEST_CASE("one table reads the same however it was saved") {
  for (const std::string& bytes : {
           "x,y\n1.5,-2\n1234.25,4\n"s,
           "x,y\r\n1.5,-2\r\n1234.25,4"s,
           "x,y\r1.5,-2\r1234.25,4\r"s,
           "x,y\r\r\n1.5,-2\r\r\n1234.25,4\r\r\n\x1a"s,
           "\xef\xbb\xbfx,y\n1.5,-2\n1234.25,4\n"s,
           utf16("x\ty\r\n1.5\t-2\r\n1234.25\t4\r\n", false),
           utf16("x,y\n1.5,-2\n1234.25,4\n", true),
           "x;y\n1,5;-2\n1.234,25;4\n"s,
           "sep=;\nx;y\n1,5;-2\n1 234,25;4\n"s,
           "x|y\n1.5|-2\n1'234.25|4\n"s,
           "  x    y\n  1.5 \t-2  \n1234.25 4\n"s,
           "x\ty\n1.5\t-2\n1 234.25\t4\n"s,
           "Some results of mine\nx y\n1.5 -2\n# 7 8\n1234.25 4\n"s,
           "# made on a Monday\n# x y\n1.5e+00 -2.0e+00\n1.23425e+03 4.0e+00\n"s,
           "\"x\",\"y\"\n\"1,5\",\"-2\"\n\"1234,25\",\"4\"\n"s,
           "x , y\n $1.50 , (2) \n\"$1,234.25\" , +4\n"s,
           "x,y\n150%,\u22122\n=\"1234.25\",\u00a04\n"s,
           "x,y,,\n1.5,-2,,\n,,,\n\n1234.25,4,,\n,,,\n"s,
           "My results,\n\nx,y\n1.5,-2\n1234.25,4\n"s,
           "Exported,2024\nx,y\n1.5,-2\n1234.25,4\n"s,
           "# made by a, b\n# on Monday\nx,y\n1.5,-2\n1234.25,4\n"s,
           "x,y\ncm,kg\n1.5,-2\n1234.25,4\n"s,
           "x,y\n1.5,-2\nx,y\n1234.25,4\nTotal,2\nSource: our own\n"s,
       }) {
    INFO(bytes);
    CHECK(table(bytes) == "x=1.5,1234.25 y=-2,4");
  }
}

TEST_CASE("names and text keep their characters") {
  CHECK(table("Gr\xf6\xdf"
              "e;y\n1;2\n") == "Gr\u00f6\u00dfe=1 y=2");
  CHECK(table("\"a \"\"b\"\", c\",t,y\n1,\"two\nlines\",2\n3,5\" nail,4\n") ==
        "a \"b\", c=1,3 t=two\nlines,5\" nail y=2,4");
  CHECK(parse_csv("t,y\n\"a\nb\",1\n\nc,2\n").lines == std::vector<size_t>{2, 5});
}

TEST_CASE("the header is told from the data") {
  CHECK(table("1,2\n3,4\n") == "column1=1,3 column2=2,4");
  CHECK(table("a,1,2\nb,3,4\n") == "column1=a,b column2=1,3 column3=2,4");
  CHECK(table("0,1,2\n5,6,8\n0,1,2\n") == "0=5,0 1=6,1 2=8,2");
  CHECK(table("land,2019,2020,2021\nA,1,2,3\nB,4,5,6\n") == "land=A,B 2019=1,4 2020=2,5 2021=3,6");
  CHECK(table("Spectra\n400,500,600,y\n1,2,3,4\n5,6,7,8\n") == "400=1,5 500=2,6 600=3,7 y=4,8");
  CHECK(table("x,y\n\"1\",5,6\n\"2\",7,8\n") == "column1=1,2 x=5,7 y=6,8");
  CHECK(table("400,500\n1,2\n", {.header = true}) == "400=1 500=2");
  CHECK(table("0,1,2\n5,6,8\n", {.header = false}) == "column1=0,5 column2=1,6 column3=2,8");
}

TEST_CASE("no row of data is taken for a heading or a total") {
  CHECK(table("x,y,note\n1,2,\n3,4,a\n5,6,b\n") == "x=1,3,5 y=2,4,6 note=?,a,b");
  CHECK(table("1,2,\n3,4,5\n6,7,8\n") == "column1=1,3,6 column2=2,4,7 column3=?,5,8");
  CHECK(table("x,y,z\n0,1,2\n3,4,5\n") == "x=0,3 y=1,4 z=2,5");
  CHECK(table("grade,y\ngood,1\naverage,2\npoor,3\naverage,4\n") == "grade=good,average,poor,average y=1,2,3,4");
  CHECK(table("name,y\nAda,1\nBo,3\nAverage,2\nTotal,4\n") == "name=Ada,Bo y=1,3");
  CHECK(table("x,y\n1,NA\n?,2\n#DIV/0!,3\n4,5\n") == "x=1,?,?,4 y=?,2,3,5");
}

TEST_CASE("what is not plainly a number is not read as one") {
  for (const char* cell : {"1.2.3", "12,34.5", "1 2", "0x10", "1e", "1e999", "inf", "--1", "(-1)", "2024-01-02", "1/2",
                           "10:30", "5 kg", "<5", "1-2", "0,123.4", "$", "%"}) {
    INFO(cell);
    CHECK_FALSE(is_number(cell));
  }
}

TEST_CASE("a number with two readings is settled by its neighbours, or else refused") {
  CHECK(table("x;y\n1.234;2,5\n2.345;1\n") == "x=1234,2345 y=2.5,1");
  CHECK(table("x;y\n1.234;2.5\n2.345;1\n") == "x=1.234,2.345 y=2.5,1");
  CHECK(table("x,y\n1.234,2\n2.345,1\n") == "x=1.234,2.345 y=2,1");
  CHECK(table("x;y\n1.234;2\n2.345;1\n") == "x! y=2,1");
  CHECK(table("x;y\n1.5;2\n2,5;1\n") == "x! y=2,1");
  CHECK_MENTIONS(refusal([] { loaded("x\ty\n1,234\t2\n2,345\t1\n"); }), "line 2: 1,234 in column x");
  CHECK(rows(loaded("x\ty\n1,234\t2\n2,345\t1\n", "decimal = ','")).inputs(0, 0) == 1.234);
}

TEST_CASE("a file that cannot be read says where and why") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "the file is empty"},
      {"x,y\n", "no row of numbers"},
      {"PK\x03\x04....", "workbook"},
      {"x,y\n1,\0\n"s, "not text"},
      {"x,y\n1,2\n\"3,4\n", "line 3: a quote"},
      {"x,y\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells"},
      {"x,y\n1,5,2\n3,25,4\n", "decimal comma"},
      {"x,y\n1,2\nabout 3,4\n5,6\n", "line 3: \"about 3\" in column x"},
      {"x,y\n1,2\n1e60,4\n", "line 3: 1e+60"},
      {"x,y,note\n1,2,a\n3,4,b\n", "such as y"},
      {"x,y,z\n1,2,\n3,4,\n", "column z is empty"},
      {"x,y\n1,2\n1,4\n", "x (constant)"},
      {"x,y\n1,\n,4\n", "every row has a missing value"},
      {"y\n1\n2\n", "needs a numeric feature"},
      {std::string(5000, ',') + "1\n", "5000 columns"}};
  for (const auto& [bytes, cause] : cases) CHECK_MENTIONS(refusal([&] { loaded(bytes); }), cause);
  CHECK_MENTIONS(refusal([] { loaded("x,x,y\n1,2,3\n", "features = ['x']"); }), "both named x");
  CHECK_MENTIONS(refusal([] { loaded("x,price\n1,2\n", "target = 'prise'"); }), "Did you mean price?");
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

TEST_CASE("a table of too many cells is refused before any is parsed") {
  const std::string row = std::string(4000, ',') + "1\n";
  CHECK_MENTIONS(refusal([&] { parse_csv(row + std::string(8000, '\n')); }), "over the limit of 30000000 cells");
}

TEST_CASE("one word beyond ASCII is decoded, however late it comes") {
  const std::string plain(2'000'000, 'a');
  CHECK(decode_text(plain + "\u00e9\U0001F600").substr(plain.size()) == "\u00e9\U0001F600");
  CHECK(decode_text(plain + "\xe9 ").substr(plain.size()) == "\u00e9 ");
  CHECK(decode_text(plain + "\x80 \x93").substr(plain.size()) == "\u20ac \u201c");
  CHECK(decode_text(utf16(plain, false) + "\x3d\xd8\x00\xde"s).ends_with("a\U0001F600"));
}

TEST_CASE("a problem file is decoded like a table") {
  const Scratch folder;
  const std::string toml = "model = { kind = 'lms', eigenvalues = [1] }\rquestion.kind = 'stability'\r\n";
  for (const std::string& bytes : {"# caf\xe9 \x80\n" + toml, utf16(toml, false), toml + "\x1a"})
    CHECK(Problem::from_file(folder.write("p.toml", bytes)).resolved() == Problem::from_text(toml).resolved());
}

TEST_CASE("names match whatever their case, in any script") {
  CHECK(folded(" \u0394T\u00a0 (\u041c) ") == "\u03b4t (\u043c)");
  CHECK(printable("\u00e9\u00e9\x1b\xff\u00e9", 4) == "\u00e9\u00e9 \ufffd...");
}

TEST_CASE("what is left out is named in a warning") {
  const Setup setup = loaded(",Gr\u00d6\u00dfe  (m),who,one,y\n0,1,a,1,2\n1,NA,b,1,4\n2,5,c,1,6\nTotal,6,,3,12\n",
                             "intercept = false\nstandardize = true\ntarget = ' Y'");
  CHECK(rows(setup).inputs.values == Vector{-1, 1});
  CHECK(rows(setup).targets.values == Vector{2, 6});
  CHECK(rows(setup).lines == std::vector<size_t>{2, 4});
  REQUIRE(setup.warnings.size() == 3);
  CHECK_MENTIONS(setup.warnings[0].text, "line 5");
  CHECK_MENTIONS(setup.warnings[1].text, "1 of 3 rows for a missing value (line 3)");
  CHECK_MENTIONS(setup.warnings[2].text, "column1 (row numbers), who (text) and one (constant)");
  CHECK(rows(loaded("Gr\u00d6\u00dfe  (m),y\n1,2\n3,4\n", "target = 'gr\u00f6\u00dfe (M)'")).targets.values ==
        Vector{1, 3});
}

}  // namespace
}  // namespace sgdcast::testing
