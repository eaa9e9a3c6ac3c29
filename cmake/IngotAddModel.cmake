# ingot_add_model(NAME [STATIC] MODEL file... [OUTPUT prefix] [TARGET target] [CONFIG file] [BIND file]
#                 [KERNELS file...] [LINK file-or-library...] [TUNING_RECORDS file...]
#                 [OPTIONS flag...] [EXCLUDE_FROM_ALL])
#
# Adds the target NAME, which compiles a model, or several as entries. Its properties INGOT_GRAPH and
# INGOT_LIBRARY name the pair. With STATIC it is a library to link, and INGOT_LIBRARY and INGOT_HEADER name
# its files. See docs/reference/install.md.

# A function keeps the policies of the place that defines it.
cmake_policy(VERSION 3.25)

function(_ingot_find_compiler result)
  if(NOT INGOT_EXECUTABLE AND TARGET Ingot::compiler AND NOT CMAKE_CROSSCOMPILING)
    set(${result} $<TARGET_FILE:Ingot::compiler> PARENT_SCOPE)
    return()
  endif()
  find_program(INGOT_EXECUTABLE ingot NO_CMAKE_FIND_ROOT_PATH)
  if(NOT INGOT_EXECUTABLE)
    message(FATAL_ERROR "ingot_add_model needs Ingot's compiler. Install it, or set INGOT_EXECUTABLE.")
  endif()
  set(${result} "${INGOT_EXECUTABLE}" PARENT_SCOPE)
endfunction()

function(ingot_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;EXCLUDE_FROM_ALL" "OUTPUT;TARGET;CONFIG;BIND"
    "MODEL;KERNELS;LINK;TUNING_RECORDS;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "ingot_add_model(${name}): unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT DEFINED arg_MODEL)
    message(FATAL_ERROR "ingot_add_model(${name}): MODEL is missing")
  elseif(CMAKE_CROSSCOMPILING AND NOT DEFINED arg_TARGET AND NOT DEFINED arg_CONFIG)
    message(FATAL_ERROR "ingot_add_model(${name}): a cross build needs TARGET, as the default is this machine")
  elseif(arg_TARGET MATCHES "-mtriple=wasm")
    message(FATAL_ERROR "ingot_add_model(${name}): WebAssembly is neither a pair nor a library to link")
  endif()
  _ingot_find_compiler(compiler)

  set(format pair)
  set(extensions so json)
  if(arg_STATIC)
    set(format static)
    set(extensions a h)
  endif()

  set(prefix "${name}")
  if(DEFINED arg_OUTPUT)
    set(prefix "${arg_OUTPUT}")
  endif()
  # The compiler reads either file's name as the prefix.
  list(JOIN extensions "|" either)
  string(REGEX REPLACE "\\.(${either})$" "" prefix "${prefix}")
  cmake_path(ABSOLUTE_PATH prefix BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
  cmake_path(GET prefix PARENT_PATH folder)
  list(TRANSFORM extensions PREPEND "${prefix}." OUTPUT_VARIABLE outputs)
  set(depfile "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.d")

  # The depfile lists the inputs too, but only once they have been read: some may have to be built first.
  set(models "")
  foreach(model IN LISTS arg_MODEL)
    cmake_path(ABSOLUTE_PATH model NORMALIZE)
    list(APPEND models "${model}")
  endforeach()
  set(inputs "${models}")
  set(flags --emit ${format})
  foreach(keyword CONFIG BIND KERNELS LINK TUNING_RECORDS)
    string(TOLOWER "--${keyword}" flag)
    string(REPLACE "_" "-" flag "${flag}")
    foreach(input IN LISTS arg_${keyword})
      if(keyword STREQUAL "LINK" AND TARGET "${input}")
        set(input "$<TARGET_FILE:${input}>")
      else()
        cmake_path(ABSOLUTE_PATH input NORMALIZE)
      endif()
      list(APPEND inputs "${input}")
      list(APPEND flags ${flag} "${input}")
    endforeach()
  endforeach()
  if(DEFINED arg_TARGET)
    list(APPEND flags --target "${arg_TARGET}")
  endif()

  add_custom_command(OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${compiler}" compile ${models} --output "${prefix}" --depfile "${depfile}" ${flags} ${arg_OPTIONS}
    DEPENDS "${compiler}" ${inputs}
    DEPFILE "${depfile}"
    COMMENT "Compiling the model ${name}"
    VERBATIM)
  if(arg_STATIC)
    # With sources, an interface library is built before the targets that link it.
    add_library(${name} INTERFACE ${outputs})
    target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${folder}>")
    target_link_libraries(${name} INTERFACE "$<BUILD_INTERFACE:${prefix}.a>")
    set_target_properties(${name} PROPERTIES INGOT_LIBRARY "${prefix}.a" INGOT_HEADER "${prefix}.h")
  else()
    add_custom_target(${name} ALL DEPENDS ${outputs})
    set_target_properties(${name} PROPERTIES INGOT_LIBRARY "${prefix}.so" INGOT_GRAPH "${prefix}.json")
  endif()
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ${arg_EXCLUDE_FROM_ALL})
endfunction()
