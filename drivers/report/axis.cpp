#include "report/axis.hpp"

#include <fmt/format.h>

namespace sgdcast::report {
namespace {

constexpr double largest = 1e300;  // Differences and margins stay finite.

double round_step(double least) {
  const double unit = std::pow(10, std::floor(std::log10(least)));
  const double digit = least / unit;
  return unit * (digit <= 1.2 ? 1 : digit <= 2.6 ? 2 : digit <= 6 ? 5 : 10);
}

std::string with_minus(std::string text) { return text.starts_with('-') ? text.replace(0, 1, "\u2212") : text; }

std::string decimal(double value) { return with_minus(fmt::format("{:.9g}", value + 0.0)); }

std::string scientific(double value) {
  if (value == 0) return "0";
  const double exponent = std::floor(std::log10(std::abs(value)) + 1e-9);
  const std::string digits = decimal(value / std::pow(10, exponent));
  return fmt::format(R"({}10<tspan dy="-5" font-size="9">{}</tspan>)", digits == "1" ? "" : digits + "\u00D7",
                     decimal(exponent));
}

std::vector<Tick> even_ticks(double low, double high, double wanted) {
  const double step = round_step((high - low) / wanted);
  const bool plain = step >= 1e-4 && std::max(-low, high) < 1e6;
  std::vector<Tick> ticks;
  for (auto k = std::llround(std::ceil(low / step - 1e-9)); k <= high / step + 1e-9; ++k)
    ticks.push_back({k * step, plain ? decimal(k * step) : scientific(k * step)});
  return ticks;
}

std::vector<Tick> decade_ticks(double low, double high, double wanted) {
  const double decades = high - low;
  const int stride = static_cast<int>(std::max(1.0, round_step(decades / wanted)));
  const bool plain = low > -4.5 && high < 5.5;
  std::vector<Tick> ticks;
  for (int exponent = static_cast<int>(std::floor(low)); exponent <= high + 1e-9; ++exponent) {
    for (int digit = 1; digit <= (decades < 7 ? 9 : 1) && exponent % stride == 0; ++digit) {
      const double place = exponent + std::log10(digit);
      if (place < low - 1e-9 || place > high + 1e-9) continue;
      const double value = digit * std::pow(10, exponent);
      const bool labelled = digit == 1 || (decades < 0.55 * wanted && (digit == 2 || digit == 5));
      ticks.push_back({value, !labelled ? "" : plain ? decimal(value) : scientific(value)});
    }
  }
  return ticks;
}

}  // namespace

void Extent::include(double value) {
  if (!std::isfinite(value)) return;
  low = std::min(low, value);
  high = std::max(high, value);
}

void Extent::include(View values) {
  for (const double value : values) include(value);
}

Scale::Scale(Extent range, bool log, double margin) : log_(log) {
  if (range.empty()) return;
  const auto place = [&](double value) {
    return log ? std::log10(std::clamp(value, 1 / largest, largest)) : std::clamp(value, -largest, largest);
  };
  low_ = place(range.low);
  high_ = place(range.high);
  const double size = log ? 1 : std::max(-low_, high_);
  double room = margin * (high_ - low_);
  if (size < 1 / largest) {
    room = 1;
  } else if (high_ - low_ < 1e-6 * size) {
    room = 0.1 * size;
  }
  low_ = log ? std::max(low_ - room, -305.0) : low_ == 0 && high_ > 0 ? 0 : low_ - room;
  high_ = log ? std::min(high_ + room, 305.0) : high_ + room;
}

double Scale::fraction(double value) const {
  return ((log_ ? std::log10(std::max(value, 0.0)) : value) - low_) / (high_ - low_);
}

double Scale::value(double fraction) const {
  const double place = std::lerp(low_, high_, fraction);
  return log_ ? std::pow(10, place) : place;
}

std::vector<Tick> Scale::ticks(double wanted) const {
  if (log_ && high_ - low_ >= 1) return decade_ticks(low_, high_, wanted);
  return even_ticks(value(0), value(1), log_ ? 0.7 * wanted : wanted);
}

bool is_geometric(View coordinates) {
  if (!coordinates.empty() && coordinates.front() == 0) coordinates = coordinates.subspan(1);
  if (coordinates.size() < 3 || coordinates.front() <= 0 || coordinates.back() < 8 * coordinates.front()) return false;
  const double middle = std::sqrt(coordinates[(coordinates.size() - 1) / 2] * coordinates[coordinates.size() / 2]);
  return middle - coordinates.front() < 0.3 * (coordinates.back() - coordinates.front());
}

bool spans_decades(View values) {
  Extent all;
  Extent positive;
  all.include(values);
  for (const double value : values) {
    if (value > 0) positive.include(value);
  }
  return !positive.empty() && all.low >= -1e-12 * all.high && positive.high > 10 * positive.low;
}

}  // namespace sgdcast::report
