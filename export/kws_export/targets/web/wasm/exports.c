/* The C library as a WebAssembly module: one instance is one stream. kws.js is its other half. */
#include "kws.h"

#define EXPORT(name) __attribute__((export_name(#name))) wasm_##name

static kws_detector detector;
static int16_t samples[KWS_FRAME_LENGTH];

static void report(const kws_detection *detection, void *context) {
    heard(detection->keyword, detection->sample, detection->score, detection->start, detection->end);
}

void EXPORT(init)(void) { kws_init(&detector, report, NULL); }
void EXPORT(process)(size_t count) { kws_process(&detector, samples, count); }
void EXPORT(flush)(void) { kws_flush(&detector); }
void EXPORT(reset)(void) { kws_reset(&detector); }
int16_t *EXPORT(samples)(void) { return samples; }
float *EXPORT(scores)(void) { return detector.scores; }
float *EXPORT(thresholds)(void) { return detector.thresholds; }
