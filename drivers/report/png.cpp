#include "report/png.hpp"

#include <png.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "sgdcast/errors.hpp"

namespace sgdcast::report {

std::string png_url(std::size_t width, std::string_view pixels, std::string_view palette) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width),
                  .height = static_cast<png_uint_32>(pixels.size() / width),
                  .format = PNG_FORMAT_RGB_COLORMAP,
                  .colormap_entries = static_cast<png_uint_32>(palette.size() / 3)};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, palette.data()) == 0)
    throw SolverError(std::string("cannot draw an image: ") + image.message);
  using namespace boost::archive::iterators;
  using Base64 = base64_from_binary<transform_width<const char*, 6, 8>>;
  return "data:image/png;base64," + std::string(Base64(bytes.data()), Base64(bytes.data() + size)) +
         std::string((3 - size % 3) % 3, '=');
}

}  // namespace sgdcast::report
