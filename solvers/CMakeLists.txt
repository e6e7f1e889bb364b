sgdcast_layer(sgdcast_solvers)
# CVODES contains CVODE; linking both mixes their symbols.
target_link_libraries(sgdcast_solvers PUBLIC Boost::headers PRIVATE
  SUNDIALS::cvodes Eigen3::Eigen NLopt::nlopt Threads::Threads)
target_compile_definitions(sgdcast_solvers PRIVATE EIGEN_DONT_PARALLELIZE)

# A small solve spends most of its time fetching code, and a tenth less if that is optimised as a whole.
include(CheckIPOSupported)
check_ipo_supported(RESULT links_whole LANGUAGES CXX)
if(links_whole AND PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  set_target_properties(sgdcast_solvers PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
endif()
