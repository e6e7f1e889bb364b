sgdcast_layer(sgdcast_solvers)
# CVODES contains CVODE; linking both mixes their symbols.
target_link_libraries(sgdcast_solvers PUBLIC Boost::headers PRIVATE
  SUNDIALS::cvodes Eigen3::Eigen NLopt::nlopt Threads::Threads)
target_compile_definitions(sgdcast_solvers PRIVATE EIGEN_DONT_PARALLELIZE)
