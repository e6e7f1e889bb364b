#pragma once

#include <string>

#include "report/axis.hpp"

// Three kinds of figure, each drawn as an SVG document that needs no style sheet. All text is given unescaped.
namespace sgdcast::report {

struct Figure {
  std::string svg;
  std::string caption;  ///< What the drawing leaves out, or needs said.
};

constexpr size_t palette_size = 9;
constexpr size_t black = 1000;  ///< Outside the palette.

struct Style {
  size_t colour = 0;  ///< In a palette that readers with any common colour blindness can tell apart.
  size_t dash = 0;    ///< 0 is solid.
  bool line = true;
  bool dots = false;
};

struct Series {
  std::string label;  ///< Empty: not in the legend.
  Style style;
  Vector x;  ///< Increasing. Empty: only in the legend.
  Vector y;
  Vector error;  ///< Standard errors, or empty. Two are drawn on each side.
};

struct LinePlot {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
  std::string caption;
};

/// Long series are thinned to the extremes within each pixel, so no spike is lost.
Figure draw(const LinePlot& plot);

struct HeatMap {
  std::string title;
  Axis x;
  Axis y;
  Axis colour;
  Vector xs;  ///< Increasing, with any spacing.
  Vector ys;
  Vector values;        ///< Row-major over x and y.
  bool smooth = false;  ///< Interpolate between the points. Otherwise each fills its cell.
  std::string caption;
};

Figure draw(const HeatMap& map);

struct Dot {
  std::string label;
  double value = 0;
  size_t colour = 0;
  double error = 0;
};

/// Named values on one axis, a row each.
struct DotPlot {
  std::string title;
  Axis x;
  std::vector<Dot> dots;
  std::string caption;
};

Figure draw(const DotPlot& plot);

}  // namespace sgdcast::report
