// Arrays cross by the buffer protocol alone. pybind11/numpy.h before 2.12 gives wrong numbers under NumPy 2.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "output/atomic_file.hpp"
#include "problem/node.hpp"
#include "python/gil.hpp"
#include "sgdcast/advice.hpp"
#include "sgdcast/report.hpp"
#include "sgdcast/sgdcast.hpp"
#include "sgdcast/sweep.hpp"
#include "summary/summary.hpp"

namespace py = pybind11;

namespace sgdcast {
namespace {

using namespace std::chrono_literals;
using WithoutGil = py::call_guard<ReleasedGil>;

// A message may quote a file name that is not UTF-8.
py::str text(std::string_view bytes) {
  PyObject* decoded = PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace");
  if (decoded == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

py::dict texts(const std::map<std::string, std::string>& attributes) {
  py::dict all;
  for (const auto& [name, value] : attributes) all[text(name)] = text(value);
  return all;
}

std::span<double> numbers(const py::buffer_info& buffer) {
  if (buffer.ndim != 1 || buffer.format != "d" || (buffer.size > 1 && buffer.strides[0] != sizeof(double)))
    throw py::type_error("expected a flat, contiguous array of float64");
  return {static_cast<double*>(buffer.ptr), static_cast<std::size_t>(buffer.size)};
}

// Runs work(RunOptions) without the GIL, taking it back now and then for Ctrl-C and the caller's `progress`.
template <class Work>
Result compute(int threads, const py::object& progress, Work work) {
  std::optional<py::error_already_set> raised;
  auto next_look = std::chrono::steady_clock::now();
  const auto look = [&](const ReleasedGil& released, std::string_view stage, double fraction) {
    if (raised || std::chrono::steady_clock::now() < next_look) return !raised;
    const ReleasedGil::Retaken gil(released);
    const py::tuple arguments = py::make_tuple(text(stage), fraction);
    outlasting_shutdown([&] {
      if (PyErr_CheckSignals() == 0 && !progress.is_none())
        Py_XDECREF(PyObject_CallObject(progress.ptr(), arguments.ptr()));
    });
    if (PyErr_Occurred() != nullptr) raised.emplace();
    next_look = std::chrono::steady_clock::now() + 50ms;
    return !raised;
  };
  Result result;
  try {
    const ReleasedGil release;
    result = work(
        RunOptions{threads, [&](std::string_view stage, double fraction) { return look(release, stage, fraction); }});
  } catch (...) {
    if (!raised) throw;
  }
  if (!raised) return result;
  raised->restore();
  throw py::error_already_set();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
void translate(std::exception_ptr thrown) {
  const auto raise = [](const char* name, const auto&... arguments) {
    const py::object type = py::module_::import("sgdcast._errors").attr(name);
    PyErr_SetObject(type.ptr(), type(text(arguments)...).ptr());
  };
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise("InputError", error.what(), error.key());
  } catch (const SolverError& error) {
    raise("SolverError", error.what());
  }
}

void bind_problem(py::module_& module) {
  py::class_<Problem>(module, "Problem")
      .def_static(
          "from_file", [](const std::string& path) { return Problem::from_file(path); }, WithoutGil())
      .def_static("from_text", [](const std::string& toml) { return Problem::from_text(toml); })
      .def("set", &Problem::set)
      .def("set_text",
           [](Problem& problem, std::string_view key, std::string value) {
             auto changed = std::make_shared<ProblemSource>(problem.source());
             changed->root.put(key, Node::of(std::move(value)));
             problem = Problem(changed);
           })
      .def("set_table", [](Problem& problem, std::string_view key, std::size_t columns, const py::buffer& values) {
        const py::buffer_info buffer = values.request();
        const std::span<double> given = numbers(buffer);
        problem.set_table(key, columns, {given.begin(), given.end()});
      });
  module.def("parse_axis", [](std::string_view axis) { return parse_axis(axis).values; });
}

py::list describe_variables(const Result& result, std::string_view method) {
  const Group& group = result.at(method);
  py::list all;
  for (const Variable& variable : group.variables) {
    all.append(
        py::make_tuple(text(variable.name), text(variable.long_name), variable.dimensions, group.shape(variable)));
  }
  return all;
}

void read_variable(const Result& result, std::string_view method, std::string_view name, const py::buffer& into) {
  const Variable& variable = result.at(method).at(name);
  const py::buffer_info buffer = into.request(true);
  const std::span<double> values = numbers(buffer);
  if (values.size() != variable.size()) throw py::value_error("the array does not have the variable's size");
  const ReleasedGil release;
  variable.stored ? variable.stored->read(0, values) : void(std::ranges::copy(variable.values, values.begin()));
}

template <class Write>
py::str written(Write write) {
  std::string bytes;
  {
    const ReleasedGil release;
    bytes = write();
  }
  return text(bytes);
}

void bind_result(py::module_& module) {
  py::class_<Result>(module, "Result")
      .def_readonly("interrupted", &Result::interrupted)
      .def("attributes", [](const Result& result) { return texts(result.attributes); })
      .def("methods",
           [](const Result& result) {
             py::list all;
             for (const Group& group : result.groups)
               all.append(py::make_tuple(text(group.name), group.seconds, texts(group.attributes)));
             return all;
           })
      .def("warnings",
           [](const Result& result) {
             py::list all;
             for (const Warning& warning : result.warnings)
               all.append(py::make_tuple(text(warning.code), text(warning.text)));
             return all;
           })
      .def("variables", describe_variables)
      .def("read", read_variable)
      .def("summary", [](const Result& result) { return written([&] { return summary_text(result); }); })
      .def("json", [](const Result& result) { return written([&] { return summary_json(result); }); })
      .def("report", [](const Result& result) { return written([&] { return report_html(result); }); })
      .def("answer", [](const Result& result) { return written([&] { return answer(result); }); })
      .def("save", [](const Result& result, const std::string& path) { save(result, path); }, WithoutGil());
  module.def("load", [](const std::string& path) { return load(path); }, WithoutGil());
  module.def(
      "write_text", [](const std::string& path, const std::string& page) { write_text_file(path, page); },
      WithoutGil());
}

void bind_computations(py::module_& module) {
  module.def("run", [](const Problem& problem, int threads, const py::object& progress) {
    return compute(threads, progress, [&](const RunOptions& options) { return run(problem, options); });
  });
  py::class_<AdviceRequest>(module, "AdviceRequest")
      .def(py::init([](const std::string& data) { return AdviceRequest{data}; }))
      .def_readwrite("table", &AdviceRequest::table)
      .def_readwrite("target", &AdviceRequest::target)
      .def_readwrite("task", &AdviceRequest::task)
      .def_readwrite("framework", &AdviceRequest::framework)
      .def_readwrite("optimizer", &AdviceRequest::optimizer)
      .def_readwrite("epochs", &AdviceRequest::epochs)
      .def_readwrite("steps", &AdviceRequest::steps)
      .def_readwrite("batch_size", &AdviceRequest::batch_size)
      .def_readwrite("test_fraction", &AdviceRequest::test_fraction)
      .def_readwrite("momentum", &AdviceRequest::momentum)
      .def_readwrite("weight_decay", &AdviceRequest::weight_decay)
      .def_readwrite("taps", &AdviceRequest::taps)
      .def_readwrite("snr", &AdviceRequest::snr)
      .def_readwrite("raw", &AdviceRequest::raw)
      .def_readwrite("data_keys", &AdviceRequest::data_keys);
  module.def("advise", [](const AdviceRequest& request, int threads, const py::object& progress) {
    return compute(threads, progress, [&](const RunOptions& options) { return advise(request, options); });
  });
  module.def("sweep",
             [](const Problem& problem, const std::vector<std::pair<std::string, std::vector<std::string>>>& varied,
                const std::string& output, std::pair<std::size_t, std::size_t> shard, bool restart, int threads,
                const py::object& progress) {
               std::vector<SweepAxis> axes;
               axes.reserve(varied.size());
               for (const auto& [key, values] : varied) axes.push_back({key, values});
               return compute(threads, progress, [&](const RunOptions& options) {
                 return sweep(problem, axes, output, {shard.first, shard.second, restart}, options);
               });
             });
  module.def(
      "merge",
      [](const std::vector<std::string>& shards, const std::string& output) {
        return merge({shards.begin(), shards.end()}, output);
      },
      WithoutGil());
}

}  // namespace
}  // namespace sgdcast

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(sgdcast::translate);
  module.attr("version") = sgdcast::version();
  sgdcast::bind_problem(module);
  sgdcast::bind_result(module);
  sgdcast::bind_computations(module);
}
