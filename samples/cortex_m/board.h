/* Semihosting: the program asks its debugger, or QEMU, to do its input and output. */
#ifndef BOARD_H
#define BOARD_H

enum { SYS_OPEN = 0x01, SYS_WRITE0 = 0x04, SYS_WRITE = 0x05, SYS_EXIT_EXTENDED = 0x20 };

int semihost(int operation, const void* argument);

#endif
