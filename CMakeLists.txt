cmake_minimum_required(VERSION 3.22)
project(sgdcast VERSION 0.1.0 DESCRIPTION "Predicts what stochastic gradient descent will do" LANGUAGES C CXX)

option(SGDCAST_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SGDCAST_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(solvers)
add_subdirectory(models)
add_subdirectory(drivers)

if(SGDCAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
