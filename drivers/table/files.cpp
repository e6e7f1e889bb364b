#include "table/files.hpp"

#include "table/formats.hpp"
#include "table/text_file.hpp"

namespace sgdcast {

bool TableFiles::admits(size_t bytes) {
  constexpr size_t least = 1U << 20U;  // So that the lists stay short.
  bytes = std::max(bytes, least);
  if (bytes > room_) return false;
  room_ -= bytes;
  return true;
}

std::shared_ptr<const TableFiles::File> TableFiles::file(const std::filesystem::path& path) {
  if (const auto kept = files_.find(path); kept != files_.end()) return kept->second;
  auto read = std::make_shared<File>(File{read_file(path, max_data_bytes)});
  read->checksum = checksum(read->bytes);
  if (admits(read->bytes.size())) files_[path] = read;
  return read;
}

template <class Parse>
DataTable TableFiles::once(const std::string& source, const CsvOptions& options, Parse parse) {
  for (const Reading& kept : readings_) {
    if (kept.source != source || kept.options != options) continue;
    if (const auto* error = std::get_if<InputError>(&kept.outcome)) throw *error;
    return std::get<DataTable>(kept.outcome);
  }
  try {
    DataTable table = parse();
    if (admits(table.lines.size() * (table.columns.size() + 1) * sizeof(double)))
      readings_.push_back({source, options, table});
    return table;
  } catch (const InputError& error) {
    if (admits(0)) readings_.push_back({source, options, error});
    throw;
  }
}

DataTable TableFiles::read(const std::filesystem::path& path, const std::string& name, const CsvOptions& options) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<const File> read = file(path);
  try {
    return once(path.string() + read->checksum, options, [&] {
      std::string text = unpack(read->bytes, max_data_bytes);
      const bool is_packed = text != read->bytes;
      if (!is_packed) std::string().swap(text);
      const std::string_view bytes = text_bytes(is_packed ? text : read->bytes);
      const std::string encoding = encoding_of(bytes);
      text = decode_text(bytes, encoding);
      DataTable table = parse_csv(std::move(text), options);
      table.dialect.packing = !is_packed ? "" : read->bytes.starts_with("PK") ? "zip" : "gzip";
      table.dialect.encoding = encoding;
      table.checksum = read->checksum;
      return table;
    });
  } catch (const InputError& error) {
    throw InputError(name + ": " + error.what());
  }
}

DataTable TableFiles::parse(std::string_view text, const CsvOptions& options) {
  const std::scoped_lock lock(mutex_);
  const std::string sum = checksum(text);
  return once(std::to_string(text.size()) + sum, options, [&] {
    DataTable table = parse_csv(std::string(text), options);
    table.checksum = sum;
    return table;
  });
}

std::string TableFiles::checksum_of(const std::filesystem::path& path) try {
  const std::scoped_lock lock(mutex_);
  return file(path)->checksum;
} catch (const InputError&) {
  return "";
}

}  // namespace sgdcast
