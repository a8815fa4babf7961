/* Gathers samples into frames, steps the model and reports detections. */
#include "kws.h"

#include <string.h>

void kws_init(kws_detector *detector, kws_handler *handler, void *context) {
    memcpy(detector->thresholds, kws_default_thresholds, sizeof detector->thresholds);
    detector->handler = handler;
    detector->context = context;
    kws_reset(detector);
}

void kws_reset(kws_detector *detector) {
    detector->filled = 0;
    memset(detector->scores, 0, sizeof detector->scores);
    memset(&detector->trigger, 0, sizeof detector->trigger);
    memset(detector->memory.state, 0, sizeof detector->memory.state);
}

/* NULL samples are silence. No detection is dated later than `end`. */
static int advance(kws_detector *detector, const int16_t *samples, size_t count, uint64_t end) {
    float *frame = detector->memory.float_space + KWS_SAMPLES_OFFSET;
    int found = 0;
    for (size_t index = 0; index < count; index++) {
        frame[detector->filled++] = samples ? (float)samples[index] * (1.0f / 32768) : 0.0f;
        if (detector->filled < KWS_FRAME_LENGTH) continue;
        detector->filled = 0;
        kws_model_step(&detector->memory, detector->scores);
        kws_detection detection;
        if (!kws_trigger_update(&detector->trigger, detector->scores, detector->thresholds, &detection)) continue;
        if (detection.sample > end) detection.sample = end;
        if (detector->handler) detector->handler(&detection, detector->context);
        found++;
    }
    return found;
}

int kws_process(kws_detector *detector, const int16_t *samples, size_t count) {
    return advance(detector, samples, count, UINT64_MAX);
}

int kws_flush(kws_detector *detector) {
    uint64_t end = (uint64_t)detector->trigger.frame * KWS_FRAME_LENGTH + detector->filled;
    int found = advance(detector, NULL, KWS_FLUSH_SAMPLES, end);
    kws_reset(detector);
    return found;
}
