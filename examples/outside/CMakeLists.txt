# A project of your own that uses sgdcast. Copy this folder anywhere, and then:
#
#     cmake -B build -DCMAKE_PREFIX_PATH=WHERE_SGDCAST_IS_INSTALLED      or      -DSGDCAST_GIT_URL=URL
#     cmake --build build && build/own_model
cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES CXX)

set(SGDCAST_GIT_URL "" CACHE STRING "Build sgdcast from this repository, instead of finding it installed")
set(SGDCAST_GIT_TAG main CACHE STRING "Its branch, tag or commit")

if(SGDCAST_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(sgdcast GIT_REPOSITORY ${SGDCAST_GIT_URL} GIT_TAG ${SGDCAST_GIT_TAG})
  FetchContent_MakeAvailable(sgdcast)
else()
  find_package(sgdcast 0.2 REQUIRED)
endif()

foreach(program IN ITEMS own_model run_problem ode chain hermite learning)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE sgdcast::sgdcast)
endforeach()

# Only sgdcast/eigen.hpp needs it.
find_package(Eigen3 REQUIRED CONFIG)
target_link_libraries(ode PRIVATE Eigen3::Eigen)
