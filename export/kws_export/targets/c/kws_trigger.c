/* From scores to events, as kws does in Python: one an utterance, for the best keyword. */
#include "kws.h"

static void rest_until(kws_trigger *trigger, int keyword, uint32_t frame) {
    if (trigger->resting_until[keyword] < frame) trigger->resting_until[keyword] = frame;
}

bool kws_trigger_update(kws_trigger *trigger, const float *scores, const float *thresholds, kws_detection *found) {
    const uint32_t frame = ++trigger->frame;
    const bool was_waiting = trigger->waiting;
    for (int keyword = 0; keyword < KWS_KEYWORDS; keyword++) {
        if (!(scores[keyword] > thresholds[keyword])) continue;
        if (frame <= trigger->resting_until[keyword]) {
            rest_until(trigger, keyword, frame + 1); /* a score has to fall before it can fire again */
        } else if (!trigger->waiting || scores[keyword] > trigger->best_score) {
            trigger->best_keyword = keyword;
            trigger->best_score = scores[keyword];
            const bool is_in_doubt = !was_waiting && scores[keyword] < KWS_SURE_SCORE;
            trigger->due_frame = frame + (KWS_PATIENCE_FRAMES ? KWS_PATIENCE_FRAMES : is_in_doubt);
            trigger->waiting = true;
        }
    }
    if (!trigger->waiting || frame < trigger->due_frame) return false;
    trigger->waiting = false;
    for (int keyword = 0; keyword < KWS_KEYWORDS; keyword++) rest_until(trigger, keyword, frame + KWS_OTHERS_REST_FRAMES);
    trigger->resting_until[trigger->best_keyword] = frame + KWS_REST_FRAMES - KWS_PATIENCE_FRAMES;
    found->keyword = trigger->best_keyword;
    found->sample = (uint64_t)frame * KWS_FRAME_LENGTH;
    found->score = trigger->best_score;
    return true;
}
