#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sgdcast/errors.hpp"
#include "sgdcast/result.hpp"

namespace sgdcast {

struct ProblemSource;

/// The text of a problem, not yet validated. Copies are independent.
///
///     Problem problem = Problem::from_file("diabetes.toml");
///     problem.set("rule.learning_rate", "0.02");
///     save(run(problem), "diabetes.h5");
class Problem {
 public:
  /// Paths in it are relative to the file.
  static Problem from_file(const std::filesystem::path& path);
  /// Paths in it are relative to `folder`.
  static Problem from_text(std::string_view toml, const std::filesystem::path& folder = ".");

  /// Overrides a dotted key with a TOML value. Other text is taken as a string, and empty text removes the key.
  void set(std::string_view key, std::string_view value);
  /// Overrides a key, such as "model.data", with a row-major table of numbers.
  void set_table(std::string_view key, std::size_t columns, std::vector<double> values);

  /// Validates the problem, and returns it as TOML with every default filled in. Throws InputError.
  std::string resolved() const;

  /// These two are for the library's own use.
  explicit Problem(std::shared_ptr<const ProblemSource> source) : source_(std::move(source)) {}
  const ProblemSource& source() const { return *source_; }

 private:
  std::shared_ptr<const ProblemSource> source_;
};

struct RunOptions {
  int threads = 0;  ///< 0: all cores. It never changes a result.
  /// Called on the calling thread with what is running and the fraction done. Returning false stops the work, and
  /// what is finished comes back marked `interrupted`.
  std::function<bool(std::string_view stage, double fraction)> progress;
};

/// Answers the problem by each of its methods. Throws InputError or SolverError.
Result run(const Problem& problem, const RunOptions& options = {});

/// Writes HDF5 that is also netCDF-4. The file appears whole, by rename, or not at all.
void save(const Result& result, const std::filesystem::path& path);
/// Reads a file that `save` wrote. Throws InputError for any other.
Result load(const std::filesystem::path& path);

/// The answer in a sentence, and tables that compare the methods.
std::string summary_text(const Result& result);
std::string summary_json(const Result& result);

std::string_view version();

}  // namespace sgdcast
