#include "core/names.hpp"

#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace sgdcast {
namespace {

using std::size_t;

icu::UnicodeString unicode(std::string_view text) {
  return icu::UnicodeString::fromUTF8({text.data(), static_cast<int>(text.size())});
}

std::string utf8(const icu::UnicodeString& text) {
  std::string bytes;
  return text.toUTF8String(bytes);
}

size_t edit_distance(std::u32string_view a, std::u32string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char32_t letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t change = letter == b[j] ? 0 : 1;
      diagonal = std::exchange(row[j + 1], std::min({row[j] + 1, row[j + 1] + 1, diagonal + change}));
    }
  }
  return row.back();
}

}  // namespace

std::string listed(const std::vector<std::string>& names, std::string_view last_separator) {
  constexpr size_t most = 24;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), most); ++i) {
    if (i > 0) text += i + 1 == names.size() ? last_separator : ", ";
    text += printable(names[i]);
  }
  return names.size() > most ? text + " and " + std::to_string(names.size() - most) + " more" : text;
}

std::string suggestion(std::string_view wrong, const std::vector<std::string>& names) {
  wrong = wrong.substr(0, 100);
  std::string best;
  size_t least = std::max<size_t>(2, wrong.size() / 2) + 1;
  for (const std::string& name : names) {
    size_t distance = edit_distance(code_points(folded(wrong)), code_points(folded(name.substr(0, 100))));
    if (wrong.size() > 2 && name.find(wrong) != std::string::npos) distance = std::min<size_t>(distance, 2);
    if (distance < least && distance < std::max(name.size(), wrong.size())) {
      least = distance;
      best = name;
    }
  }
  return best.empty() ? "" : " Did you mean " + printable(best) + "?";
}

std::string printable(std::string_view text, size_t longest) {
  std::u32string safe = code_points(text.substr(0, sizeof(char32_t) * (longest + 1)));
  std::ranges::replace_if(safe, [](UChar32 c) { return u_charType(c) == U_CONTROL_CHAR; }, U' ');
  return as_utf8(safe.size() > longest ? safe.substr(0, longest) + U"..." : safe);
}

std::string folded(std::string_view name) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* folding = icu::Normalizer2::getNFKCCasefoldInstance(status);
  if (folding == nullptr) throw std::bad_alloc();
  std::u32string words;
  for (const char32_t c : code_points(utf8(folding->normalize(unicode(name), status)))) {
    if (u_isUWhiteSpace(static_cast<UChar32>(c)) == 0) {
      words += c;
    } else if (!words.empty() && !words.ends_with(U' ')) {
      words += U' ';
    }
  }
  if (words.ends_with(U' ')) words.pop_back();
  return as_utf8(words);
}

std::u32string code_points(std::string_view text) {
  const icu::UnicodeString units = unicode(text);
  std::u32string all;
  for (int at = 0; at < units.length(); at = units.moveIndex32(at, 1)) all += static_cast<char32_t>(units.char32At(at));
  return all;
}

std::string as_utf8(std::u32string_view code_points) {
  icu::UnicodeString units;
  for (const char32_t c : code_points) units.append(static_cast<UChar32>(c));
  return utf8(units);
}

std::string as_utf8(std::string_view text) { return utf8(unicode(text)); }

}  // namespace sgdcast
