#include <fmt/format.h>

#include <random>

#include "core/names.hpp"
#include "support.hpp"
#include "table/cell.hpp"
#include "table/files.hpp"
#include "table/formats.hpp"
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
           "#gain high,filter off\n%no,space\nx,y\n1.5,-2\n1234.25,4\n"s,
           "%x,y\n1.5,-2\n%7,8\n1234.25,4\n"s,
           "'x','y'\n'1.5','-2'\n'1,234.25','4'\n"s,
           "x,y\n'1.5,'-2\n'1234.25,'4\n"s,
           "Model,SC-1\nLength,2\nGain,5\nUnits,V\n\nx,y\n1.5,-2\n1234.25,4\n"s,
           "x,y\ncm,kg\n1.5,-2\nx,y\ncm,kg\n1234.25,4\n"s,
           "x,y\n1.5,-2\npaused, resumed\n1234.25,4\n"s,
           "x,y\n1.5,-2\n\nX,Y\n1234.25,4\n"s,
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
  CHECK(table("t,y\n'a, b',1\nit's,2\n'O'Neill',3\n'it''s so',4\n") == "t=a, b,it's,O'Neill,it's so y=1,2,3,4");
  CHECK(parse_csv("t,y\n\"a\nb\",1\n\nc,2\n").lines == std::vector<size_t>{2, 5});
}

TEST_CASE("the header is told from the data") {
  CHECK(table("1,2\n3,4\n") == "column1=1,3 column2=2,4");
  CHECK(table("a,1,2\nb,3,4\n") == "column1=a,b column2=1,3 column3=2,4");
  CHECK(table("0,1,2\n5,6,8\n0,1,2\n") == "0=5,0 1=6,1 2=8,2");
  CHECK(table("land,2019,2020,2021\nA,1,2,3\nB,4,5,6\n") == "land=A,B 2019=1,4 2020=2,5 2021=3,6");
  CHECK(table("Spectra\n400,500,600,y\n1,2,3,4\n5,6,7,8\n") == "400=1,5 500=2,6 600=3,7 y=4,8");
  CHECK(table("x,y\n\"1\",5,6\n\"2\",7,8\n") == "column1=1,2 x=5,7 y=6,8");
  CHECK(table("x y\n8 5 6\n3 7 8\n") == "column1=8,3 x=5,7 y=6,8");
  CHECK(table("\"x\",\"y\"\n\"8\",5,6\n\"3\",7,8\n") == "column1=8,3 x=5,7 y=6,8");
  CHECK(table("900,700,500\n1,2,3\n2,1,1\n3,3,2\n1,2,2\n") == "900=1,2,3,1 700=2,1,3,2 500=3,1,2,2");
  CHECK(table("1,2,3\n2,3,4\n3,4,5\n4,5,6\n5,6,7\n").starts_with("column1=1,2,"));
  CHECK(table("#,x,y\n1,5,6\n2,7,8\n") == "#=1,2 x=5,7 y=6,8");
  CHECK(table("cap,smell\nred,foul\nred,mild\n") == "cap=red,red smell=foul,mild");
  CHECK(table("red;foul\nred;mild\n") == "column1=red,red column2=foul,mild");
  CHECK(table("400,500\n1,2\n", {.header = true}) == "400=1 500=2");
  CHECK(table("0,1,2\n5,6,8\n", {.header = false}) == "column1=0,5 column2=1,6 column3=2,8");
}

TEST_CASE("the names that are asked for show the header") {
  CHECK(table("cm,kg\nx,y\n1,2\n", {.names = {"Y"}}) == "x=1 y=2");
  CHECK(table(",x,y\nhh:mm,cm,kg\n08:30,1,2\n", {.names = {"x", "y"}}) == "column1=08:30 x=1 y=2");
  CHECK(table("% fat,y\n1,2\n", {.names = {"% fat"}}) == "% fat=1 y=2");
  CHECK(table("Channel,A,B\nGain,1,2\nt,A,B\nmon,3,4\ntue,5,6\n", {.names = {"B"}}) == "t=mon,tue A=3,5 B=4,6");
}

