/* What kws.js gives the module. It links no C library, so a call to anything else fails when it is built.
   Each has a symbol of its own, since one with libm's name does not link as an import. */
#define IMPORT(name) __asm__("js_" #name) __attribute__((import_module("env"), import_name(#name)))

void heard(int keyword, double time, float score, double start, double end) IMPORT(heard); /* in samples */
float expf(float) IMPORT(expf);
float logf(float) IMPORT(logf);
float tanhf(float) IMPORT(tanhf);
