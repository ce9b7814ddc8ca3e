cmake_minimum_required(VERSION 3.16)
project(user CXX)

find_package(astern 0.1 REQUIRED)

find_package(Torch QUIET)
if(TARGET torch AND astern_TORCH_PREFIX STREQUAL TORCH_INSTALL_PREFIX)
  message(FATAL_ERROR "The stand-in for LibTorch is visible to a project that did not ask for it")
endif()

add_executable(user ../user.cpp)
target_link_libraries(user astern::astern)
add_executable(torch_user ../torch_user.cpp)
target_link_libraries(torch_user astern::torch)
if(TARGET astern::mpi)
  add_executable(mpi_user ../mpi_user.cpp)
  target_link_libraries(mpi_user astern::mpi)
endif()
