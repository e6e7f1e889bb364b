#include "cli/commands.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/terminal.hpp"
#include "core/names.hpp"
#include "output/atomic_file.hpp"
#include "output/earlier.hpp"
#include "problem/data_table.hpp"
#include "run.hpp"
#include "sgdcast/report.hpp"

namespace sgdcast::cli {
namespace {

std::pair<std::string, std::string> split_assignment(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos)
    throw InputError(fmt::format("--set takes KEY=VALUE, as in rule.learning_rate=0.2, not {}", printable(text)));
  return {text.substr(0, equals), text.substr(equals + 1)};
}

}  // namespace

Problem read_problem(const Arguments& arguments) {
  Problem problem = Problem::from_file(arguments.input);
  for (const std::string& assignment : arguments.overrides) {
    const auto [key, value] = split_assignment(assignment);
    problem.set(key, value);
  }
  return problem;
}

std::filesystem::path output_path(const Arguments& arguments, const std::string& suffix) {
  if (!arguments.output.empty()) return arguments.output;
  std::string name = std::filesystem::path(arguments.input).stem().string() + suffix;
  if (is_foreign(name)) {
    throw InputError(
        fmt::format("{} is in the way, and does not open as a result of sgdcast; move it, or name the output with -o",
                    printable(name, 300)));
  }
  return name;
}

void print_warnings(const std::vector<Warning>& warnings) {
  for (const Warning& warning : warnings)
    tell("warning: [{}] {}\n", printable(warning.code), printable(warning.text, 2000));
}

int present(const Result& result, const Arguments& arguments, const std::filesystem::path& saved_at) {
  print_warnings(result.warnings);
  // The table comes first, since a wrong name for its method must leave nothing written.
  const std::string table = arguments.csv.empty() ? "" : table_csv(result, arguments.csv);
  if (!arguments.report.empty()) write_text_file(arguments.report, report_html(result));
  if (!table.empty()) {
    fmt::print("{}", table);
  } else if (arguments.json) {
    fmt::print("{}", summary_json(result));
  } else if (!arguments.quiet) {
    fmt::print("{}", summary_text(result));
    Names files{saved_at.string(), arguments.report, arguments.code, arguments.problem};
    std::erase(files, "");
    if (!files.empty()) fmt::print("\nWrote {}\n", printable(fmt::format("{}", fmt::join(files, " and ")), 600));
  }
  return result.interrupted ? interrupted : done;
}

int present_unsaved(const Result& result, Arguments arguments, const std::filesystem::path& output) {
  tell("{} holds the finished result of the same problem, and was kept\n", printable(output.string(), 300));
  arguments.report.clear();
  return present(result, arguments, {});
}

int deliver(const Result& result, const Arguments& arguments, const std::filesystem::path& output) {
  if (result.groups.empty() && result.interrupted) {
    print_warnings(result.warnings);
    tell("interrupted before any method finished; nothing was written\n");
    return interrupted;
  }
  if (would_lose_work(result, output)) return present_unsaved(result, arguments, output);
  if (!output.empty()) save(result, output);
  return present(result, arguments, output);
}

int run_command(const Arguments& arguments) {
  const Problem problem = read_problem(arguments);
  const Setup setup = read_setup(problem.source());
  const std::filesystem::path output = output_path(arguments);
  check_outputs({output, arguments.report}, setup.files);
  const Result result = run_setup(setup, problem.source(), Progress(arguments.quiet).options(arguments.threads));
  return deliver(result, arguments, output);
}

int show_command(const Arguments& arguments) {
  const Result result = load(arguments.input);
  if (result.attributes.contains("shard") && !(arguments.report + arguments.csv).empty())
    throw InputError(
        fmt::format("{} is one shard of a sweep; merge the shards first", printable(arguments.input, 300)));
  check_outputs({arguments.report}, {arguments.input});
  present(result, arguments, {});
  return done;  // Also for a result whose run was interrupted.
}

int advise_command(const Arguments& arguments) {
  AdviceRequest request = arguments.advice;
  request.data = arguments.input;
  std::ranges::transform(arguments.overrides, std::back_inserter(request.data_keys), split_assignment);
  check_outputs({arguments.output, arguments.report, arguments.code, arguments.problem},
                {data_path(arguments.input, "."), data_path(request.desired.string(), ".")});
  const Result result = advise(request, Progress(arguments.quiet).options(arguments.threads));
  if (!result.interrupted && !arguments.problem.empty()) {
    const std::string& problem = result.attributes.at("problem");
    if (parse_toml(problem, "problem").find("rule") == nullptr) {
      throw InputError(
          "--problem: no model expresses scikit-learn's classifier, which trains each class against the rest; leave it "
          "out, or ask for another framework");
    }
    write_text_file(arguments.problem, problem);
  }
  if (!result.interrupted && !arguments.code.empty()) write_text_file(arguments.code, result.attributes.at("code"));
  return deliver(result, arguments, arguments.output);
}

int check_command(const Arguments& arguments) {
  const Setup setup = read_setup(read_problem(arguments).source());
  print_warnings(setup.warnings);
  fmt::print("{}", setup.resolved);
  return done;
}

}  // namespace sgdcast::cli
