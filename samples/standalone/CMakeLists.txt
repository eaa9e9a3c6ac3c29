# A project of its own, which links a model into a program. See docs/guide/platforms.md.
cmake_minimum_required(VERSION 3.25)
project(Digits LANGUAGES C)

set(DIGITS_MODEL ../digits/model.onnx CACHE STRING "The ONNX file")
set(DIGITS_TARGET llvm CACHE STRING "What to compile it for")

find_package(Ingot 0.1 REQUIRED COMPONENTS compiler)
ingot_add_model(digits STATIC MODEL ${DIGITS_MODEL} TARGET ${DIGITS_TARGET})

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE digits)
