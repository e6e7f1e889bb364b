#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <variant>

#include "sgdcast/errors.hpp"
#include "table/csv.hpp"

namespace sgdcast {

/// Reads tables, and keeps them for a sweep or an advice, so that a file is read once, and parsed once for each way of
/// reading it. Refusals are kept too. What does not fit in its room is read anew. Any thread may call it.
class TableFiles {
 public:
  static constexpr size_t usual_room = size_t{1} << 30U;

  explicit TableFiles(size_t room = usual_room) : room_(room) {}

  /// Throws InputError, whose message calls the file `name` if it could be read.
  DataTable read(const std::filesystem::path& path, const std::string& name, const CsvOptions& options);
  /// The same for CSV that is in memory, as UTF-8.
  DataTable parse(std::string_view text, const CsvOptions& options);
  /// Of the file's bytes. Empty if it cannot be read.
  std::string checksum_of(const std::filesystem::path& path);

 private:
  struct Reading {
    std::string source;
    CsvOptions options;
    std::variant<DataTable, InputError> outcome;
  };
  struct File {
    std::string bytes;
    std::string checksum;
  };

  std::shared_ptr<const File> file(const std::filesystem::path& path);
  template <class Parse>
  DataTable once(const std::string& source, const CsvOptions& options, Parse parse);
  bool admits(size_t bytes);

  std::mutex mutex_;
  size_t room_;
  std::map<std::filesystem::path, std::shared_ptr<const File>> files_;
  std::vector<Reading> readings_;
};

}  // namespace sgdcast
