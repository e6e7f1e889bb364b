#include "sweep/shard.hpp"

#include <fmt/format.h>

#include "core/names.hpp"
#include "output/atomic_file.hpp"
#include "output/earlier.hpp"
#include "sweep/assemble.hpp"
#include "sweep/number_file.hpp"

namespace sgdcast {
namespace {

namespace fs = std::filesystem;

constexpr size_t row_length = 4096;  // Every dimension needs a coordinate, and two short ones cost less than one long.

// The records followed by zeros, which no reader takes for a record.
class Padded final : public Storage {
 public:
  Padded(Variable records, size_t size) : records_(std::move(records)), size_(size) {}

  size_t size() const override { return size_; }
  void append(View /*values*/) override { throw std::logic_error("a finished shard cannot grow"); }
  void read(size_t offset, Span values) const override {
    const size_t first = std::min(offset, records_.size());
    std::ranges::fill(values, 0);
    std::ranges::copy(records_.read(first, std::min(values.size(), records_.size() - first)), values.begin());
  }

 private:
  Variable records_;
  size_t size_;
};

const Variable* records_of(const Result& shard) {
  return shard.find("shard") == nullptr ? nullptr : shard.at("shard").find("records");
}

// Copies the records of shard after shard into one file, so that only one shard is open or in memory at a time.
class Merger {
 public:
  explicit Merger(const fs::path& output)
      : copies_(std::make_shared<NumberFile>(output, NumberFile::Life::temporary)) {}

  void add(const fs::path& path) {
    const std::string name = printable(path.string(), 300);
    const Result shard = load(path);
    const Variable* records = records_of(shard);
    if (records == nullptr) throw InputError(fmt::format("{} was not written by a sweep with --shard", name));
    if (shard.interrupted) throw InputError(fmt::format("{} is unfinished; run its shard again to resume it", name));
    const Vector first = read_record(*records, 0);
    size_t points = 0;
    const size_t end = for_each_point(*records, [&](const PointOutcome&) { ++points; });
    if (first.empty() || points != admit(decode_header(first), name))
      throw InputError(fmt::format("{} is damaged; run its shard again", name));
    const size_t start = copies_->size();
    for (size_t done = 0; done < end; done += row_length)
      copies_->append(records->read(done, std::min(row_length, end - done)));
    parts_.push_back({.stored = storage_part(copies_, start, end)});
  }

  const std::vector<Variable>& all_parts() const {
    std::vector<std::string> missing;
    for (size_t shard = 0; shard < header_.stride; ++shard) {
      if (!names_.contains(shard))
        missing.push_back(shard == 0 ? fmt::format("0 (or {})", header_.stride) : std::to_string(shard));
    }
    if (missing.empty()) return parts_;
    throw InputError(fmt::format("{} of the {} shards {} missing: {}", missing.size(), header_.stride,
                                 missing.size() == 1 ? "is" : "are", listed(missing, " and ")));
  }

 private:
  // Returns the number of points that the shard should have.
  size_t admit(const SweepHeader& header, const std::string& name) {
    if (names_.empty()) header_ = header;
    if (header.identity != header_.identity || header.stride != header_.stride) {
      throw InputError(fmt::format("{} is from another sweep than {}: {}", name, names_.at(header_.first),
                                   header.stride == header_.stride
                                       ? identity_difference(header.identity, header_.identity)
                                       : fmt::format("it is one of {} shards, not {}", header.stride, header_.stride)));
    }
    if (const auto [other, is_new] = names_.emplace(header.first, name); !is_new)
      throw InputError(fmt::format("{} and {} are the same shard; give it once", other->second, name));
    return (SweepGrid(header.axes).size() + header.stride - 1 - header.first) / header.stride;
  }

  std::shared_ptr<NumberFile> copies_;
  std::vector<Variable> parts_;
  SweepHeader header_;
  std::map<size_t, std::string> names_;
};

}  // namespace

Result shard_result(const SweepPlan& plan, const Variable& records) {
  size_t finished = 0;
  size_t failed = 0;
  for_each_point(records, [&](const PointOutcome& outcome) {
    ++finished;
    failed += outcome.status == PointStatus::done ? 0 : 1;
  });
  Group group{"shard"};
  const size_t rows = records.size() / row_length + 1;
  group.set_index("row", "row", rows);
  group.set_index("column", "column", row_length);
  group.set({"records",
             "the points, packed for sgdcast merge",
             {"row", "column"},
             {},
             std::make_shared<Padded>(records, rows * row_length)});
  Result result{.groups = {group}, .interrupted = finished < plan.count()};
  result.attributes = {
      {"software_version", std::string(version())},
      {"problem", plan.resolved},
      {"shard", fmt::format("{}/{}", plan.first, plan.stride)},
      {"answer", fmt::format("One of {} shards, with {} of the sweep's {} points. Join them with sgdcast merge.",
                             plan.stride, finished, plan.grid.size())}};
  if (failed > 0) {
    result.warnings.push_back(
        {"failed_points", fmt::format("{} of {} points failed; the merged result says why.", failed, finished)});
  }
  return result;
}

std::optional<SweepHeader> finished_shard(const fs::path& path) try {
  const std::optional<Result> shard = earlier_result(path);
  if (!shard || shard->interrupted || records_of(*shard) == nullptr) return std::nullopt;
  const Vector first = read_record(*records_of(*shard), 0);
  return first.empty() ? std::nullopt : std::optional(decode_header(first));
} catch (const InputError&) {
  return std::nullopt;
}

Result merge(const std::vector<fs::path>& shards, const fs::path& output) {
  if (shards.empty() || output.empty()) throw InputError("merge needs the files of the shards, and an output file");
  check_outputs({output}, shards);
  const fs::path path = anchored(output);
  Merger merger(path);
  for (const fs::path& shard : shards) merger.add(shard);
  Result result = assemble(merger.all_parts(), path);
  if (result.groups.empty()) throw all_failed(result);
  save(result, path);
  return result;
}

}  // namespace sgdcast
