// Any bytes are a rectangular table or an InputError.
#include "table/csv.hpp"

#include <cstdlib>

#include "table/text_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace sgdcast;
  try {
    const CsvOptions options{.header = size % 8 < 2 ? std::optional(size % 8 == 0) : std::nullopt};
    const DataTable table = parse_csv(decode_text(text_bytes({data, size})), options);
    for (const Column& column : table.columns) {
      const auto is_wrong = [&](double x) { return std::isinf(x) || (column.is_text && x >= column.labels.size()); };
      if (column.values.size() != table.lines.size() || std::ranges::any_of(column.values, is_wrong)) std::abort();
    }
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
