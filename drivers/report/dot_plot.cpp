#include <fmt/format.h>

#include "report/canvas.hpp"
#include "report/markup.hpp"

namespace sgdcast::report {

Figure draw(const DotPlot& plot) {
  constexpr size_t longest_label = 36;
  constexpr double row = 28;
  Extent range = plot.x.range;
  Canvas::Frame frame{.right = Canvas::width - 76};
  for (const Dot& dot : plot.dots) {
    for (const double value : {dot.value, dot.value - 2 * dot.error, dot.value + 2 * dot.error}) {
      if (!plot.x.log || value > 0) range.include(value);
    }
    frame.left = std::max(frame.left, 16 + std::min(text_width(dot.label), character_width * longest_label));
  }
  frame.bottom = frame.top + row * plot.dots.size();
  const Scale scale(range, plot.x.log, 0.08);
  Canvas canvas(plot.title, frame);
  canvas.x_axis(scale, plot.x.label, true);
  double y = frame.top + row / 2;
  for (const Dot& dot : plot.dots) {
    const auto place = [&](double value) { return std::clamp(canvas.x(scale, value), frame.left, frame.right); };
    const std::string_view colour = colour_code(dot.colour);
    canvas.text(frame.left - 8, y + 4, escaped(dot.label, longest_label), R"(text-anchor="end")");
    canvas.text(frame.right + 8, y + 4, fmt::format("{:.4g}", dot.value));
    canvas.line(frame.left, y, place(dot.value), y, R"(stroke="#999" stroke-dasharray="1 3")");
    if (scale.shows(dot.value)) {
      if (dot.error > 0) {
        canvas.line(place(dot.value - 2 * dot.error), y, place(dot.value + 2 * dot.error), y,
                    fmt::format(R"(stroke="{}" stroke-width="2")", colour));
      }
      canvas.add(fmt::format(R"(<circle cx="{:.1f}" cy="{}" r="5" fill="{}"/>)", place(dot.value), y, colour));
    } else {
      const int back = dot.value > 0 ? -9 : 9;
      canvas.add(fmt::format(R"(<path d="M{:.1f} {}l{} -5v10z" fill="{}"/>)", place(dot.value), y, back, colour));
    }
    y += row;
  }
  return {canvas.finish(), plot.caption};
}

}  // namespace sgdcast::report
