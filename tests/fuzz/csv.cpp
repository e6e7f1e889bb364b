// Any bytes are a rectangular table or an InputError.
#include "table/csv.hpp"

#include <cstdlib>

#include "table/formats.hpp"
#include "table/text_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace sgdcast;
  try {
    CsvOptions options{.header = size % 8 < 2 ? std::optional(size % 8 == 0) : std::nullopt};
    if (size % 8 == 2) options.header_line = 2;
    if (size % 8 == 3) options = {.names = {"y"}, .text_columns = {"c"}, .missing = {{"x"}, {1}}};
    const DataTable table = parse_csv(decode_text(text_bytes(unpack({data, size}, 1U << 16U))), options);
    for (Column column : table.columns) {
      if (holds_dates(column) || numbers_rows(column, 1)) make_text(column);
      sort_labels(column);
      const auto is_wrong = [&](double x) { return std::isinf(x) || (column.is_text && x >= column.labels.size()); };
      if (column.values.size() != table.lines.size() || std::ranges::any_of(column.values, is_wrong)) std::abort();
    }
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
