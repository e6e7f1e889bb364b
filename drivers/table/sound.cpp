#include "table/sound.hpp"

#include <fmt/format.h>
#include <sndfile.h>

#include <mutex>

#include "table/cell.hpp"

namespace sgdcast {
namespace {

[[noreturn]] void refuse_length() {
  throw InputError(
      fmt::format("it is longer than the limit of {} samples; cut it", fmt::group_digits(max_recorded_samples)));
}

}  // namespace

SoundFile::SoundFile(const std::filesystem::path& path) {
  static std::mutex opening;  // The reason for a failure is a global of the library.
  const std::scoped_lock lock(opening);
  SF_INFO info{};
  SNDFILE* file = sf_open(path.c_str(), SFM_READ, &info);
  if (file == nullptr) throw InputError(fmt::format("it cannot be read as sound: {}", sf_strerror(nullptr)));
  handle_.reset(file, sf_close);
  channels_ = info.channels;
  frames_ = info.frames == SF_COUNT_MAX ? 0 : info.frames;
  sample_rate_ = info.samplerate;
  if (frames_ > max_recorded_samples) refuse_length();
}

filter::Recording SoundFile::read(size_t channel) {
  constexpr sf_count_t block = 4096;
  auto* file = static_cast<SNDFILE*>(handle_.get());
  filter::Recording recording{{}, sample_rate_};
  recording.samples.reserve(static_cast<size_t>(frames_));
  Vector frames(block * channels_);
  for (sf_count_t count = block; count > 0;) {
    count = sf_readf_double(file, frames.data(), block);
    if (sf_error(file) != SF_ERR_NO_ERROR) throw InputError(fmt::format("it is damaged: {}", sf_strerror(file)));
    for (sf_count_t k = 0; k < count; ++k) recording.samples.push_back(frames[k * channels_ + channel]);
    if (recording.samples.size() > max_recorded_samples) refuse_length();
  }
  return recording;
}

bool names_a_table(const std::filesystem::path& path) {
  constexpr std::array<std::string_view, 6> endings{".csv", ".tsv", ".txt", ".dat", ".gz", ".zip"};
  return std::ranges::count(endings, ascii_lower(path.extension().string())) > 0;
}

bool is_sound(const std::filesystem::path& path) try {
  std::error_code ignored;
  return !names_a_table(path) && std::filesystem::is_regular_file(path, ignored) && SoundFile(path).channels() > 0;
} catch (const InputError&) {
  return false;
}

}  // namespace sgdcast
