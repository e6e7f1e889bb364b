#include <fmt/format.h>

#include "core/names.hpp"
#include "filter/filter.hpp"
#include "problem/data_table.hpp"
#include "problem/readers.hpp"
#include "table/sound.hpp"
#include "table/text_file.hpp"

namespace sgdcast {
namespace {

using filter::Recording;
using Kind = Node::Kind;

constexpr size_t max_order = 256;
constexpr Range sane{-largest_value, largest_value};

// A row that the table's reader passed over would shift time, so the rows must be evenly spaced in the file.
Vector read_column(const Section& model, const Section& source, const std::filesystem::path& folder, Setup& setup) {
  CsvOptions options = read_csv_options(model, true);
  if (source.has("column")) options.names = {source.text("column")};
  DataTable table = read_table(source, "file", folder, options, setup);
  std::erase_if(table.columns,
                [place = size_t{0}, &source, count = table.columns.size()](const Column& column) mutable {
                  return !source.has("column") && count > 1 && (numbers_rows(column, place++) || is_empty(column));
                });
  if (!source.has("column") && table.columns.size() != 1) {
    Names names;
    for (const Column& column : table.columns) names.push_back(column.name);
    source.fail("column", fmt::format("the file has the columns {}; name one", listed(names, " and ")));
  }
  Column& column =
      table.columns[source.has("column") ? find_column(table, source.text("column"), source, "column") : 0];
  if (!column.fault.empty()) source.fail("file", column.fault);
  if (column.is_text) source.fail("file", fmt::format("column {} holds text, not samples", printable(column.name)));
  const std::vector<size_t>& lines = table.lines;
  size_t spacing = SIZE_MAX;
  for (size_t k = 1; k < lines.size(); ++k) spacing = std::min(spacing, lines[k] - lines[k - 1]);
  const auto refuse = [&](size_t line) {
    source.fail("file",
                fmt::format("line {} is empty or has no sample, and skipping it would shift time; fill it in", line));
  };
  for (size_t k = 0; k < lines.size(); ++k) {
    if (k > 0 && lines[k] - lines[k - 1] > spacing) refuse(lines[k - 1] + spacing);
    if (std::isnan(column.values[k])) refuse(lines[k]);
  }
  for (const size_t line : table.skipped_lines) {
    if (line > lines.front() && line < lines.back()) refuse(line);
  }
  return std::move(column.values);
}

Recording read_sound(const Section& source, const std::filesystem::path& path, Setup& setup) {
  const std::string name = printable(source.text("file"), 300);
  source.record("file", Node::of(path.string()));
  setup.files.push_back(path);
  try {
    SoundFile file(path);
    const double channel = source.number("channel", Range::count(1, 1e9), 1);
    if (file.channels() > 1 && !source.has("channel"))
      source.fail("channel", fmt::format("{} has {} channels; say which, counting from 1", name, file.channels()));
    if (channel > file.channels())
      source.fail("channel", fmt::format("{} has no channel {}; it has {}", name, channel, file.channels()));
    Recording recording = file.read(static_cast<size_t>(channel) - 1);
    setup.attributes["file_checksum"] = file_checksum(path);
    return recording;
  } catch (const InputError& error) {
    if (!error.key().empty()) throw;
    source.fail("file", fmt::format("{}: {}", name, error.what()));
  }
}

Recording read_file_recording(const Section& model, const std::string& key, const std::filesystem::path& folder,
                              Setup& setup) {
  const Section source = model.table(key);
  source.allow({"file", "channel", "column"});
  const std::filesystem::path path = data_path(source.text("file"), folder);
  Recording recording = source.has("column") || names_a_table(path)
                            ? Recording{read_column(model, source, folder, setup)}
                            : read_sound(source, path, setup);
  setup.attributes[key + "_checksum"] = setup.attributes.extract("file_checksum").mapped();
  return recording;
}

// A file, or the samples themselves.
Recording read_recording(const Section& model, const std::string& key, const std::filesystem::path& folder,
                         Setup& setup) {
  if (model.has(key, Kind::text)) model.fail(key, R"(write a recording as { file = "name.wav" })");
  const bool is_column =
      model.has(key, Kind::matrix) ||
      (model.has(key, Kind::list) && !model.peek(key)->items.empty() && model.peek(key)->items[0].kind == Kind::list);
  Recording recording = model.has(key, Kind::table) ? read_file_recording(model, key, folder, setup)
                        : is_column                 ? Recording{model.matrix(key, 0, 1).values}
                                                    : Recording{model.numbers(key)};
  const Vector& samples = recording.samples;
  if (samples.empty()) model.fail(key, "it is empty");
  if (const auto odd = std::ranges::find_if_not(samples, [](double x) { return sane.holds(x); }); odd != samples.end())
    model.fail(key,
               fmt::format("sample {} is {}, but must be finite and within 1e50", odd - samples.begin() + 1, *odd));
  if (max_abs(samples) < 1 / largest_value) model.fail(key, "it is silent: every sample is zero");
  return recording;
}

filter::Input read_input(const Section& model, const std::filesystem::path& folder, Setup& setup) {
  filter::Input input;
  if (model.has("input") && !model.has("input.law")) {
    input.recording = std::make_shared<Recording>(read_recording(model, "input", folder, setup));
    return input;
  }
  if (model.has("input")) input.law = read_centred_law(model, "input");
  if (input.law.deviation < 1 / largest_value) model.fail("input", "it is silent, so there is nothing to learn from");
  for (const auto& [key, terms] : {std::pair("ar", &input.ar), {"ma", &input.ma}}) {
    if (model.has(key, Kind::list) && model.peek(key)->items.empty())
      model.take(key);
    else if (model.has(key))
      *terms = model.numbers(key, sane);
    while (!terms->empty() && terms->back() == 0) terms->pop_back();
    if (terms->size() > max_order) model.fail(key, fmt::format("it may have {} terms", max_order));
  }
  input.pole = filter::largest_pole(input.ar);
  constexpr double rounding = 1e-7;  // Of a double pole.
  if (input.pole >= 1 - rounding)
    model.fail("ar",
               fmt::format("it is unstable: it has a pole of size {:.6g}, and all must lie inside the unit circle",
                           input.pole));
  return input;
}

Vector read_system(const Section& model, size_t taps, const std::filesystem::path& folder, Setup& setup) {
  if (!model.has("system", Kind::text) && !model.has("system", Kind::number))
    return read_recording(model, "system", folder, setup).samples;
  if (taps == 0 && !model.has("system_length"))
    model.fail("taps", "a formula for the system needs taps or system_length");
  const double length = model.number("system_length", Range::count(1, filter::max_taps), taps);
  Vector system = model.per_component("system", static_cast<size_t>(length), sane);
  if (max_abs(system) < 1 / largest_value) model.fail("system", "it is zero, so there is nothing to learn");
  return system;
}

void read_desired(const Section& model, const std::filesystem::path& folder, Setup& setup, filter::Model& filter) {
  if (!filter.input.recording) model.fail("desired", "it needs an input that is a recording too");
  const Recording& input = *filter.input.recording;
  const Recording& desired =
      *(filter.desired = std::make_shared<Recording>(read_recording(model, "desired", folder, setup)));
  if (input.sample_rate > 0 && desired.sample_rate > 0 && input.sample_rate != desired.sample_rate)
    model.fail("desired", fmt::format("its sample rate is {} Hz, but that of the input is {} Hz; resample one",
                                      desired.sample_rate, input.sample_rate));
  if (input.samples.size() != desired.samples.size())
    model.fail("desired", fmt::format("its length is {} samples, but that of the input is {}; cut both to one length",
                                      desired.samples.size(), input.samples.size()));
}

void read_weights(const Section& start, Setup& setup) {
  const filter::Model& model = *setup.model.filter;
  if (setup.question.times.empty()) return;
  if (!model.has_system() && !model.desired)
    throw InputError("model.system", "this question needs the system to learn, or a recording as model.desired");
  if (!start.has("at")) start.record("at", Node::of(0));
  setup.start = {start.has("at") ? start.per_component("at", model.taps, sane) : Vector(model.taps)};
}

Reader read_filter(const Section& model, const std::filesystem::path& folder, Setup& setup) {
  const auto filter = std::make_shared<filter::Model>();
  const Range taps = Range::count(1, filter::max_taps);
  const std::string source = model.one_of({"system", "desired"});
  model.record("taps", Node());  // It comes first in the resolved problem.
  if (model.has("taps") || source != "system") filter->taps = static_cast<size_t>(model.number("taps", taps));
  filter->input = read_input(model, folder, setup);
  if (source == "system") filter->system = read_system(model, filter->taps, folder, setup);
  if (filter->span() > filter::max_taps)
    model.fail("system", fmt::format("it has {} entries, and the limit is {}", filter->span(), filter::max_taps));
  filter->taps = static_cast<size_t>(model.number("taps", taps, filter->span()));
  filter->system.resize(std::max(filter->taps, filter->span()));
  if (source == "desired") {
    read_desired(model, folder, setup, *filter);
  } else {
    filter->noise = read_noise(model);
    filter->drift_variance = model.number("drift_variance", {0, 1e100}, 0);
  }
  setup.attributes["decibels"] = "mse excess_mse misalignment erle";
  setup.model = filter::views_of(filter);
  return read_weights;
}

}  // namespace

ModelReader filter_reader() {
  return {"filter",
          {"taps", "input", "ar", "ma", "system", "system_length", "noise_variance", "noise", "drift_variance",
           "desired", "separator", "decimal", "header"},
          read_filter};
}

}  // namespace sgdcast
