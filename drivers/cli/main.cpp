#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "cli/commands.hpp"
#include "core/names.hpp"

namespace sgdcast::cli {
namespace {

using Command = int (*)(const Arguments&);

std::string is_no_option(const std::string& name) {
  if (name == "-") return "it needs a file name, and does not write to standard output; ./- names a file called -";
  return name.starts_with("--") ? "it needs a file name, and " + printable(name) + " is an option" : "";
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "sgdcast " + std::string(version()));
    app_.footer(
        "Start with:  sgdcast examples lms > lms.toml && sgdcast run lms.toml\n"
        "Exit status: 0 done, 1 the computation failed, 2 bad input, 130 interrupted.");

    CLI::App& run = add("run", "Solve a problem, write HDF5 and compare the methods", run_command);
    takes_problem(run);
    computes(run, "Result file (default: the problem's name with .h5, here)");

    takes_problem(add("check", "Validate a problem and print it with every default filled in", check_command));

    add("examples", "List the built-in example problems, or print one or its data file", examples_command)
        .add_option("NAME", arguments_.input, "The example to print");

    CLI::App& show = add("show", "Print the summary, report or table of a stored result", show_command);
    show.add_option("RESULT", arguments_.input, "Result file (HDF5)")->required();
    summarises(show);
    show.add_option("--csv", arguments_.csv, "Print all that one method stored as CSV")
        ->type_name("METHOD")
        ->excludes("--json");

    add_advise();
    add_sweep();
  }

  int execute(int count, char** words) {
    arguments_.words = words;
    try {
      app_.parse(count, words);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? done : bad_input;
    }
    if (command_ != nullptr) return command_(arguments_);
    std::fputs(app_.help().c_str(), stderr);
    return bad_input;
  }

 private:
  CLI::App& add(const std::string& name, const std::string& description, Command command) {
    app_.require_subcommand(0, 1);
    return *app_.add_subcommand(name, description)->footer("")->callback([this, command] { command_ = command; });
  }

  void add_advise() {
    CLI::App& advise =
        add("advise", "Find the learning rate for a table, or the adaptive filter for a signal", advise_command);
    AdviceRequest& request = arguments_.advice;
    advise.add_option("DATA", arguments_.input, "A table (CSV), or with --taps a signal (sound or CSV)")->required();
    advise.add_option("--target", request.target, "The column to predict (default: the last)")->type_name("NAME");
    advise.add_option("--task", request.task, "regression or classification (default: by the target)")
        ->type_name("TASK");
    advise.add_option("--for", request.framework, "pytorch (default), sklearn, keras or numpy")->type_name("NAME");
    // To the library, zero means the default.
    const auto add_count = [&](const std::string& name, double& value, const std::string& description) {
      advise.add_option(name, value, description)->type_name("N")->check([](const std::string& text) {
        return std::strtod(text.c_str(), nullptr) >= 1 ? "" : "it must be a number, at least 1";
      });
    };
    add_count("--epochs", request.epochs, "Passes over the training rows (default: 20)");
    add_count("--steps", request.steps, "Updates, in place of whole epochs");
    add_count("--batch-size", request.batch_size, "Rows in each update (default: 32, and 1 for sklearn)");
    advise.add_option("--test-fraction", request.test_fraction, "Share of the rows held out (default: 0.2)")
        ->type_name("F");
    advise.add_option("--optimizer", request.optimizer, "sgd (default), adam or adamw")->type_name("NAME");
    advise.add_option("--momentum", request.momentum, "For sgd (default: 0)")->type_name("M");
    advise.add_option("--weight-decay", request.weight_decay, "In the framework's terms (default: 0)")->type_name("L");
    advise.add_flag("--raw", request.raw, "Leave the features and the target unscaled");
    advise.add_option("--code", arguments_.code, "Write the loop as a Python program")->type_name("OUT.py");
    add_count("--taps", request.taps, "The length of an adaptive filter, whose input is DATA");
    advise.get_option("--code")->excludes("--taps");
    advise.get_option("--for")->excludes("--taps");
    advise.add_option("--desired", request.desired, "What the filter is to produce, such as a microphone's signal")
        ->type_name("FILE")
        ->needs("--taps");
    advise.add_option("--snr", request.snr, "Of the test echo that stands in for it (default: 30)")
        ->type_name("DB")
        ->needs("--taps")
        ->excludes("--desired");
    advise.add_option("--problem", arguments_.problem, "Write the loop as a problem file")->type_name("OUT.toml");
    advise
        .add_option("--set", arguments_.overrides,
                    "Set model.features, .categorical, .missing, .separator, .decimal or .header; for a signal, "
                    "model.input.channel or .column")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    computes(advise, "Result file (default: none)");
  }

