#pragma once

#include "sgdcast/result.hpp"

namespace sgdcast {

/// A nameless file in the temporary folder for an array of over 32 MB; null for a smaller one, which stays in memory.
std::shared_ptr<Storage> spill_storage(std::size_t numbers);

}  // namespace sgdcast
