#pragma once

#include <filesystem>

#include "filter/input.hpp"

namespace sgdcast {

constexpr size_t max_recorded_samples = 500'000'000;

/// A sound file in any format that libsndfile reads. Throws InputError, whose message does not name the file.
class SoundFile {
 public:
  explicit SoundFile(const std::filesystem::path& path);

  size_t channels() const { return channels_; }
  /// One channel, from 0. Whole-number samples become fractions in [-1, 1).
  filter::Recording read(size_t channel);

 private:
  std::shared_ptr<void> handle_;
  size_t channels_ = 0;
  double frames_ = 0;
  double sample_rate_ = 0;
};

/// Whether a recording of this name is a column of a table: .csv, .tsv, .txt, .dat, .gz or .zip.
bool names_a_table(const std::filesystem::path& path);
bool is_sound(const std::filesystem::path& path);

}  // namespace sgdcast
