#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "core/numbers.hpp"
#include "sgdcast/sgdcast.hpp"

namespace sgdcast::testing {

/// For `CHECK(got == near(expected, 1e-9))`. The tolerance is purely relative, unlike doctest's default.
inline doctest::Approx near(double expected, double tolerance) {
  return doctest::Approx(expected).epsilon(tolerance).scale(1e-300);
}

/// max |got - expected| / max |expected|; inf if the sizes differ or anything is NaN.
double relative_error(View got, View expected);

/// The largest |simulated - predicted| of a variable, in the simulation's standard errors.
double standard_errors(const Group& simulated, const Group& predicted, const std::string& variable);

/// Runs a problem on one thread. Its paths are relative to examples/.
Result answer(std::string_view toml);
/// Asks fokker_planck about a diffusion in x. `question` holds the question's keys, and `more` any other tables.
Result diffusing(const std::string& drift, const std::string& diffusion, const std::string& question,
                 const std::string& more = "");
const Vector& values(const Result& result, std::string_view method, std::string_view variable);
double scalar(const Result& result, std::string_view method, std::string_view variable);

/// The message of the InputError that the action throws; empty if it throws none.
std::string refusal(const std::function<void()>& action);
std::string refusal(std::string_view toml);

/// Checks that a text holds a part, and shows the text if not.
#define CHECK_MENTIONS(text, part)                                                 \
  do {                                                                             \
    const std::string whole_text{std::string_view(text)};                          \
    CHECK_MESSAGE(whole_text.find(part) != std::string::npos, "in: ", whole_text); \
  } while (false)

std::filesystem::path source_folder();
std::string contents(const std::filesystem::path& path);

struct Outcome {
  int status;  ///< The exit status, or 128 plus the signal that ended it.
  std::string out;
  std::string error;
};

/// A new folder that is removed again.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::string& name, std::string_view bytes) const;
  /// The names in it, sorted and joined by spaces.
  std::string listing() const;
  /// Runs a shell command in it. The `sgdcast` just built is first on the PATH.
  Outcome shell(const std::string& command) const;

 private:
  std::filesystem::path path_;
};

}  // namespace sgdcast::testing
