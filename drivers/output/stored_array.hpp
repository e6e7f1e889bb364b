#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "output/hdf5.hpp"
#include "sgdcast/result.hpp"

// The arrays of a result file. Call these within a Session.
namespace sgdcast::hdf5 {

void read_range(hid_t dataset, std::size_t offset, std::span<double> values);

/// An array that stays in its file. Reading it throws InputError once the file has been changed in place.
std::shared_ptr<const Storage> stored_array(Handle dataset, std::size_t size, const std::filesystem::path& file);

/// HDF5 would serve a new reader of a file from what it has cached for the old ones, so they must let go of it first.
void close_overwritten_arrays();

}  // namespace sgdcast::hdf5
