/* See embed.cmake. */
  .section .rodata
  .globl START, BYTES
  .hidden START, BYTES
  .balign 8
BYTES:
  .quad 1f - START
START:
  .incbin PATH
1:
  .section .note.GNU-stack, "", %progbits
