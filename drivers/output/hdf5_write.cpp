#include <hdf5_hl.h>

#include <map>

#include "output/atomic_file.hpp"
#include "output/hdf5.hpp"
#include "output/seal.hpp"
#include "sgdcast/sgdcast.hpp"

namespace sgdcast {
namespace {

using hdf5::check;
using hdf5::Handle;

// netCDF-4 needs creation order to append to a file, and it keeps the methods in the order they ran.
Handle creation_list(hid_t kind) {
  constexpr unsigned ordered = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
  Handle list(H5Pcreate(kind));
  if (kind != H5P_DATASET_CREATE) check(H5Pset_link_creation_order(list, ordered));
  check(H5Pset_attr_creation_order(list, ordered));
  check(H5Pset_obj_track_times(list, false));
  return list;
}

// Every number is under a checksum: a small array lies in its header, which has one, and a large one in chunks.
Handle checksummed_layout(const std::vector<hsize_t>& shape, std::size_t size) {
  Handle list = creation_list(H5P_DATASET_CREATE);
  if (size <= 2048) {
    check(H5Pset_layout(list, H5D_COMPACT));
    return list;
  }
  std::vector<hsize_t> chunk(shape.size());
  hsize_t room = 1U << 15U;
  for (std::size_t axis = shape.size(); axis-- > 0; room /= chunk[axis]) {
    const hsize_t parts = (shape[axis] + room - 1) / room;
    chunk[axis] = (shape[axis] + parts - 1) / parts;
  }
  check(H5Pset_chunk(list, static_cast<int>(chunk.size()), chunk.data()));
  check(H5Pset_fletcher32(list));
  return list;
}

void write_attribute(hid_t object, const std::string& name, hid_t type, const void* value) {
  const Handle attribute(
      H5Acreate2(object, name.c_str(), type, Handle(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(attribute, type, value));
}

void write_attribute(hid_t object, const std::string& name, const std::string& text) {
  const char* characters = text.c_str();
  write_attribute(object, name, hdf5::text_type(), static_cast<const void*>(&characters));
}

Handle write_variable(hid_t parent, const Group& group, const Variable& variable) {
  const std::vector<std::size_t> sizes = group.shape(variable);
  const std::vector<hsize_t> shape(sizes.begin(), sizes.end());
  const Handle space(shape.empty() ? H5Screate(H5S_SCALAR)
                                   : H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
  if (static_cast<std::size_t>(H5Sget_simple_extent_npoints(space)) != variable.size()) {
    throw InputError(group.name + "/" + variable.name + " does not have the size of its dimensions");
  }
  Handle dataset(H5Dcreate2(parent, variable.name.c_str(), H5T_IEEE_F64LE, space, H5P_DEFAULT,
                            checksummed_layout(shape, variable.size()), H5P_DEFAULT));
  constexpr std::size_t chunk = 1U << 20U;
  for (std::size_t first = 0; first < variable.size(); first += chunk) {
    const std::vector<double> part = variable.read(first, std::min(chunk, variable.size() - first));
    hdf5::for_each_box(dataset, first, part.size(), [&](hid_t memory, hid_t file, hsize_t offset) {
      check(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, memory, file, H5P_DEFAULT, &part[offset]));
    });
  }
  write_attribute(dataset, "long_name", variable.long_name);
  return dataset;
}

void write_group(hid_t file, const Group& group) {
  const Handle parent(H5Gcreate2(file, group.name.c_str(), H5P_DEFAULT, creation_list(H5P_GROUP_CREATE), H5P_DEFAULT));
  write_attribute(parent, "seconds", H5T_NATIVE_DOUBLE, &group.seconds);
  for (const auto& [name, text] : group.attributes) write_attribute(parent, name, text);
  std::map<std::string, Handle> scales;
  for (const Variable& variable : group.variables) {
    if (!variable.is_coordinate()) continue;
    check(H5DSset_scale(scales.emplace(variable.name, write_variable(parent, group, variable)).first->second,
                        variable.name.c_str()));
  }
  for (const Variable& variable : group.variables) {
    if (variable.is_coordinate()) continue;
    const Handle dataset = write_variable(parent, group, variable);
    for (unsigned axis = 0; axis < variable.dimensions.size(); ++axis)
      check(H5DSattach_scale(dataset, scales.at(variable.dimensions[axis]), axis));
  }
}

}  // namespace

void save(const Result& result, const std::filesystem::path& path) {
  AtomicFile target(path);
  const hdf5::Session session;
  try {
    const Handle access = hdf5::access_without_locks();
    check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
    Handle file(H5Fcreate(target.temporary().c_str(), H5F_ACC_TRUNC, creation_list(H5P_FILE_CREATE), access));
    std::string warnings;
    for (const Warning& warning : result.warnings)
      warnings += (warnings.empty() ? "[" : "\n[") + warning.code + "] " + warning.text;
    write_attribute(file, "format_version", H5T_NATIVE_INT, &hdf5::format_version);
    write_attribute(file, "status", result.interrupted ? "interrupted" : "complete");
    write_attribute(file, "warnings", warnings);
    for (const auto& [name, text] : result.attributes) write_attribute(file, name, text);
    for (const Group& group : result.groups) write_group(file, group);
    check(H5Fflush(file, H5F_SCOPE_LOCAL));
    check(H5Fclose(file.release()));
  } catch (const hdf5::Failure& failure) {
    hdf5::Session::note_failed_write();
    target.fail(failure.system_error);
  }
  seal(target);
  target.commit();
}

}  // namespace sgdcast
