#include "report/png.hpp"

#include <boost/crc.hpp>
#include <cstdint>

namespace sgdcast::report {
namespace {

using std::size_t;

std::string big_endian(size_t value) {
  std::string bytes;
  for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(value >> shift);
  return bytes;
}

std::string chunk(std::string_view type, std::string_view data) {
  const std::string body = std::string(type).append(data);
  boost::crc_32_type checksum;
  checksum.process_bytes(body.data(), body.size());
  return big_endian(data.size()) + body + big_endian(checksum.checksum());
}

// RFC 1950, around the stored blocks of RFC 1951.
std::string zlib_stream(std::string_view data) {
  constexpr size_t longest_block = 0xFFFF;
  std::string stream = "\x78\x01";
  for (size_t offset = 0; offset < data.size(); offset += longest_block) {
    const std::string_view block = data.substr(offset, longest_block);
    stream += static_cast<char>(offset + block.size() == data.size());
    for (const size_t half : {block.size(), ~block.size()})
      stream += {static_cast<char>(half), static_cast<char>(half >> 8U)};
    stream += block;
  }
  constexpr std::uint32_t modulus = 65521;
  std::uint32_t low = 1;
  std::uint32_t high = 0;
  for (const unsigned char byte : data) {
    low = (low + byte) % modulus;
    high = (high + low) % modulus;
  }
  return stream + big_endian(high << 16U | low);
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t offset = 0; offset < bytes.size(); offset += 3) {
    const std::string_view part = bytes.substr(offset, 3);
    std::uint32_t bits = 0;
    for (size_t i = 0; i < 3; ++i) bits = bits << 8U | (i < part.size() ? static_cast<unsigned char>(part[i]) : 0U);
    for (size_t i = 0; i < 4; ++i) text += i <= part.size() ? digits[bits >> (18 - 6 * i) & 63U] : '=';
  }
  return text;
}

}  // namespace

std::string png_url(size_t width, std::string_view pixels, std::string_view palette) {
  std::string rows;
  for (size_t offset = 0; offset < pixels.size(); offset += width)
    rows.append(1, '\0').append(pixels.substr(offset, width));  // Each row names its filter: none.
  const std::string eight_bit_palette{8, 3, 0, 0, 0};
  const std::string header = big_endian(width) + big_endian(pixels.size() / width) + eight_bit_palette;
  return "data:image/png;base64," + base64("\x89PNG\r\n\x1a\n" + chunk("IHDR", header) + chunk("PLTE", palette) +
                                           chunk("IDAT", zlib_stream(rows)) + chunk("IEND", ""));
}

}  // namespace sgdcast::report
