/* A whole bare-metal program for QEMU's Cortex-M4 board. It reads audio.raw through semihosting, prints
   each detection as demo.c does but in thousandths, and then what the run cost. */
#include <string.h>

#include "kws.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CPACR REGISTER(0xE000ED88)
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_VALUE REGISTER(0xE000E018)
#define SYSTICK_MASK 0xFFFFFFu
/* With `-icount shift=0` an instruction takes a nanosecond, and the board's clock runs at 25 MHz. */
#define INSTRUCTIONS_A_TICK 40
#define UNUSED_STACK 0xA5
#define BLOCK 160 /* samples at a time, as a microphone's driver might give them */

enum { OPEN = 0x01, WRITE_TEXT = 0x04, READ = 0x06, EXIT = 0x18 };
enum { READ_BINARY = 1, SUCCEEDED = 0x20026, FAILED = 0x20023 };

extern unsigned char data_in_flash[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

static kws_detector detector;

static int ask_host(int operation, const void *argument) {
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static void print(const char *text) { ask_host(WRITE_TEXT, text); }

static void print_number(uint64_t number, const char *after) {
    char digits[21] = "", *first = digits + 20;
    do *--first = (char)('0' + number % 10);
    while (number /= 10);
    print(first);
    print(after);
}

static void print_detection(const kws_detection *detection, void *context) {
    (void)context;
    print_number(detection->sample * 1000 / KWS_SAMPLE_RATE, "\t");
    print(kws_keywords[detection->keyword]);
    print("\t");
    print_number((uint32_t)(detection->score * 1000), "\t");
    print_number(detection->start * 1000 / KWS_SAMPLE_RATE, "\t");
    print_number(detection->end * 1000 / KWS_SAMPLE_RATE, "\n");
}

static void fail(void) {
    print("The processor faulted, or audio.raw could not be opened.\n");
    ask_host(EXIT, (void *)FAILED);
}

static void print_memory(void) {
    const unsigned char *deepest = bss_end;
    while (*deepest == UNUSED_STACK) deepest++;
    print_number((uintptr_t)data_in_flash + (uintptr_t)(data_end - data_start), " bytes of flash\n");
    print_number((uintptr_t)(bss_end - data_start) + (uintptr_t)(stack_top - deepest), " bytes of RAM, stack included\n");
}

static __attribute__((noinline)) void listen(void) {
    static const char name[] = "audio.raw";
    static int16_t block[BLOCK];
    const uintptr_t opening[] = {(uintptr_t)name, READ_BINARY, sizeof name - 1};
    const int file = ask_host(OPEN, opening);
    if (file < 0) fail();
    const uintptr_t reading[] = {(uintptr_t)file, (uintptr_t)block, sizeof block};

    kws_init(&detector, print_detection, NULL);
    uint64_t ticks = 0, samples = 0;
    for (size_t count; (count = (sizeof block - (size_t)ask_host(READ, reading)) / sizeof *block); samples += count) {
        const uint32_t before = SYSTICK_VALUE;
        kws_process(&detector, block, count);
        ticks += (before - SYSTICK_VALUE) & SYSTICK_MASK;
    }
    kws_flush(&detector);
    const uint64_t frames = samples / KWS_FRAME_LENGTH;
    if (frames) print_number(ticks * INSTRUCTIONS_A_TICK / frames, " instructions a frame\n");
}

void reset(void) {
    CPACR |= 0xFu << 20; /* the floating-point unit starts switched off */
    __asm__ volatile("dsb; isb");
    memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    memset(bss_end, UNUSED_STACK, (size_t)(stack_top - bss_end) - 256);
    SYSTICK_RELOAD = SYSTICK_MASK;
    SYSTICK_CONTROL = 5; /* counting the processor's clock, with no interrupt */
    listen();
    print_memory();
    ask_host(EXIT, (void *)SUCCEEDED);
}

static const struct {
    void *stack;
    void (*handlers[3])(void); /* reset, non-maskable interrupt, hard fault */
} vectors __attribute__((section(".vectors"), used)) = {stack_top, {reset, fail, fail}};