TEST_CASE("settings are passed over, and where they could be a table the line of the header settles it") {
  CHECK(table("Gain,1,2\nOffset,0,0\nt,A,B\n0,3,4\n1,5,6\n") == "t=0,1 A=3,5 B=4,6");
  CHECK(table("a,1,2\nb,1,2\nc,0,0\nd,5,5\ne,1,1\nUnits,V,V\nt,A,B\n0,3,4\n1,5,6\n") == "t=0,1 A=3,5 B=4,6");
  CHECK(table("Gain,1,2\nt,A,B\nmon,3,4\ntue,5,6\n") == "t=mon,tue A=3,5 B=4,6");
  for (const std::string text : {"x,y\n1,2\n\na,b\n3,4\n5,6\n7,8\n", "x,y\n1,2\n\ny,x\n3,4\n"}) {
    CHECK_MENTIONS(refusal([&] { table(text); }), "model.header");
    CHECK(table(text, {.header_line = 1}) == "x=1 y=2");
    CHECK_MENTIONS(table(text, {.header_line = 4}), "=3");
  }
  CHECK_MENTIONS(refusal([] { table("Model,P,Q\nGain,1,2\nt,A,B\nmon,3,4\ntue,5,6\n"); }), "lines 1 and 3 could each");
  CHECK_MENTIONS(refusal([] { table("x,y\n1,2\n3,4\n5,6\ny,x\n7,8\n"); }), "line 5 heads a second table");
}

TEST_CASE("a word such as sum is a level, unless its row sums up those above") {
  CHECK(table("k,y\nmax,1\nsum,5\nmax,2\nsum,7\nsum,15\n") == "k=max,sum,max,sum y=1,5,2,7");
  CHECK(table("k,y\nmax,1\nsum,5\nmax,2\nsum,7\n") == "k=max,sum,max,sum y=1,5,2,7");
  CHECK(table("k,y\na,1\nb,2\nTotal,3\na,4\nb,5\nTotal,9\nTotal,12\n") == "k=a,b,a,b y=1,2,4,5");
  CHECK(table("k,y\nTotal,3\na,1\nb,2\n") == "k=a,b y=1,2");
}

std::vector<size_t> skipped(const std::string& text) { return parse_csv(text).skipped_lines; }

TEST_CASE("the printed digits tell a summary from a level") {
  using Lines = std::vector<size_t>;
  // Means 0.0233 and 2.333, deviations 1.021 and 1.528.
  const std::string rows = "a,-1.03,1\nb,0.09,2\nc,1.01,4\n";
  const std::string head = "k,x,y\n" + rows;
  CHECK(skipped(head + "Mean,0.02,2.3\nSD,1.02,1.5\n") == Lines{5, 6});
  CHECK(skipped(head + "Mean,2e-2,233%\nCV,44,0.65\n") == Lines{5, 6});
  CHECK(skipped(head + "N,3,3\nMin,-1.03,1\nMedian,0.09,2\nStd. dev.,1.02,1.53\n") == Lines{5, 6, 7, 8});
  CHECK(skipped(head + "Mean,0.02,2.3\nSD,1.02,1.5\n" + rows + "Mean,0.02,2.3\nSD,1.02,1.5\n") == Lines{5, 6, 10, 11});
  CHECK(skipped("k,x,y\n1,-1.03,1\n2,0.09,2\n3,1.01,4\nMean,0.02,2.3\nSD,1.02,1.5\n") == Lines{5, 6});
  CHECK(skipped(head + "Mean,0.02,2.3\na,5,6\n") == Lines{5});
  CHECK(skipped(head + "SE,2,3\nTotal,2.07,10\n") == Lines{6});
  CHECK(skipped(head + "SD,2,3\n").empty());
  CHECK(skipped("k,y\nmin,1\nmean,2\nmax,3\nmin,2\nmean,4\nmax,7\nmin,0\nmean,1\nmax,9\n").empty());

  std::mt19937 random(1);
  for (const double offset : {0.0, 1e3, 1e6}) {
    std::string text = "k,x,y\n";
    const auto draw = [&] { return offset + 0.01 * static_cast<double>(random() % 200); };
    for (int i = 0; i < 90; ++i)
      text += fmt::format("{},{:.2f},{:.2f}\n", std::array{"mean", "max", "b"}[i % 3], draw(), draw());
    CHECK(skipped(text).empty());
  }
}

