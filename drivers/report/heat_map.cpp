#include <fmt/format.h>

#include <array>

#include "report/canvas.hpp"
#include "report/markup.hpp"
#include "report/png.hpp"

namespace sgdcast::report {
namespace {

constexpr size_t shades = 254;
constexpr char infinite = static_cast<char>(shades);
constexpr char blank = static_cast<char>(shades + 1);

// Lightness falls all the way, so the order survives colour blindness and a grey printer.
std::string palette() {
  constexpr std::array<std::array<double, 3>, 6> stops{
      {{255, 254, 240}, {212, 236, 170}, {104, 196, 176}, {36, 140, 186}, {38, 72, 156}, {16, 18, 72}}};
  std::string bytes;
  for (size_t shade = 0; shade < shades; ++shade) {
    const double place = shade * (stops.size() - 1.0) / (shades - 1);
    const size_t k = std::min(static_cast<size_t>(place), stops.size() - 2);
    for (size_t channel = 0; channel < 3; ++channel)
      bytes += static_cast<char>(std::lround(std::lerp(stops[k][channel], stops[k + 1][channel], place - k)));
  }
  return bytes + "\xe8\x9a\x6c" + "\xff\xff\xff";
}

// The cells of the first and last points reach half a step beyond them.
Extent cell_extent(const Axis& axis, View points, bool smooth) {
  if (!axis.range.empty()) return axis.range;
  while (axis.log && !points.empty() && points.front() <= 0) points = points.subspan(1);
  Extent range;
  range.include(points);
  if (smooth || points.size() < 2) return range;
  const auto beyond = [&](double end, double inner) {
    return axis.log ? end * std::sqrt(end / inner) : end + (end - inner) / 2;
  };
  return {beyond(points.front(), points[1]), beyond(points.back(), points[points.size() - 2])};
}

// Where a row or column of pixels lies among the points.
struct Place {
  size_t before = 0;
  size_t after = 0;
  double weight = 0;  // Of the one after.
  bool outside = false;
};

std::vector<Place> places(const Scale& scale, View points, size_t pixels, bool smooth) {
  Vector at;
  for (const double point : points) at.push_back(std::max(scale.fraction(point), -1e9));
  const size_t last = at.size() - 1;
  std::vector<Place> all;
  for (size_t k = 0; k < pixels; ++k) {
    const double pixel = (k + 0.5) / pixels;
    const size_t next = std::ranges::upper_bound(at, pixel) - at.begin();
    Place place{next == 0 ? 0 : next - 1, std::min(next, last)};
    if (place.before != place.after) {
      place.weight = (pixel - at[place.before]) / (at[place.after] - at[place.before]);
    } else if (smooth && last > 0) {
      place.outside = std::abs(pixel - at[place.before]) > (next == 0 ? at[1] - at[0] : at[last] - at[last - 1]) / 2;
    }
    if (!smooth) place.before = place.after = place.weight < 0.5 ? place.before : place.after;
    all.push_back(place);
  }
  return all;
}

char shade(const HeatMap& map, const Scale& colours, const Place& x, const Place& y) {
  const auto between = [](double a, double b, double weight) { return a == b ? a : a * (1 - weight) + b * weight; };
  const auto column = [&](size_t i) {
    return between(map.values[i * map.ys.size() + y.before], map.values[i * map.ys.size() + y.after], y.weight);
  };
  const double value = between(column(x.before), column(x.after), x.weight);
  if (x.outside || y.outside || std::isnan(value)) return blank;
  if (std::isinf(value)) return infinite;
  return static_cast<char>(std::lround(std::clamp(colours.fraction(value), 0.0, 1.0) * (shades - 1)));
}

std::string image(const Canvas::Frame& box, size_t width, std::string_view pixels, bool smooth) {
  return fmt::format(R"(<image x="{}" y="{}" width="{}" height="{}" preserveAspectRatio="none"{} href="{}"/>)",
                     box.left, box.top, box.width(), box.height(),
                     smooth ? "" : R"( style="image-rendering:pixelated")", png_url(width, pixels, palette()));
}

void draw_colour_bar(Canvas& canvas, const Canvas::Frame& frame, const Scale& colours, std::string_view label) {
  const Canvas::Frame bar{frame.right + 14, frame.right + 26, frame.top, frame.bottom};
  std::string pixels;
  for (size_t shade = shades; shade-- > 0;) pixels += static_cast<char>(shade);
  canvas.add(image(bar, 1, pixels, true));
  canvas.add(fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="none" stroke="#555"/>)", bar.left, bar.top,
                         bar.width(), bar.height()));
  for (const Tick& tick : colours.ticks(5)) {
    if (tick.markup.empty()) continue;
    const double y = canvas.y(colours, tick.value);
    canvas.line(bar.right, y, bar.right + 4, y, R"(stroke="#555")");
    canvas.text(bar.right + 7, y + 4, tick.markup);
  }
  canvas.upright_text(Canvas::width - 8, escaped(label, 48));
}

}  // namespace

Figure draw(const HeatMap& map) {
  const Canvas::Frame frame{.right = Canvas::width - 104};
  const Scale across(cell_extent(map.x, map.xs, map.smooth), map.x.log);
  const Scale up(cell_extent(map.y, map.ys, map.smooth), map.y.log);
  Extent range = map.colour.range;
  for (size_t i = 0; map.colour.range.empty() && i < map.values.size(); ++i) {
    if (!map.colour.log || map.values[i] > 0) range.include(map.values[i]);
  }
  const Scale colours(range, map.colour.log);

  const std::vector<Place> columns = places(across, map.xs, frame.width() / 2, map.smooth);
  const std::vector<Place> rows = places(up, map.ys, frame.height() / 1.5, map.smooth);
  std::string pixels;
  for (size_t row = rows.size(); row-- > 0;) {
    for (const Place& column : columns) pixels += shade(map, colours, column, rows[row]);
  }
  Canvas canvas(map.title, frame);
  canvas.add(image(frame, columns.size(), pixels, map.smooth));
  canvas.x_axis(across, map.x.label, false);
  canvas.y_axis(up, map.y.label, false);
  draw_colour_bar(canvas, frame, colours, map.colour.label);
  if (pixels.find(infinite) != std::string::npos) {
    canvas.add(fmt::format(R"(<rect x="{}" y="{}" width="12" height="12" fill="#e89a6c"/>)", frame.right + 14,
                           frame.bottom + 28));
    canvas.text(frame.right + 31, frame.bottom + 38, "infinite");
  }
  return {canvas.finish(), map.caption};
}

}  // namespace sgdcast::report
