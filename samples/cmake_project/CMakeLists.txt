# A project of its own, which compiles a model and a program that runs it. See docs/reference/install.md.
cmake_minimum_required(VERSION 3.25)
project(Digits LANGUAGES CXX)

set(INGOT_GIT_URL "" CACHE STRING "Where to fetch Ingot from; if empty, it must be installed")
set(DIGITS_MODEL ../digits/model.onnx CACHE STRING "The ONNX file")
set(DIGITS_TARGET llvm CACHE STRING "What to compile it for")

if(INGOT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(Ingot GIT_REPOSITORY ${INGOT_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(Ingot)
else()
  find_package(Ingot 0.1 REQUIRED COMPONENTS compiler runtime)
endif()

ingot_add_model(digits MODEL ${DIGITS_MODEL} TARGET ${DIGITS_TARGET})

add_executable(classify_digit ../classify_digit.cpp)
target_compile_features(classify_digit PRIVATE cxx_std_20)
target_link_libraries(classify_digit PRIVATE Ingot::runtime)

enable_testing()
add_test(NAME classify COMMAND classify_digit $<TARGET_PROPERTY:digits,INGOT_GRAPH>)