  void add_sweep() {
    CLI::App& sweep = add("sweep", "Solve a problem at every combination of some values", sweep_command);
    takes_problem(sweep);
    sweep.add_option("--vary", arguments_.varied, "A key and its values: a,b,c or lin:LOW:HIGH:N or log:LOW:HIGH:N")
        ->type_name("KEY=VALUES")
        ->allow_extra_args(false)
        ->required();
    computes(sweep, "Result file (default: the problem's name with -sweep.h5, here)");
    sweep.add_option("--shard", arguments_.shard, "Run one of N shares of the points; I counts from 0 or from 1")
        ->type_name("I/N");
    sweep.add_flag("--restart", arguments_.restart,
                   "Discard the points of an unfinished sweep, or another shard in this one's file");
    sweep.footer("The same command resumes a killed sweep, and shares the points among ranks under mpirun.");

    CLI::App& merge = add("merge", "Join the shards of a sweep", merge_command);
    merge.add_option("SHARD", arguments_.shard_files, "The files that sweep --shard wrote")->required();
    merge.add_option("-o,--output", arguments_.output, "Result file")
        ->type_name("OUT.h5")
        ->check(is_no_option)
        ->required();
    summarises(merge);
    merge.add_flag("-q,--quiet", arguments_.quiet, "No summary");
  }

  void takes_problem(CLI::App& command) {
    command.add_option("PROBLEM", arguments_.input, "Problem file (TOML)")->required();
    command.add_option("--set", arguments_.overrides, "Override a key; KEY= removes it")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  void summarises(CLI::App& command) {
    command.add_option("--report", arguments_.report, "Write a report with figures")
        ->type_name("OUT.html")
        ->check(is_no_option);
    command.add_flag("--json", arguments_.json, "Print the summary as JSON");
  }

  void computes(CLI::App& command, const std::string& output) {
    command.add_option("-o,--output", arguments_.output, output)->type_name("OUT.h5")->check(is_no_option);
    summarises(command);
    command
        .add_option("--threads", arguments_.threads,
                    "Threads (default: OMP_NUM_THREADS, or all usable cores); never changes a result")
        ->check(CLI::Range(1, 1024).description(""));
    command.add_flag("-q,--quiet", arguments_.quiet, "No summary and no progress bar");
  }

  CLI::App app_{"sgdcast predicts what stochastic gradient descent will do.", "sgdcast"};
  Arguments arguments_;
  Command command_ = nullptr;
};

// A file would take the place of a closed stream, and messages would be written into it. Output still fails.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int report(const char* message, int status) {
  std::fprintf(stderr, "error: %s\n", message);
  return status;
}

}  // namespace
}  // namespace sgdcast::cli

int main(int count, char** words) {
  using namespace sgdcast::cli;
  fill_closed_streams();
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit then fails the write, like a full disk.
  try {
    const int status = CommandLine().execute(count, words);
    return std::fflush(stdout) == 0 ? status : report("cannot write to standard output", failed);
  } catch (const sgdcast::InputError& error) {
    return report(error.what(), bad_input);
  } catch (const sgdcast::Interrupted&) {
    return report("interrupted; nothing was written", interrupted);
  } catch (const std::bad_alloc&) {
    return report("out of memory; make the problem smaller", failed);
  } catch (const std::exception& error) {
    return report(error.what(), failed);
  }
}
