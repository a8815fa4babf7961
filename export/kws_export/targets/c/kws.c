/* Gathers samples into frames, steps the model and reports detections. */
#include "kws.h"

#include <string.h>

void kws_init(kws_detector *detector, kws_handler *handler, void *context) {
    memcpy(detector->thresholds, kws_default_thresholds, sizeof detector->thresholds);
    detector->trigger.handler = handler;
    detector->trigger.context = context;
    kws_reset(detector);
}

void kws_reset(kws_detector *detector) {
    detector->filled = 0;
    memset(detector->scores, 0, sizeof detector->scores);
    kws_trigger_reset(&detector->trigger);
    memset(detector->memory.state, 0, sizeof detector->memory.state);
}

/* NULL samples are silence. The trigger takes no step after `last_step`. */
static int advance(kws_detector *detector, const int16_t *samples, size_t count, int64_t last_step) {
    float *space = detector->memory.float_space;
    int found = 0;
    for (size_t index = 0; index < count; index++) {
        space[KWS_SAMPLES_OFFSET + detector->filled++] = samples ? (float)samples[index] * (1.0f / 32768) : 0.0f;
        if (detector->filled < KWS_FRAME_LENGTH) continue;
        detector->filled = 0;
        kws_model_run(&detector->memory);
        for (int step = 0; step < KWS_STEPS && detector->trigger.step < last_step; step++) {
            const float *row = space + step * KWS_KEYWORDS;
            memcpy(detector->scores, row + KWS_SCORES_OFFSET, sizeof detector->scores);
            found += kws_trigger_update(&detector->trigger, detector->scores, row + KWS_AGES_OFFSET, detector->thresholds);
        }
    }
    return found;
}

int kws_process(kws_detector *detector, const int16_t *samples, size_t count) {
    return advance(detector, samples, count, INT64_MAX);
}

int kws_flush(kws_detector *detector) {
    const int64_t last_step = detector->trigger.step + (int64_t)((detector->filled + KWS_FLUSH_SAMPLES) / KWS_STEP_LENGTH);
    detector->trigger.latest = (uint64_t)detector->trigger.step * KWS_STEP_LENGTH + detector->filled;
    /* A frame more completes the last one, so its length changes nothing. */
    int found = advance(detector, NULL, KWS_FLUSH_SAMPLES + KWS_FRAME_LENGTH, last_step);
    found += kws_trigger_fire(&detector->trigger);
    kws_reset(detector);
    return found;
}
