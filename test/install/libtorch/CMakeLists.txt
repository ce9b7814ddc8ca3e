# As projects that use LibTorch have it.
cmake_minimum_required(VERSION 3.5)
project(user CXX)

find_package(Torch 2.1.1 EXACT REQUIRED)
set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} ${TORCH_CXX_FLAGS}")

add_executable(torch_user ../torch_user.cpp)
target_link_libraries(torch_user "${TORCH_LIBRARIES}")
set_target_properties(torch_user PROPERTIES CXX_STANDARD 14 CXX_STANDARD_REQUIRED YES)
