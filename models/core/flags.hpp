#pragma once

#include <cstdint>
#include <initializer_list>

namespace sgdcast {

/// A set of the values of an enum, which has at most 64.
template <class Flag>
class Flags {
 public:
  constexpr Flags(std::initializer_list<Flag> flags = {}) {
    for (const Flag flag : flags) bits_ |= std::uint64_t{1} << static_cast<unsigned>(flag);
  }

  constexpr bool covers(Flags other) const { return (other.bits_ & ~bits_) == 0; }
  constexpr bool has(Flag flag) const { return covers({flag}); }
  constexpr Flags operator|(Flags other) const { return of(bits_ | other.bits_); }
  constexpr Flags operator-(Flags other) const { return of(bits_ & ~other.bits_); }

 private:
  static constexpr Flags of(std::uint64_t bits) {
    Flags flags;
    flags.bits_ = bits;
    return flags;
  }

  std::uint64_t bits_ = 0;
};

}  // namespace sgdcast
