#pragma once

#include <hdf5.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <utility>
#include <vector>

// Owners for HDF5's handles. Only the sources that read and write results include it.
namespace sgdcast::hdf5 {

constexpr int format_version = 1;

/// A call failed; the reader or writer turns this into a message about its file.
struct Failure {
  int system_error = errno;
};

template <class Status>
Status check(Status status) {
  if (status < 0) throw Failure();
  return status;
}

class Handle {
 public:
  explicit Handle(hid_t id) : id_(check(id)) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  Handle& operator=(Handle&&) = delete;
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, -1); }

 private:
  hid_t id_;
};

/// HDF5 is not thread-safe, and prints its errors unless told not to. Hold one of these around every use.
class Session {
 public:
  Session() : lock_(mutex()) {
    take_over_clean_up();
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  ~Session() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// HDF5 crashes if it cleans up at exit after that.
  static void note_failed_write();

 private:
  static void take_over_clean_up();
  static std::recursive_mutex& mutex();

  std::scoped_lock<std::recursive_mutex> lock_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// A file is never changed in place, so locks would only get in the way, and many network file systems have none.
inline Handle access_without_locks() {
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_file_locking(access, false, true));
  return access;
}

inline Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, H5T_VARIABLE));
  check(H5Tset_cset(type, H5T_CSET_UTF8));
  return type;
}

/// Calls transfer(memory space, file space, offset into the range) for boxes that cover a row-major range of a dataset.
template <class Transfer>
void for_each_box(hid_t dataset, hsize_t first, hsize_t count, Transfer transfer) {
  const Handle space(H5Dget_space(dataset));
  const int rank = check(H5Sget_simple_extent_ndims(space));
  if (rank == 0 && count > 0) return transfer(H5S_ALL, H5S_ALL, 0);
  std::vector<hsize_t> shape(rank);
  check(H5Sget_simple_extent_dims(space, shape.data(), nullptr));
  for (hsize_t done = 0; done < count;) {
    std::vector<hsize_t> start(rank);
    std::vector<hsize_t> extent(rank, 1);
    hsize_t rest = first + done;
    hsize_t size = 1;
    bool whole = true;  // The box spans all the later axes.
    for (int axis = rank - 1; axis >= 0; rest /= shape[axis--]) {
      start[axis] = rest % shape[axis];
      if (whole) extent[axis] = std::min(shape[axis] - start[axis], (count - done) / size);
      size *= extent[axis];
      whole = whole && extent[axis] == shape[axis];
    }
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, extent.data(), nullptr));
    transfer(Handle(H5Screate_simple(rank, extent.data(), nullptr)), space, done);
    done += size;
  }
}

}  // namespace sgdcast::hdf5
