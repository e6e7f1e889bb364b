#include "table/formats.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <memory>
#include <vector>

#include "core/names.hpp"
#include "sgdcast/errors.hpp"
#include "table/cell.hpp"
#include "table/csv_records.hpp"
#include "table/text_file.hpp"

namespace sgdcast {
namespace {

using std::size_t;

[[noreturn]] void refuse(std::string_view format, std::string_view frame) {
  throw InputError(
      fmt::format("this is {}, which sgdcast does not read. In Python, {} makes a data frame of it; give that as "
                  "model.data, or save it with .to_csv(\"data.csv\", index=False)",
                  format, frame));
}

[[noreturn]] void refuse_workbook() { refuse("a workbook", "pandas.read_excel(path)"); }

class Archive {
 public:
  explicit Archive(std::string_view bytes) : handle_(archive_read_new(), archive_read_free) {
    if (!handle_) throw std::bad_alloc();
    for (const auto support : {archive_read_support_filter_gzip, archive_read_support_format_zip,
                               archive_read_support_format_raw, archive_read_support_format_empty})
      check(support(handle_.get()));
    check(archive_read_open_memory(handle_.get(), bytes.data(), bytes.size()));
  }

  /// Moves to the next file that a person put there, and returns its path.
  std::optional<std::string> next_file() {
    while (true) {
      archive_entry* entry = nullptr;
      const int status = archive_read_next_header(handle_.get(), &entry);
      if (status == ARCHIVE_EOF) return std::nullopt;
      if (status != ARCHIVE_WARN) check(status);  // It warns of a name that the locale cannot spell.
      std::string path = archive_entry_pathname(entry) == nullptr ? "?" : archive_entry_pathname(entry);
      if (archive_entry_filetype(entry) == AE_IFREG && !path.starts_with("__MACOSX/") && !path.ends_with(".DS_Store"))
        return path;
    }
  }

  void read(std::string& bytes, size_t limit) {
    std::string block(1U << 16U, '\0');
    while (const size_t count = check(archive_read_data(handle_.get(), block.data(), block.size()))) {
      if (bytes.size() + count > limit)
        throw InputError(fmt::format("unpacked, it is larger than the limit of {} MB", limit >> 20U));
      bytes.append(block, 0, count);
    }
  }

  bool is_zip() const { return (archive_format(handle_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP; }
  bool is_gzip_alone() const { return !is_zip() && archive_filter_count(handle_.get()) == 2; }

 private:
  size_t check(la_ssize_t status) const {
    if (status >= 0) return status;
    const char* reason = archive_error_string(handle_.get());
    throw InputError("it cannot be unpacked: " + printable(trim(reason == nullptr ? "it is damaged" : reason), 200));
  }

  std::unique_ptr<archive, int (*)(archive*)> handle_;
};

// libarchive does not look at the checksum and length with which gzip ends its last member.
void check_gzip(std::string_view packed, std::string_view unpacked) {
  const auto word = [&](size_t back) {
    return boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(&packed[packed.size() - back]));
  };
  if (word(4) > unpacked.size() || word(8) != crc32_of(unpacked.substr(unpacked.size() - word(4))))
    throw InputError("it cannot be unpacked: its checksum is wrong, so it is damaged");
}

bool is_libsvm_pair(std::string_view cell) {
  const size_t colon = cell.find(':');
  return colon != std::string_view::npos && (cell.starts_with("qid:") || is_number(cell.substr(0, colon))) &&
         is_number(cell.substr(colon + 1)) && cell.substr(0, colon).find_first_of(".,") == std::string_view::npos;
}

}  // namespace

std::string unpack(std::string_view bytes, size_t limit) {
  Archive listing(bytes);
  std::vector<std::string> paths;
  while (const std::optional<std::string> path = listing.next_file()) {
    if (*path == "[Content_Types].xml" || *path == "mimetype" || path->ends_with(".iwa")) refuse_workbook();
    paths.push_back(*path);
    if (!listing.is_zip()) break;
  }
  if (paths.size() > 1) {
    throw InputError(
        fmt::format("this archive holds {} files, {}; unpack the one you mean", paths.size(), listed(paths, " and ")));
  }
  std::string unpacked;
  unpacked.reserve(bytes.size());
  if (Archive archive(bytes); archive.next_file()) {
    archive.read(unpacked, limit);
    if (archive.is_gzip_alone()) check_gzip(bytes, unpacked);
  }
  return unpacked;
}

std::string_view text_bytes(std::string_view bytes) {
  if (bytes.starts_with("\xd0\xcf\x11\xe0")) refuse_workbook();
  if (bytes.starts_with("PAR1") && bytes.ends_with("PAR1")) refuse("a Parquet file", "pandas.read_parquet(path)");
  if (bytes.starts_with("\x89HDF")) throw InputError("this is an HDF5 file, not text; sgdcast show reads results");
  return bytes.substr(0, bytes.size() - (bytes.ends_with('\x1a') ? 1 : 0));
}

void refuse_other_tables(std::string_view text) {
  size_t rows = 0;
  size_t with_pairs = 0;
  for (size_t at = 0, end = 0; at < text.size() && rows < judged_csv_rows; at = end + 1) {
    end = std::min(text.find('\n', at), text.size());
    std::string_view line = text.substr(at, end - at);
    line = trim(line.substr(0, line.starts_with('%') ? 0 : line.find('#')));
    if (line.empty()) continue;
    if (ascii_lower(line.substr(0, line.find_first_of(" \t"))) == "@relation")
      refuse("an ARFF file", "pandas.DataFrame(scipy.io.arff.loadarff(path)[0])");
    ++rows;
    // A label, and then nothing but index:value. A row of zeros has the label alone.
    for (bool is_label = true; !line.empty(); is_label = false) {
      const std::string_view cell = line.substr(0, line.find_first_of(" \t"));
      if (!is_label && !is_libsvm_pair(cell)) return;
      with_pairs += is_label && cell.size() < line.size() ? 1 : 0;
      if (is_label && cell.find_first_not_of("0123456789+-.,eE") != std::string_view::npos) return;
      line = trim(line.substr(cell.size()));
    }
  }
  if (2 * with_pairs > rows) {
    refuse("a LIBSVM file",
           "x, y = sklearn.datasets.load_svmlight_file(path) and then pandas.DataFrame(x.toarray()).assign(y=y)");
  }
}

}  // namespace sgdcast
