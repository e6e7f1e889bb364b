#pragma once

#include <boost/align/aligned_allocator_adaptor.hpp>
#include <vector>

namespace sgdcast {

/// Starts on a cache line, so that no load or store of a wide kernel straddles two. The adaptor asks for a
/// little more than it needs, which is far quicker than asking the C library for aligned memory.
template <class T>
using Aligned = std::vector<T, boost::alignment::aligned_allocator_adaptor<std::allocator<T>, 64>>;
using AlignedVector = Aligned<double>;

}  // namespace sgdcast
