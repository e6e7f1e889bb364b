#include "report/canvas.hpp"

#include <fmt/format.h>

#include <array>

#include "report/markup.hpp"

namespace sgdcast::report {
namespace {

constexpr std::string_view ink = R"(stroke="#555")";
constexpr std::string_view faint = R"(stroke="#e8e8e8")";
constexpr std::string_view centred = R"(text-anchor="middle")";

double held(double fraction) { return std::isnan(fraction) ? 0 : std::clamp(fraction, -20.0, 21.0); }

}  // namespace

Canvas::Canvas(std::string_view title, Frame frame) : title_(escaped(title, 70)), frame_(frame) {
  text(12, 22, title_, R"(font-size="14" font-weight="bold")");
}

double Canvas::x(const Scale& scale, double value) const {
  return frame_.left + held(scale.fraction(value)) * frame_.width();
}

double Canvas::y(const Scale& scale, double value) const {
  return frame_.bottom - held(scale.fraction(value)) * frame_.height();
}

void Canvas::add_inside(std::string_view markup) {
  // A nested viewport clips without an id, which would have to be unique in the page. Dots on the edge stay whole.
  constexpr double spill = 3;
  body_ += fmt::format(R"(<svg x="{0}" y="{1}" width="{2}" height="{3}" viewBox="{0} {1} {2} {3}">{4}</svg>)",
                       frame_.left - spill, frame_.top, frame_.width() + 2 * spill, frame_.height() + spill, markup);
}

void Canvas::text(double x, double y, std::string_view markup, std::string_view attributes) {
  body_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" {}>{}</text>)", x, y, attributes, markup);
}

void Canvas::upright_text(double x, std::string_view markup) {
  text(-(frame_.top + frame_.bottom) / 2, x, markup, R"svg(text-anchor="middle" transform="rotate(-90)")svg");
}

void Canvas::line(double x1, double y1, double x2, double y2, std::string_view attributes) {
  body_ += fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" {}/>)", x1, y1, x2, y2, attributes);
}

void Canvas::x_axis(const Scale& scale, std::string_view label, bool grid) {
  for (const Tick& tick : scale.ticks(frame_.width() / 75)) {
    const double place = x(scale, tick.value);
    line(place, frame_.bottom, place, frame_.bottom + (tick.markup.empty() ? 3 : 5), ink);
    if (tick.markup.empty()) continue;
    if (grid) line(place, frame_.top, place, frame_.bottom, faint);
    text(place, frame_.bottom + 20, tick.markup, centred);
  }
  text((frame_.left + frame_.right) / 2, frame_.bottom + 40, escaped(label, 60), centred);
}

void Canvas::y_axis(const Scale& scale, std::string_view label, bool grid) {
  for (const Tick& tick : scale.ticks(frame_.height() / 48)) {
    const double place = y(scale, tick.value);
    line(frame_.left - (tick.markup.empty() ? 3 : 5), place, frame_.left, place, ink);
    if (tick.markup.empty()) continue;
    if (grid) line(frame_.left, place, frame_.right, place, faint);
    text(frame_.left - 8, place + 4, tick.markup, R"(text-anchor="end")");
  }
  upright_text(15, escaped(label, 48));
}

std::string Canvas::finish() const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#222"><title>{2}</title>)"
      R"(<rect width="{0}" height="{1}" fill="#fff"/>{3})"
      R"(<rect x="{4}" y="{5}" width="{6}" height="{7}" fill="none" {8}/></svg>)",
      width, frame_.bottom + 50, title_, body_, frame_.left, frame_.top, frame_.width(), frame_.height(), ink);
}

std::string_view colour_code(size_t colour) {
  // Okabe and Ito's six for white paper, then three from Paul Tol's muted scheme.
  constexpr std::array<std::string_view, palette_size> codes{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
                                                             "#56b4e9", "#882255", "#999933", "#332288"};
  return colour == black ? "#222" : codes[colour % palette_size];
}

double text_width(std::string_view text) { return character_width * characters(text); }

void add_sentence(std::string& caption, std::string_view sentence) {
  if (!caption.empty()) caption += ' ';
  caption += sentence;
}

}  // namespace sgdcast::report
