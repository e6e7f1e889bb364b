#pragma once

#include <boost/align/aligned_allocator_adaptor.hpp>
#include <vector>

namespace sgdcast {

/// Starts on a cache line, so that no load or store of a wide kernel straddles two. The adaptor asks for a
/// little more than it needs, which is far quicker than asking the C library for aligned memory.
using AlignedVector = std::vector<double, boost::alignment::aligned_allocator_adaptor<std::allocator<double>, 64>>;

}  // namespace sgdcast
