/* What kws.js gives the module. It links no C library, so a call to anything else fails when it is built. */
#define IMPORT(name) __attribute__((import_module("env"), import_name(#name))) name

void IMPORT(heard)(int keyword, double time, float score, double start, double end); /* in samples */
float IMPORT(expf)(float);
float IMPORT(logf)(float);
float IMPORT(tanhf)(float);
