#pragma once

#include "output/atomic_file.hpp"

// HDF5 has no checksum for text, for the links between axes, or for the index of a large array. So a result ends with
// a seal: a line that holds the CRC-32 of all before it. HDF5 reads past it, and cuts it off when it changes the file.
namespace sgdcast {

void seal(AtomicFile& file);

bool has_seal(const std::filesystem::path& path);
/// False for a file that has none.
bool has_broken_seal(const std::filesystem::path& path);

}  // namespace sgdcast
