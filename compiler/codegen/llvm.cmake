# ingot_llvm: LLVM and LLD, linked statically and with only our targets. The shared LLVM has every target and
# needs Z3 and ICU, which doubles the time that `ingot` takes to start.
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19/lib/cmake/llvm)
find_package(LLD REQUIRED CONFIG HINTS ${LLVM_DIR}/../lld)

set(our_targets X86 AArch64 ARM WebAssembly NVPTX)
llvm_map_components_to_libnames(llvm_libraries ${our_targets} lto option passes)
add_library(ingot_llvm INTERFACE)
# By their files, since LLD's own targets bring in the shared LLVM.
target_link_libraries(ingot_llvm INTERFACE
  $<TARGET_FILE:lldELF> $<TARGET_FILE:lldWasm> $<TARGET_FILE:lldCommon> ${llvm_libraries})
target_link_options(ingot_llvm INTERFACE
  -fuse-ld=lld -B${LLVM_TOOLS_BINARY_DIR} LINKER:--gc-sections,--as-needed)

# LLD sets up every target that LLVM has. Pointing the others at one of ours keeps their code out.
set(other_targets ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM other_targets ${our_targets})
foreach(target ${other_targets})
  foreach(part Target TargetInfo TargetMC AsmPrinter AsmParser)
    target_link_options(ingot_llvm INTERFACE
      -Wl,--defsym=LLVMInitialize${target}${part}=LLVMInitializeX86TargetInfo)
  endforeach()
endforeach()
