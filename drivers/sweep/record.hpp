#pragma once

#include <functional>

#include "summary/overview.hpp"
#include "sweep/plan.hpp"

// A record is a run of doubles: its length, its contents and a checksum. The same records fill the journal of a sweep,
// pass between MPI ranks and make up the file of a shard, so all three ways assemble the same bits.
namespace sgdcast {

struct PointOutcome {
  size_t point = 0;
  PointStatus status = PointStatus::done;
  std::string error;
  Result result;
};

/// The first record of a journal or a shard.
struct SweepHeader {
  std::string identity;
  std::string resolved;
  std::vector<SweepAxis> axes;
  size_t first = 0;
  size_t stride = 1;
};

Vector encode(const PointOutcome& outcome);
Vector encode(const SweepHeader& header);
/// These throw InputError for a record of another kind.
PointOutcome decode_point(View record);
SweepHeader decode_header(View record);

/// The record that begins at `offset`; empty if it is cut short or damaged.
Vector read_record(const Variable& records, size_t offset);

/// Visits the points after the header, up to the first damaged record, and returns where the last good one ends.
size_t for_each_point(const Variable& records, const std::function<void(const PointOutcome&)>& visit);

}  // namespace sgdcast
