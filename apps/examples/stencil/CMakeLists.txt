cmake_minimum_required(VERSION 3.20)
project(stencil LANGUAGES CXX)

if(NOT TARGET Troupe::cluster)
  find_package(Troupe REQUIRED)
endif()

add_executable(stencil stencil.cpp)
target_link_libraries(stencil PRIVATE Troupe::cluster)
