sgdcast_layer(sgdcast_drivers EXCLUDE cli python)
target_link_libraries(sgdcast_drivers PUBLIC sgdcast_models PRIVATE
  hdf5::hdf5 hdf5::hdf5_hl tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json Boost::headers
  ICU::uc Magic::Magic PNG::PNG LibArchive::LibArchive ZLIB::ZLIB SndFile::sndfile)
set_source_files_properties(run.cpp PROPERTIES COMPILE_DEFINITIONS SGDCAST_VERSION="${PROJECT_VERSION}")

add_library(sgdcast SHARED)
add_library(sgdcast::sgdcast ALIAS sgdcast)
target_link_libraries(sgdcast PRIVATE sgdcast_solvers sgdcast_models sgdcast_drivers)
target_include_directories(sgdcast INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/solvers/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/models/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/drivers/include>)
# Until 1.0 a minor release may change the binary interface.
set_target_properties(sgdcast PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
get_target_property(links_whole sgdcast_solvers INTERPROCEDURAL_OPTIMIZATION_RELEASE)
set_target_properties(sgdcast PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ${links_whole})
target_link_options(sgdcast PRIVATE $<$<BOOL:${SGDCAST_WERROR}>:-Werror>)
target_compile_features(sgdcast INTERFACE cxx_std_20)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(sgdcast PRIVATE LINKER:-Bsymbolic-functions LINKER:--as-needed LINKER:-z,relro,-z,now)
endif()

# A small density takes less time than faulting its code in from all over the library, so that code is kept together.
include(CheckLinkerFlag)
set(order ${PROJECT_SOURCE_DIR}/cmake/order.ld)
check_linker_flag(CXX "-T${order}" SGDCAST_ORDERS_FUNCTIONS)
if(SGDCAST_ORDERS_FUNCTIONS)
  target_link_options(sgdcast PRIVATE -ffunction-sections "-T${order}")
  set_target_properties(sgdcast PROPERTIES LINK_DEPENDS ${order})
endif()

if(SGDCAST_COMMAND)
  add_subdirectory(cli)
endif()
if(SGDCAST_PYTHON)
  add_subdirectory(python)
endif()