TEST_CASE("wavelengths are no data, whatever stands above them or is missing below") {
  const std::string rows = "400,500,600\n1,2,3\n2,1,1\n3,3,2\n1,2,2\n";
  for (const char* above : {"# a,b,c\n", "Instrument,NIR\n"}) CHECK(table(above + rows) == table(rows));
  CHECK(table("a,b,c\n" + rows) == "a=1,2,3,1 b=2,1,3,2 c=3,1,2,2");
  CHECK(skipped("a,b,c\n" + rows) == std::vector<size_t>{2});
  CHECK(table("a,b,c\n" + rows, {.header_line = 1}).starts_with("a=400,"));
  CHECK(table(rows + "-999,1,1\n", {.missing = {.numbers = {-999}}}).starts_with("400=1,"));
  CHECK(table("# a,b,c\n2019,2020,2021\n1,5000,3\n") == "2019=1 2020=5000 2021=3");
  CHECK(skipped("a,b,c\n243,486,729\n81,162,243\n27,54,81\n9,18,27\n3,6,9\n1,2,3\n").empty());
}

TEST_CASE("apostrophes are quotes only if the row then fits its neighbours") {
  CHECK(table("k,x,h,y\n'90s,1,5',2\n'80s,3,6',4\n") == "k='90s,'80s x=1,3 h=5',6' y=2,4");
  CHECK(table("'90s 1 Jones' 2\n'80s 3 Ann 4\n") == "column1='90s,'80s column2=1,3 column3=Jones',Ann column4=2,4");
  CHECK(table("k,y\n'a,1,b',2\n'c,3,d',4\n") == "k=a,1,b,c,3,d y=2,4");
}

TEST_CASE("R's names for repeated rows, a unit of 1, and Windows' NaN with an exponent are no numbers") {
  for (const char* header : {"\"x\",\"y\"\n", "\"\",\"x\",\"y\"\n"}) {
    const DataTable drawn = parse_csv(header + "\"1\",5,6\n\"1.1\",5,6\n\"2\",7,8\n"s);
    CHECK(drawn.columns.at(0).labels == std::vector<std::string>{"1", "1.1", "2"});
    CHECK(drawn.columns.at(2).name == "y");
  }
  CHECK(table("a,b,y\n1,%,1\n2,3,4\n5,6,7\n") == "a=2,5 b=3,6 y=4,7");
  CHECK(table("a,b,y\n1,%,2\n2,3,4\n5,6,7\n") == "a=1,2,5 b! y=2,4,7");
  CHECK(table("x;y\n1.#QNAN0e+000;1\n-1.#IND00E+00;2\n3;4\n") == "x=?,?,3 y=1,2,4");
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
}

TEST_CASE("a file that cannot be read says where and why") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "the file is empty"},
      {"x,y\n", "no row of data"},
      {"\xd0\xcf\x11\xe0....", "workbook"},
      {"PAR1\x15\x04PAR1", "Parquet"},
      {"% plants\n\n@RELATION p\n@attribute x numeric\n@data\n1,2\n", "ARFF"},
      {"# sparse\n+1 qid:3 1:0.5 7:-2 # first\n-1\n-1 2:1e-3\n", "LIBSVM"},
      {"x,y\n1,\0\n"s, "not text"},
      {"x,y\n1,2\n\"3,4\n", "line 3: a quote"},
      {"x,y\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells"},
      {"x,y\n1,5,2\n3,25,4\n", "decimal comma"},
      {std::string(5000, ',') + "1\n", "5000 columns"}};
  const Scratch folder;
  for (const auto& [bytes, cause] : cases)
    CHECK_MENTIONS(refusal([&] { TableFiles().read(folder.write("d.csv", bytes), "d.csv", {}); }), cause);
}

TEST_CASE("a file is read once, if there is room to keep it") {
  const Scratch folder;
  for (const size_t room : {size_t{0}, TableFiles::usual_room}) {
    TableFiles files(room);
    const auto path = folder.write("d.csv", "x,y\n1,2\n");
    CHECK(files.read(path, "", {}).checksum == "crc32:0072df23");
    folder.write("d.csv", "x,y\n7,2\n");
    for (const CsvOptions& options : {CsvOptions(), CsvOptions{.decimal = ','}})
      CHECK(files.read(path, "", options).columns[0].values == Vector{room > 0 ? 1.0 : 7.0});
  }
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

}  // namespace
}  // namespace sgdcast::testing
