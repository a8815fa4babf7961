# make              kws_demo, for this machine
# make check        compare this machine's build with the reference vectors
# make check-riscv  the same for bare 32-bit RISC-V, in QEMU
# make emulate      run audio.raw (mono s16le) on a bare Cortex-M4 in QEMU

CFLAGS ?= -O2
FAST = {{ flags | join(" ") }}
LIBRARY = {{ sources | join(" ") }}
INCLUDED = {{ included | join(" ") }}

kws_demo: demo.c $(LIBRARY) $(INCLUDED)
	$(CC) -std=c99 $(CFLAGS) demo.c $(LIBRARY) $(LDFLAGS) -lm -o $@

kws_check: check.c kws_reference.h $(LIBRARY) $(INCLUDED)
	$(CC) -std=c99 $(CFLAGS) check.c $(LIBRARY) $(LDFLAGS) -lm -o $@

check: kws_check
	./kws_check

QEMU = -display none -serial none -monitor none -chardev stdio,id=console -semihosting-config enable=on,chardev=console

ARM_CC ?= arm-none-eabi-gcc
ARM_CPU ?= -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16
ARM_CFLAGS ?= $(FAST)

kws_m4.elf: emulator/main.c emulator/link.ld $(LIBRARY) $(INCLUDED)
	$(ARM_CC) -std=c99 $(ARM_CPU) $(ARM_CFLAGS) -I. -ffunction-sections -fdata-sections emulator/main.c $(LIBRARY) \
		--specs=nano.specs -nostartfiles -T emulator/link.ld -Wl,--gc-sections -lm -o $@

emulate: kws_m4.elf audio.raw
	qemu-system-arm -machine mps2-an386 -icount shift=0 $(QEMU) -kernel kws_m4.elf < /dev/null

RISCV_CC ?= riscv64-unknown-elf-gcc
RISCV_CPU ?= -march=rv32imafc -mabi=ilp32f
RISCV_CFLAGS ?= $(FAST)
RISCV_MEMORY = __flash=0x80000000 __flash_size=16M __ram=0x81000000 __ram_size=16M __stack_size=16K

%_rv32.elf: %.c kws_reference.h $(LIBRARY) $(INCLUDED)
	$(RISCV_CC) -std=c99 $(RISCV_CPU) $(RISCV_CFLAGS) $(RISCV_MEMORY:%=-Wl,--defsym=%) $< $(LIBRARY) \
		--specs=picolibc.specs --oslib=semihost --crt0=semihost -lm -o $@

%-riscv: %_rv32.elf
	qemu-system-riscv32 -machine virt -bios none $(QEMU) -kernel $< < /dev/null

clean:
	rm -f kws_demo kws_check kws_m4.elf *_rv32.elf

.PHONY: check emulate clean
