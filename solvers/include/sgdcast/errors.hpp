#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace sgdcast {

/// The problem cannot be answered as it is stated. The message names the cause and what is allowed.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& message) : std::runtime_error(message) {}
  InputError(std::string key, const std::string& message) : std::runtime_error(message), key_(std::move(key)) {}

  /// The dotted problem key at fault, such as "rule.learning_rate"; empty if there is none.
  const std::string& key() const { return key_; }

 private:
  std::string key_;
};

/// A computation on valid input failed. The message says how far it came and what to change.
class SolverError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The observer asked a solver to stop before it had anything to return.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

}  // namespace sgdcast
