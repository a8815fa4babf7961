/* Checks this build against the reference vectors. Run it again when you change compiler, flags or chip. */
#include <math.h>
#include <stdio.h>

#include "kws_reference.h"

/* In an int8 model, a difference in the last bit of a float can round a value to the next of its 256 steps. */
#define SCORE_TOLERANCE 0.05f /* in any one score */
#define STATE_TOLERANCE 0.05f /* RMS */

static kws_detector detector;

int main(void) {
    float score_error = 0, squares = 0;
    const size_t state_size = sizeof kws_reference_state / sizeof(float);
    kws_init(&detector, NULL, NULL);
    for (int frame = 0; frame < KWS_REFERENCE_FRAMES; frame++) {
        kws_process(&detector, kws_reference_samples[frame], KWS_FRAME_LENGTH);
        for (int keyword = 0; keyword < KWS_KEYWORDS; keyword++) {
            float error = fabsf(detector.scores[keyword] - kws_reference_scores[frame][keyword]);
            if (error > score_error || isnan(error)) score_error = error;
        }
    }
    for (size_t index = 0; index < state_size; index++) {
        float error = detector.memory.state[index] - kws_reference_state[index];
        squares += error * error;
    }
    const float state_error = sqrtf(squares / (float)state_size);
    const bool passed = score_error <= SCORE_TOLERANCE && state_error <= STATE_TOLERANCE;
    printf("%s the reference: scores within %.2g, state within %.2g RMS\n", passed ? "matches" : "DIFFERS FROM",
           (double)score_error, (double)state_error);
    return !passed;
}
