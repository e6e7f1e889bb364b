#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sgdcast/advice.hpp"
#include "sgdcast/sgdcast.hpp"

namespace sgdcast::cli {

enum ExitStatus { done = 0, failed = 1, bad_input = 2, interrupted = 130 };

/// Everything the command line can say. Each command reads its own part.
struct Arguments {
  std::string input;
  std::string output;
  std::string report;
  std::string csv;
  std::vector<std::string> overrides;
  bool json = false;
  bool quiet = false;
  int threads = 0;

  AdviceRequest advice;  ///< Its data file is `input`.
  std::string code;
  std::string problem;

  std::vector<std::string> varied;
  std::string shard;
  bool restart = false;
  std::vector<std::string> shard_files;

  char** words = nullptr;  ///< The command line itself.
};

int run_command(const Arguments& arguments);
int check_command(const Arguments& arguments);
int examples_command(const Arguments& arguments);
int show_command(const Arguments& arguments);
int advise_command(const Arguments& arguments);
int sweep_command(const Arguments& arguments);
int merge_command(const Arguments& arguments);

/// The problem file with each --set applied.
Problem read_problem(const Arguments& arguments);

/// -o, or the input's stem and this suffix in the current folder. Throws InputError if a file that is not a result has
/// that default name.
std::filesystem::path output_path(const Arguments& arguments, const std::string& suffix = ".h5");

void print_warnings(const std::vector<Warning>& warnings);

/// Writes the report if one is asked for, prints the warnings and the summary, and returns the exit status.
int present(const Result& result, const Arguments& arguments, const std::filesystem::path& saved_at);

/// For a result that was not saved, since the finished one is there.
int present_unsaved(const Result& result, Arguments arguments, const std::filesystem::path& output);

/// Saves to `output` unless it is empty, and then presents.
int deliver(const Result& result, const Arguments& arguments, const std::filesystem::path& output);

}  // namespace sgdcast::cli
