/* Checks this build against the reference vectors. Run it again when you change compiler, flags or chip. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "kws_reference.h"

/* In an int8 model, a difference in the last bit of a float can round a value to the next of its 256 steps. */
#define LOGIT_TOLERANCE 1.0f /* in any one score, before its sigmoid */
#define STATE_TOLERANCE 0.1f /* RMS, in any one part */
#define FAINTEST 1e-4f       /* nearer to 0 or 1, a score says little of its logit */

static kws_detector detector;
static float logit_error, state_error;

static void note(float *worst, float error) {
    if (error > *worst || isnan(error)) *worst = error;
}

static float logit(float score) {
    score = score < FAINTEST ? FAINTEST : score > 1 - FAINTEST ? 1 - FAINTEST : score;
    return logf(score / (1 - score));
}

static void check_frame(const int16_t *samples, const float *expected) {
    kws_process(&detector, samples, KWS_FRAME_LENGTH);
    const float *scores = detector.memory.float_space + KWS_SCORES_OFFSET;
    for (int index = 0; index < KWS_STEPS * KWS_KEYWORDS; index++)
        note(&logit_error, fabsf(logit(scores[index]) - logit(expected[index])));
}

static void check_state(const kws_state_part *part) {
    float squares = 0;
    for (size_t index = 0; index < part->size; index++) {
        const float expected = part->values[index];
        /* A path's debts multiply, and with them any error. */
        const float error = (detector.memory.state[part->offset + index] - expected) / (expected < 0 ? 1 - expected : 1);
        squares += error * error;
    }
    note(&state_error, sqrtf(squares / (float)part->size));
}

int main(void) {
    kws_init(&detector, NULL, NULL);
    for (int frame = 0; frame < KWS_REFERENCE_FRAMES; frame++)
        check_frame(kws_reference_samples[frame], kws_reference_scores[frame]);
    for (size_t part = 0; part < sizeof kws_reference_state / sizeof *kws_reference_state; part++)
        check_state(&kws_reference_state[part]);
    for (int seed = 0; seed < KWS_SEEDS; seed++) {
        kws_reset(&detector);
        for (const kws_state_part *part = kws_seeds[seed]; part < kws_seeds[seed] + KWS_SEEDED_STATES; part++)
            memcpy(detector.memory.state + part->offset, part->values, part->size * sizeof(float));
        check_frame(kws_reference_samples[0], kws_seeded_scores[seed]);
    }
    const bool passed = logit_error <= LOGIT_TOLERANCE && state_error <= STATE_TOLERANCE;
    printf("%s the reference: logits within %.2g, state within %.2g RMS\n", passed ? "matches" : "DIFFERS FROM",
           (double)logit_error, (double)state_error);
    return !passed;
}
