#pragma once

#include <filesystem>
#include <optional>

#include "sgdcast/result.hpp"

// What stands where a result is about to be saved.
namespace sgdcast {

/// Nothing if there is no file, or it does not open as a result.
std::optional<Result> earlier_result(const std::filesystem::path& path);

/// Whether a file is there that sgdcast did not write. A result with a seal is ours, even if it is damaged.
bool is_foreign(const std::filesystem::path& path);

/// Whether `result` is unfinished, and the file holds a finished one for the same problem, data and varied values.
bool would_lose_work(const Result& result, const std::filesystem::path& path);

}  // namespace sgdcast
