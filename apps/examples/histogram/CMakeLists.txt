cmake_minimum_required(VERSION 3.20)
project(histogram LANGUAGES CXX)

if(NOT TARGET Troupe::cluster)
  find_package(Troupe REQUIRED)
endif()

add_executable(histogram histogram.cpp)
target_link_libraries(histogram PRIVATE Troupe::cluster)
