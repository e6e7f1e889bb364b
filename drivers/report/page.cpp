#include <fmt/format.h>

#include "output/facts.hpp"
#include "questions/method.hpp"
#include "report/figures.hpp"
#include "report/markup.hpp"
#include "sgdcast/report.hpp"
#include "summary/decibels.hpp"
#include "summary/summary.hpp"

namespace sgdcast {
namespace {

using report::escaped;

// With these limits a page stays under 4 MB even if every character needs an entity.
constexpr size_t figure_bytes = 2'500'000;
constexpr size_t table_bytes = 300'000;
constexpr size_t warning_bytes = 100'000;
constexpr size_t longest_text = 50'000;

constexpr std::string_view head = R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.5 Helvetica, Arial, sans-serif; color: #222; background: #fff; max-width: 1160px; margin: 0 auto;
       padding: 16px 20px 40px; overflow-wrap: anywhere; }
h1 { font-size: 22px; margin: 8px 0; }
h2 { font-size: 17px; margin: 28px 0 8px; border-bottom: 1px solid #ddd; }
.answer { white-space: pre-wrap; font-size: 17px; max-width: 62em; }
.lead { font-size: 24px; font-weight: bold; margin: 12px 0 4px; }
ul { margin: 4px 0; }
.warning { border-left: 4px solid #e69f00; background: #fdf6e7; padding: 6px 12px; margin: 6px 0; }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(480px, 100%), 1fr)); gap: 20px 24px; }
figure { margin: 0; break-inside: avoid; }
figure > svg { width: 100%; max-width: 700px; height: auto; display: block; }
figcaption, footer { font-size: 13px; color: #555; }
figcaption { padding-left: 12px; }
a { color: #0072b2; white-space: nowrap; }
.table { overflow-x: auto; margin: 12px 0 20px; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap; }
caption { text-align: left; font-weight: bold; }
th, td { text-align: left; padding: 3px 24px 3px 0; border-bottom: 1px solid #eee; }
pre { background: #f6f6f6; padding: 12px; white-space: pre-wrap; }
@media print { a[download], button { display: none; } }
</style>
)html";

// Links made in the browser spare the file a second copy of each figure.
constexpr std::string_view script = R"html(<script>
for (const figure of document.querySelectorAll("figure")) {
  const svg = figure.querySelector("svg");
  const link = document.createElement("a");
  link.href = "data:image/svg+xml;charset=utf-8," + encodeURIComponent(new XMLSerializer().serializeToString(svg));
  link.download = svg.querySelector("title").textContent.toLowerCase().replace(/[^a-z0-9]+/g, "-") + ".svg";
  link.textContent = "Save as SVG";
  figure.querySelector("figcaption").append(" ", link);
}
for (const code of document.querySelectorAll("#code")) {
  const button = document.createElement("button");
  button.textContent = "Copy";
  button.onclick = () => { getSelection().selectAllChildren(code); document.execCommand("copy"); };
  code.before(button);
}
</script>
)html";

// As many parts as fit in the bytes, and a line that counts the rest.
std::string within(size_t bytes, const std::vector<std::string>& parts, std::string_view what) {
  std::string html;
  size_t omitted = 0;
  for (const std::string& part : parts) html.size() + part.size() <= bytes ? void(html += part) : void(++omitted);
  if (omitted == 0) return html;
  return html + fmt::format("<p>Left out to keep this page small: {} {}. The result file has all the numbers.</p>\n",
                            omitted, what);
}

std::string warnings_html(const Result& result) {
  std::vector<std::string> parts;
  if (result.interrupted)
    parts.emplace_back("<p class=\"warning\"><b>interrupted</b> This is what was finished.</p>\n");
  for (const Warning& warning : result.warnings) {
    parts.push_back(
        fmt::format("<p class=\"warning\"><b>{}</b> {}</p>\n", escaped(warning.code, 80), escaped(warning.text)));
  }
  return within(warning_bytes, parts, "warnings");
}

std::string figures_html(const Result& result) {
  report::Figures figures;
  if (result.attributes.contains("sweep_keys")) {
    report::add_sweep(figures, result);
  } else if (result.attributes.contains("advice")) {
    report::add_advice(figures, result);
  } else if (result.attributes.contains("typed_names")) {
    if (question_of(result) == &schedule_question) report::add_schedules(figures, result);
    report::add_curves(figures, result);
  } else {
    for (const auto add : {report::add_paths, report::add_limits, report::add_schedules, report::add_fields,
                           report::add_densities, report::add_curves})
      add(figures, result);
  }
  std::vector<std::string> parts;
  for (const report::Figure& figure : figures)
    parts.push_back(
        fmt::format("<figure>{}<figcaption>{}</figcaption></figure>\n", figure.svg, escaped(figure.caption)));
  return parts.empty()
             ? ""
             : "<h2>Figures</h2>\n<div class=\"figures\">\n" + within(figure_bytes, parts, "figures") + "</div>\n";
}

std::string tables_html(const Result& result) {
  std::vector<std::string> parts;
  for (const TextTable& table : summary_tables(result)) {
    std::string html = fmt::format("<div class=\"table\"><table><caption>{}</caption>\n", escaped(table.title));
    for (const auto& row : table.rows) {
      html += "<tr>";
      for (const std::string& cell : row)
        html += fmt::format("<{0}>{1}</{0}>", &row == table.rows.data() ? "th" : "td", escaped(cell, 200));
      html += "</tr>\n";
    }
    parts.push_back(html + "</table></div>\n");
  }
  return parts.empty() ? "" : "<h2>Numbers</h2>\n" + within(table_bytes, parts, "tables");
}

// What stands before the figures and after them.
std::pair<std::string, std::string> answer_html(const Result& result) {
  if (result.find("advice") == nullptr)
    return {fmt::format("<p class=\"answer\">{}</p>\n", escaped(answer(result), longest_text)), tables_html(result)};
  constexpr size_t longest_code = 150'000;
  const std::string code = attribute(result, "code");
  return {report::advice_html(answer(result).substr(0, longest_text)),
          code.empty() ? ""
          : code.size() > longest_code
              ? "<p>The code is too long for this page; --code writes it.</p>\n"
              : fmt::format("<h2>Code</h2>\n<pre id=\"code\">{}</pre>\n", escaped(code, longest_code))};
}

std::string title_of(const Result& result) {
  if (result.attributes.contains("advice")) return "advice for " + attribute(result, "advice");
  return fmt::format("{}{}, {} model", attribute(result, "question"),
                     result.attributes.contains("sweep_keys") ? " sweep" : "", attribute(result, "model"));
}

std::string footer_html(const Result& result) {
  std::string text = "sgdcast " + attribute(result, "software_version");
  if (result.attributes.contains("data_checksum")) text += "; data checksum " + attribute(result, "data_checksum");
  return fmt::format("<footer>{}</footer>\n", escaped(text));
}

}  // namespace

std::string report_html(const Result& result) {
  const std::string title = escaped("sgdcast: " + title_of(result), 200);
  const auto [summary, details] = answer_html(result);
  return fmt::format("{0}<title>{1}</title>\n</head>\n<body>\n<h1>{1}</h1>\n", head, title) + summary +
         warnings_html(result) + figures_html(*InDecibels(result)) + details +
         fmt::format("<h2>Problem</h2>\n<pre>{}</pre>\n", escaped(attribute(result, "problem"), longest_text)) +
         footer_html(result) + fmt::format("{}</body>\n</html>\n", script);
}

}  // namespace sgdcast
