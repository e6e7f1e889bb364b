#include <fmt/format.h>

#include "core/names.hpp"
#include "sweep/plan.hpp"
#include "table/text_file.hpp"

namespace sgdcast {
namespace {

std::vector<std::string> split_outside_brackets(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  int depth = 0;
  char quote = 0;
  bool escaped = false;
  for (const char c : text) {
    if (quote != 0) {
      if (c == quote && !escaped) quote = 0;
      escaped = quote == '"' && c == '\\' && !escaped;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == ')' || c == ']' || c == '}') {
      --depth;
    } else if (c == separator && depth == 0) {
      parts.emplace_back();
      continue;
    }
    parts.back() += c;
  }
  if (depth != 0 || quote != 0) throw InputError("a bracket or a quote is not closed");
  for (std::string& part : parts) part = std::string(trim(part));
  return parts;
}

std::vector<std::string> spaced_values(const std::vector<std::string>& parts) {
  const bool logarithmic = parts[0] == "log";
  Vector numbers;
  for (size_t i = 1; i < parts.size(); ++i) numbers.push_back(plain_number(parts[i]).value_or(inf));
  if (numbers.size() != 3 || !all_finite(numbers))
    throw InputError(fmt::format("a range is {0}:LOW:HIGH:N, as in {0}:0.01:1:5", parts[0]));
  const double low = numbers[0];
  const double high = numbers[1];
  const double count = numbers[2];
  if (count < 2 || count > max_axis_values || count != std::floor(count))
    throw InputError(fmt::format("N must be a whole number from 2 to {}", max_axis_values));
  if (logarithmic && (low <= 0 || high <= 0)) throw InputError("both ends of a log range must be positive");

  std::vector<std::string> values{fmt::format("{}", low)};
  for (size_t k = 1; k + 1 < count; ++k) {
    const double share = k / (count - 1);
    double value =
        logarithmic ? std::exp((1 - share) * std::log(low) + share * std::log(high)) : (1 - share) * low + share * high;
    if (!logarithmic && std::abs(value) < 1e-14 * std::abs(high - low)) value = 0;
    // Rounded, so that 0.3 can be selected as 0.3, and a batch size of 8 is whole.
    values.push_back(fmt::format("{:.12g}", value));
  }
  values.push_back(fmt::format("{}", high));
  return values;
}

}  // namespace

SweepAxis parse_axis(std::string_view text) {
  try {
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) throw InputError("write KEY=a,b,c, KEY=lin:LOW:HIGH:N or KEY=log:LOW:HIGH:N");
    const std::string key(trim(text.substr(0, equals)));
    const std::string_view values = text.substr(equals + 1);
    const std::vector<std::string> range = split_outside_brackets(values, ':');
    if (range.size() > 1 && (range[0] == "log" || range[0] == "lin" || range[0] == "linear"))
      return {key, spaced_values(range)};
    if (range.size() > 1 && plain_number(range.back())) throw InputError("a range is lin:LOW:HIGH:N or log:LOW:HIGH:N");
    return {key, split_outside_brackets(values, ',')};
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot vary {}: {}", printable(text), error.what()));
  }
}

}  // namespace sgdcast
