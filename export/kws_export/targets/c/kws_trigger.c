/* From scores to events, as kws does in Python: one an utterance, just after its peak, for the best keyword. */
#include "kws.h"

static void rest_until(kws_trigger *trigger, int keyword, uint32_t frame) {
    if (trigger->resting_until[keyword] < frame) trigger->resting_until[keyword] = frame;
}

bool kws_trigger_update(kws_trigger *trigger, const float *scores, const float *thresholds, kws_detection *found) {
    const uint32_t frame = ++trigger->frame;
    for (int keyword = 0; keyword < KWS_KEYWORDS; keyword++) {
        if (!(scores[keyword] > thresholds[keyword])) continue;
        if (frame <= trigger->resting_until[keyword]) {
            rest_until(trigger, keyword, frame + 1); /* a score has to fall before it can fire again */
        } else if (!trigger->waiting || scores[keyword] > trigger->best_score) {
            trigger->best_keyword = keyword;
            trigger->best_score = scores[keyword];
            trigger->best_frame = frame;
            trigger->waiting = true;
        }
    }
    if (!trigger->waiting || frame < trigger->best_frame + KWS_PATIENCE_FRAMES) return false;
    trigger->waiting = false;
    for (int keyword = 0; keyword < KWS_KEYWORDS; keyword++) rest_until(trigger, keyword, frame + KWS_OTHERS_REST_FRAMES);
    trigger->resting_until[trigger->best_keyword] = trigger->best_frame + KWS_REST_FRAMES;
    found->keyword = trigger->best_keyword;
    found->sample = (uint64_t)frame * KWS_FRAME_LENGTH;
    found->score = trigger->best_score;
    return true;
}
