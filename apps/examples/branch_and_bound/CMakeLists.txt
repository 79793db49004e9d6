cmake_minimum_required(VERSION 3.20)
project(branch_and_bound LANGUAGES CXX)

if(NOT TARGET Troupe::tasks)
  find_package(Troupe REQUIRED)
endif()

add_executable(branch_and_bound branch_and_bound.cpp)
target_link_libraries(branch_and_bound PRIVATE Troupe::tasks)
