#include <fmt/format.h>
#include <hdf5_hl.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "core/names.hpp"
#include "output/seal.hpp"
#include "output/stored_array.hpp"
#include "sgdcast/sgdcast.hpp"

namespace sgdcast {
namespace {

using hdf5::check;
using hdf5::Handle;
using std::size_t;

constexpr size_t largest_loaded_variable = 1U << 22U;  // Larger ones stay in the file.

template <class Query>
std::string queried_name(Query query) {
  std::string name(check(query(nullptr, 0)) + 1, '\0');
  name.resize(check(query(name.data(), name.size())));
  return name;
}

bool keeps_order(hid_t group) {
  unsigned order = 0;
  check(H5Pget_link_creation_order(Handle(H5Gget_create_plist(group)), &order));
  return order != 0;
}

bool has_attribute(hid_t object, const char* name) { return check(H5Aexists(object, name)) > 0; }

// These two know what `save` writes from what a user has added.
bool is_method(hid_t object) {
  return H5Iget_type(object) == H5I_GROUP && has_attribute(object, "seconds") && keeps_order(object);
}

bool is_variable(hid_t object) {
  if (H5Iget_type(object) != H5I_DATASET || !has_attribute(object, "long_name")) return false;
  const Handle layout(H5Dget_create_plist(object));
  const bool has_checksum =
      H5Pget_layout(layout) == H5D_COMPACT ||
      H5Pget_filter_by_id2(layout, H5Z_FILTER_FLETCHER32, nullptr, nullptr, nullptr, 0, nullptr, nullptr) >= 0;
  const bool has_axes = check(H5Sget_simple_extent_ndims(Handle(H5Dget_space(object)))) == 0 ||
                        check(H5DSis_scale(object)) > 0 || has_attribute(object, "DIMENSION_LIST");
  return has_checksum && has_axes && H5Tget_class(Handle(H5Dget_type(object))) == H5T_FLOAT;
}

// Links by name, which may lead nowhere or into other files, are not followed.
std::vector<std::string> members(hid_t group, bool (*is_wanted)(hid_t)) {
  H5G_info_t info{};
  check(H5Gget_info(group, &info));
  const H5_index_t order = keeps_order(group) ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME;
  std::vector<std::string> names;
  names.reserve(info.nlinks);
  for (hsize_t i = 0; i < info.nlinks; ++i) {
    names.push_back(queried_name([&](char* name, size_t size) {
      return H5Lget_name_by_idx(group, ".", order, H5_ITER_INC, i, name, size, H5P_DEFAULT);
    }));
  }
  std::erase_if(names, [&](const std::string& name) {
    H5L_info_t link{};
    check(H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT));
    return link.type != H5L_TYPE_HARD || !is_wanted(Handle(H5Oopen(group, name.c_str(), H5P_DEFAULT)));
  });
  return names;
}

bool is_scalar(hid_t attribute) { return H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) == 1; }

double number_attribute(hid_t object, const char* name) {
  const Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  double value = 0;
  check(is_scalar(attribute) ? H5Aread(attribute, H5T_NATIVE_DOUBLE, &value) : -1);
  return value;
}

std::map<std::string, std::string> text_attributes(hid_t object) {
  std::map<std::string, std::string> all;
  for (hsize_t i = 0;; ++i) {
    const hid_t id = H5Aopen_by_idx(object, ".", H5_INDEX_NAME, H5_ITER_INC, i, H5P_DEFAULT, H5P_DEFAULT);
    if (id < 0) return all;
    const Handle attribute(id);
    const Handle type(H5Aget_type(attribute));
    if (H5Tis_variable_str(type) <= 0 || !is_scalar(attribute)) continue;
    char* text = nullptr;
    check(H5Aread(attribute, type, static_cast<void*>(&text)));
    const std::unique_ptr<char, herr_t (*)(void*)> owner(text, H5free_memory);
    all[queried_name([&](char* name, size_t size) { return H5Aget_name(attribute, size, name); })] =
        text == nullptr ? "" : text;
  }
}

std::string scale_name(hid_t dataset, unsigned axis) {
  std::array<char, 256> name{};
  const auto first_scale = [](hid_t, unsigned, hid_t scale, void* out) -> herr_t {
    return H5DSget_scale_name(scale, static_cast<char*>(out), 256) > 0 ? 1 : -1;
  };
  check(H5DSiterate_scales(dataset, axis, nullptr, first_scale, name.data()) - 1);
  return name.data();
}

