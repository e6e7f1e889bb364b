#pragma once

#include <string_view>

#include "report/plot.hpp"

namespace sgdcast::report {

/// An SVG document of fixed width, with a title and a rectangular frame for the data.
class Canvas {
 public:
  static constexpr double width = 560;

  struct Frame {
    double left = 72;
    double right = Canvas::width - 26;
    double top = 38;
    double bottom = 308;

    double width() const { return right - left; }
    double height() const { return bottom - top; }
  };

  Canvas(std::string_view title, Frame frame);

  /// Far values are held near the frame, since renderers drop huge coordinates.
  double x(const Scale& scale, double value) const;
  double y(const Scale& scale, double value) const;

  void add(std::string_view markup) { body_ += markup; }
  /// Adds markup that is cut off at the frame.
  void add_inside(std::string_view markup);
  void text(double x, double y, std::string_view markup, std::string_view attributes = "");
  void upright_text(double x, std::string_view markup);
  void line(double x1, double y1, double x2, double y2, std::string_view attributes);

  void x_axis(const Scale& scale, std::string_view label, bool grid);
  void y_axis(const Scale& scale, std::string_view label, bool grid);

  std::string finish() const;

 private:
  std::string title_;
  Frame frame_;
  std::string body_;
};

std::string_view colour_code(size_t colour);

constexpr double character_width = 7;  ///< In pixels: enough on average for the fonts in common use.

double text_width(std::string_view text);

/// Joins sentences with a space.
void add_sentence(std::string& caption, std::string_view sentence);

}  // namespace sgdcast::report
