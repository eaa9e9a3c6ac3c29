/* Arm's MPS2 boards, as QEMU emulates them, cut down to the memory of a small chip. To change a size, link with
   -Wl,--defsym=ram_bytes=N before -T. */
ram_bytes = DEFINED(ram_bytes) ? ram_bytes : 64K;
stack_bytes = DEFINED(stack_bytes) ? stack_bytes : 2K;

MEMORY {
  flash (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  ram (rw) : ORIGIN = 0x20000000, LENGTH = ram_bytes
}

ENTRY(reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash

  /* The stack comes first, so that it overflows into nothing and faults. */
  .stack (NOLOAD) : { stack_limit = .; . += stack_bytes; stack_top = .; } > ram
  .data : { data_start = .; *(.data*) data_end = .; } > ram AT > flash
  data_image = LOADADDR(.data);
  .bss (NOLOAD) : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; } > ram
}