// HDF5 reads zeros for a chunk that a damaged index does not lead to, and a file may have no seal to show that.
void check_chunks(hid_t dataset, hid_t space) {
  const Handle layout(H5Dget_create_plist(dataset));
  if (H5Pget_layout(layout) != H5D_CHUNKED) return;
  const int rank = check(H5Sget_simple_extent_ndims(space));
  std::vector<hsize_t> shape(rank);
  std::vector<hsize_t> chunk(rank);
  std::vector<hsize_t> corner(rank);
  check(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  check(H5Pget_chunk(layout, rank, chunk.data()));
  for (int axis = 0; axis >= 0;) {
    hsize_t bytes = 0;
    check(H5Dget_chunk_storage_size(dataset, corner.data(), &bytes));
    if (bytes == 0) throw hdf5::Failure();
    for (axis = rank - 1; axis >= 0 && (corner[axis] += chunk[axis]) >= shape[axis]; --axis) corner[axis] = 0;
  }
}

Variable read_variable(hid_t parent, const std::string& name, const std::filesystem::path& path, hsize_t file_size) {
  Handle dataset(H5Dopen2(parent, name.c_str(), H5P_DEFAULT));
  const Handle space(H5Dget_space(dataset));
  Variable variable{name, text_attributes(dataset)["long_name"]};
  const bool is_scale = check(H5DSis_scale(dataset)) > 0;
  for (int axis = 0; axis < check(H5Sget_simple_extent_ndims(space)); ++axis)
    variable.dimensions.push_back(is_scale ? name : scale_name(dataset, axis));
  const size_t size = check(H5Sget_simple_extent_npoints(space));
  if (size == 0 || size / 1000 > file_size) throw hdf5::Failure();
  check_chunks(dataset, space);
  if (size > largest_loaded_variable && !is_scale) {
    variable.stored = hdf5::stored_array(std::move(dataset), size, path);
  } else {
    variable.values.resize(size);
    hdf5::read_range(dataset, 0, variable.values);
  }
  return variable;
}

Group read_group(hid_t file, const std::string& name, const std::filesystem::path& path) {
  const Handle parent(H5Gopen2(file, name.c_str(), H5P_DEFAULT));
  hsize_t file_size = 0;
  check(H5Fget_filesize(file, &file_size));
  Group group{name, number_attribute(parent, "seconds"), {}, text_attributes(parent)};
  for (const std::string& member : members(parent, is_variable))
    group.variables.push_back(read_variable(parent, member, path, file_size));
  for (const Variable& variable : group.variables) {
    size_t size = 1;
    for (const std::string& dimension : variable.dimensions)
      size *= group.find(dimension) == nullptr ? 0 : group.at(dimension).size();
    if (size != variable.size()) throw hdf5::Failure();
  }
  return group;
}

// One process can open a file twice only with the same locking, so this first tries what h5py and netCDF use.
Handle open_file(const std::filesystem::path& path) {
  if (const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT); file >= 0) return Handle(file);
  errno = 0;
  return Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, hdf5::access_without_locks()));
}

std::vector<Warning> parse_warnings(const std::string& text) {
  std::vector<Warning> warnings;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (const size_t close = line.find("] "); close != std::string::npos && close > 0)
      warnings.push_back({line.substr(1, close - 1), line.substr(close + 2)});
  }
  return warnings;
}

}  // namespace

Result load(const std::filesystem::path& path) {
  const std::string name = printable(path.string(), 300);
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    throw InputError(name + " is a folder, not a result file");
  if (std::error_code ignored; std::filesystem::is_other(path, ignored))
    throw InputError(name + " is a pipe or a device; a result must be read from a file");
  if (!std::ifstream(path)) throw InputError(fmt::format("cannot read {}: {}", name, std::strerror(errno)));
  if (has_broken_seal(path)) throw InputError(name + " is a damaged result file; run its problem again");
  const hdf5::Session session;
  hdf5::close_overwritten_arrays();
  const char* fault = "is not an HDF5 file, or was cut short";
  try {
    const Handle file = open_file(path);
    fault = "is an HDF5 file, but not a result of sgdcast";
    const double format = number_attribute(file, "format_version");
    Result result{.attributes = text_attributes(file)};
    if (!result.attributes.contains("status") || !result.attributes.contains("software_version")) throw hdf5::Failure();
    if (format != hdf5::format_version) {
      throw InputError(fmt::format("{} has format {}, and this sgdcast reads format {}; upgrade sgdcast", name, format,
                                   hdf5::format_version));
    }
    fault = "is a damaged result file; run its problem again";
    result.interrupted = result.attributes.extract("status").mapped() != "complete";
    result.warnings = parse_warnings(result.attributes["warnings"]);
    result.attributes.erase("warnings");
    for (const std::string& member : members(Handle(H5Gopen2(file, "/", H5P_DEFAULT)), is_method))
      result.groups.push_back(read_group(file, member, path));
    return result;
  } catch (const hdf5::Failure& failure) {
    if (failure.system_error == EWOULDBLOCK) fault = "is locked by a program that has it open for writing";
    throw InputError(fmt::format("{} {}", name, fault));
  }
}

}  // namespace sgdcast
