#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace sgdcast::report {

/// A PNG image as a data URL. `pixels` holds a palette index for each, from the top left, and `palette` three bytes
/// (red, green, blue) for each of up to 256 colours.
std::string png_url(std::size_t width, std::string_view pixels, std::string_view palette);

}  // namespace sgdcast::report
