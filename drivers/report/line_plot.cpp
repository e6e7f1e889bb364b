#include <fmt/format.h>

#include <array>

#include "report/canvas.hpp"
#include "report/markup.hpp"

namespace sgdcast::report {
namespace {

constexpr size_t longest_label = 60;
constexpr double legend_row = 18;
constexpr double swatch = 26;

// The points of a series that fall in one column of pixels.
struct Column {
  double x = 0;
  double first = 0;  // Its two extremes, in their order.
  double second = 0;
  double sample = 0;  // Its first point.
  Extent band;
  bool starts = false;  // A gap lies before it.
};

bool within(const Extent& range, double value) { return range.empty() || (value >= range.low && value <= range.high); }

Extent x_extent(const LinePlot& plot) {
  if (!plot.x.range.empty()) return plot.x.range;
  Extent range;
  for (const Series& series : plot.series) {
    for (const double x : series.x) {
      if (!plot.x.log || x > 0) range.include(x);
    }
  }
  return range;
}

// One series that explodes must not flatten the others, so it may leave the frame.
Extent y_extent(const LinePlot& plot, const Extent& across, std::string& caption) {
  if (!plot.y.range.empty()) return plot.y.range;
  Extent range;
  double lowest_peak = inf;
  for (const Series& series : plot.series) {
    Extent own;
    for (size_t i = 0; i < series.x.size(); ++i) {
      if (!within(across, series.x[i]) || (plot.y.log && series.y[i] <= 0)) continue;
      own.include(series.y[i]);
      if (series.error.empty()) continue;
      own.include(series.y[i] + 2 * series.error[i]);
      if (!plot.y.log) own.include(series.y[i] - 2 * series.error[i]);
    }
    range.include(own.low);
    range.include(own.high);
    if (!own.empty()) lowest_peak = std::min(lowest_peak, own.high);
  }
  if (plot.y.log && range.high > 1e8 * lowest_peak) {
    range.high = 1e3 * lowest_peak;
    add_sentence(caption, "Values far above the rest leave the frame.");
  }
  if (!plot.y.log && range.low > 0 && range.low < 0.2 * range.high) range.low = 0;
  return range;
}

std::vector<Column> columns(const Series& series, const Canvas& canvas, const Scale& across, const Scale& up) {
  std::vector<Column> all;
  bool gap = true;
  for (size_t i = 0; i < series.x.size(); ++i) {
    if (!across.shows(series.x[i]) || !up.shows(series.y[i])) {
      gap = true;
      continue;
    }
    // Beyond the frame only the nearest point matters.
    if (i + 1 < series.x.size() && across.fraction(series.x[i + 1]) < 0) continue;
    if (i > 0 && across.fraction(series.x[i - 1]) > 1) break;
    const double x = canvas.x(across, series.x[i]);
    const double y = canvas.y(up, series.y[i]);
    if (all.empty() || x - all.back().x >= 1) all.push_back({x, y, y, y, {}, gap});
    gap = false;
    Column& column = all.back();
    const auto [least, most] = std::pair(std::min(column.first, column.second), std::max(column.first, column.second));
    if (y < least || y > most) {
      column.first = y < least ? most : least;
      column.second = y;
    }
    // The band of a point far above the frame would only grey out the rest.
    const double error = series.error.empty() || up.fraction(series.y[i]) > 1 ? 0 : 2 * series.error[i];
    column.band.include(canvas.y(up, series.y[i] - error));
    column.band.include(canvas.y(up, series.y[i] + error));
  }
  return all;
}

std::string stroke(const Style& style) {
  constexpr std::array dashes{"none", "7 4", "2 3", "9 3 2 3", "4 3", "13 4"};
  return fmt::format(R"(fill="none" stroke="{}" stroke-width="{}" stroke-dasharray="{}" stroke-linejoin="round")",
                     colour_code(style.colour), style.dash == 0 ? 2 : 1.8, dashes[style.dash % dashes.size()]);
}

// A dot is a stroke of no length with round ends, which takes a third of the bytes of a circle.
std::string dots(std::string_view path, const Style& style) {
  return fmt::format(R"(<path d="{}" stroke="{}" stroke-width="4.2" stroke-linecap="round"/>)", path,
                     colour_code(style.colour));
}

std::string band_markup(const std::vector<Column>& points, const Style& style) {
  std::string path;
  for (size_t begin = 0, end = 1; begin < points.size(); begin = end++) {
    while (end < points.size() && !points[end].starts) ++end;
    for (size_t i = begin; i < end; ++i)
      path += fmt::format("{}{:.1f} {:.1f}", i == begin ? 'M' : ' ', points[i].x, points[i].band.low);
    for (size_t i = end; i-- > begin;) path += fmt::format(" {:.1f} {:.1f}", points[i].x, points[i].band.high);
  }
  return fmt::format(R"(<path class="band" d="{0}" fill="{1}" stroke="{1}" opacity="0.2"/>)", path,
                     colour_code(style.colour));
}

std::string curve_markup(const std::vector<Column>& points, const Style& style) {
  std::string line;
  std::string spots;
  double last_spot = -inf;
  for (size_t i = 0; i < points.size(); ++i) {
    const Column& point = points[i];
    line += fmt::format("{}{:.1f} {:.1f}", point.starts ? 'M' : ' ', point.x, point.first);
    if (point.second != point.first) line += fmt::format(" {:.1f} {:.1f}", point.x, point.second);
    const bool alone = point.starts && (i + 1 == points.size() || points[i + 1].starts);
    if (alone || (style.dots && point.x - last_spot >= 8)) {
      spots += fmt::format("M{:.1f} {:.1f}h0", point.x, point.sample);
      last_spot = point.x;
    }
  }
  return (style.line ? fmt::format(R"(<path class="curve" d="{}" {}/>)", line, stroke(style)) : "") +
         (spots.empty() ? "" : dots(spots, style));
}

// Triangles along the top; empty if no value is infinite.
std::string infinity_markup(const Series& series, const Canvas& canvas, const Scale& across, double top) {
  std::string path;
  double last = -inf;
  for (size_t i = 0; i < series.x.size(); ++i) {
    if (!std::isinf(series.y[i]) || !across.shows(series.x[i]) || canvas.x(across, series.x[i]) - last < 16) continue;
    last = canvas.x(across, series.x[i]);
    path += fmt::format("M{:.1f} {}l4 7h-8z", last,
                        top + 2 + 8 * (series.style.colour == black ? 5 : series.style.colour % 5));
  }
  return path.empty() ? "" : fmt::format(R"(<path d="{}" fill="{}"/>)", path, colour_code(series.style.colour));
}

struct LegendEntry {
  const Series* series;
  double x;
  double y;
};

std::vector<LegendEntry> lay_out_legend(const LinePlot& plot) {
  const Canvas::Frame frame;
  std::vector<LegendEntry> entries;
  double x = frame.left;
  double y = frame.top + 4;
  for (const Series& series : plot.series) {
    if (series.label.empty()) continue;
    const double width = swatch + 5 + std::min(text_width(series.label), character_width * longest_label);
    if (x > frame.left && x + width > Canvas::width - 6) {
      x = frame.left;
      y += legend_row;
    }
    entries.push_back({&series, x, y});
    x += width + 10;
  }
  return entries;
}

void draw_legend(Canvas& canvas, const std::vector<LegendEntry>& entries) {
  for (const auto& [series, x, y] : entries) {
    const Style& style = series->style;
    if (!series->error.empty())
      canvas.line(x, y, x + swatch, y,
                  fmt::format(R"(stroke="{}" stroke-width="10" opacity="0.2")", colour_code(style.colour)));
    if (style.line) canvas.line(x, y, x + swatch, y, stroke(style));
    if (style.dots) canvas.add(dots(fmt::format("M{:.1f} {}h0", x + swatch / 2, y), style));
    canvas.text(x + swatch + 5, y + 4, escaped(series->label, longest_label));
  }
}

}  // namespace

Figure draw(const LinePlot& plot) {
  std::string caption = plot.caption;
  const Extent x_range = x_extent(plot);
  const Scale across(x_range, plot.x.log);
  const Scale up(y_extent(plot, x_range, caption), plot.y.log, 0.04);
  const std::vector<LegendEntry> legend = lay_out_legend(plot);
  Canvas::Frame frame;
  const double shift = legend.empty() ? 0 : legend.back().y + 14 - frame.top;
  frame.top += shift;
  frame.bottom += shift - 10;
  Canvas canvas(plot.title, frame);
  canvas.x_axis(across, plot.x.label, true);
  canvas.y_axis(up, plot.y.label, true);
  std::string bands;
  std::string curves;
  std::string infinities;
  for (const Series& series : plot.series) {
    infinities += infinity_markup(series, canvas, across, frame.top);
    const std::vector<Column> points = columns(series, canvas, across, up);
    if (points.empty()) continue;
    if (!series.error.empty()) bands += band_markup(points, series.style);
    curves += curve_markup(points, series.style);
  }
  canvas.add_inside(bands + curves + infinities);
  draw_legend(canvas, legend);
  if (!bands.empty()) add_sentence(caption, "Bands: \u00B12 standard errors.");
  if (!infinities.empty()) add_sentence(caption, "Triangles mark infinite values.");
  return {canvas.finish(), caption};
}

}  // namespace sgdcast::report
