#include "output/earlier.hpp"

#include <algorithm>
#include <sstream>

#include "output/seal.hpp"
#include "sgdcast/sgdcast.hpp"

namespace sgdcast {
namespace {

bool have_same_axes(const Result& a, const Result& b) {
  std::istringstream keys(a.attributes.contains("sweep_keys") ? a.attributes.at("sweep_keys") : "");
  for (std::string key; std::getline(keys, key);) {
    const Variable* axis = b.groups.empty() ? nullptr : b.groups[0].find(key);
    if (axis == nullptr || axis->values != a.groups.at(0).at(key).values) return false;
  }
  return true;
}

}  // namespace

std::optional<Result> earlier_result(const std::filesystem::path& path) try {
  return load(path);
} catch (const InputError&) {
  return std::nullopt;
}

bool is_foreign(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && !has_seal(path) && !earlier_result(path);
}

bool would_lose_work(const Result& result, const std::filesystem::path& path) {
  const std::optional<Result> earlier = result.interrupted ? earlier_result(path) : std::nullopt;
  if (!earlier || earlier->interrupted) return false;
  const auto agrees = [&](const auto& attribute) {
    const auto& [name, text] = attribute;
    const auto other = earlier->attributes.find(name);
    // The points of a whole sweep may have read several files, and then it has no one checksum.
    if (other == earlier->attributes.end()) return name != "problem" && name != "sweep_keys";
    return other->second == text ||
           !(name == "problem" || name == "sweep_keys" || name.starts_with("labels:") || name.ends_with("_checksum"));
  };
  return std::ranges::all_of(result.attributes, agrees) && have_same_axes(result, *earlier);
}

}  // namespace sgdcast
