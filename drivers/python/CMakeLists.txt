find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 REQUIRED CONFIG)

Python_add_library(sgdcast_python MODULE WITH_SOABI module.cpp)
set_target_properties(sgdcast_python PROPERTIES OUTPUT_NAME _core CXX_VISIBILITY_PRESET hidden)
target_link_libraries(sgdcast_python PRIVATE pybind11::headers)
sgdcast_link_internal(sgdcast_python)
