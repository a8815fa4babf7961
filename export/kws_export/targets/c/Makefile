# make            kws_demo, for this machine
# make check      compare this machine's build with the reference vectors
# make emulate    run audio.raw (mono s16le) on a bare Cortex-M4 in QEMU

CFLAGS ?= -O2
LIBRARY = {{ sources | join(" ") }}
INCLUDED = {{ included | join(" ") }}

kws_demo: demo.c $(LIBRARY) $(INCLUDED)
	$(CC) -std=c99 $(CFLAGS) demo.c $(LIBRARY) $(LDFLAGS) -lm -o $@

kws_check: check.c kws_reference.h $(LIBRARY) $(INCLUDED)
	$(CC) -std=c99 $(CFLAGS) check.c $(LIBRARY) $(LDFLAGS) -lm -o $@

check: kws_check
	./kws_check

ARM_CC ?= arm-none-eabi-gcc
ARM_CPU ?= -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16
ARM_CFLAGS ?= -O2 -funroll-loops -ffp-contract=fast -fno-math-errno

kws_m4.elf: emulator/main.c emulator/link.ld $(LIBRARY) $(INCLUDED)
	$(ARM_CC) -std=c99 $(ARM_CPU) $(ARM_CFLAGS) -I. -ffunction-sections -fdata-sections emulator/main.c $(LIBRARY) \
		--specs=nano.specs -nostartfiles -T emulator/link.ld -Wl,--gc-sections -lm -o $@

emulate: kws_m4.elf audio.raw
	qemu-system-arm -machine mps2-an386 -display none -serial none -monitor none -icount shift=0 \
		-chardev stdio,id=console -semihosting-config enable=on,chardev=console -kernel kws_m4.elf < /dev/null

clean:
	rm -f kws_demo kws_check kws_m4.elf

.PHONY: check emulate clean
