#pragma once

#include <boost/align/aligned_allocator.hpp>
#include <vector>

namespace sgdcast {

/// Starts on a cache line, so that no load or store of a wide kernel straddles two.
using AlignedVector = std::vector<double, boost::alignment::aligned_allocator<double, 64>>;

}  // namespace sgdcast
