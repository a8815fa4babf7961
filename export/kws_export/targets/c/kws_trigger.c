/* From scores to events, as kws does in Python: one an utterance, for the keyword that fits best. */
#include "kws.h"

void kws_trigger_reset(kws_trigger *trigger) {
    trigger->latest = UINT64_MAX;
    trigger->step = trigger->due = 0;
    trigger->last_end = INT32_MIN;
}

static uint64_t sample_at(const kws_trigger *trigger, int64_t step) {
    const uint64_t sample = step > 0 ? (uint64_t)step * KWS_STEP_LENGTH : 0;
    return sample < trigger->latest ? sample : trigger->latest;
}

int kws_trigger_fire(kws_trigger *trigger) {
    if (!trigger->due) return 0;
    trigger->due = 0;
    trigger->last_end = trigger->end;
    const kws_detection detection = {
        .keyword = trigger->keyword,
        .sample = sample_at(trigger, trigger->step),
        .score = trigger->score,
        .start = sample_at(trigger, trigger->start < trigger->end ? trigger->start : trigger->end),
        .end = sample_at(trigger, trigger->end),
    };
    if (trigger->handler) trigger->handler(&detection, trigger->context);
    return 1;
}

static bool beats_the_best(const kws_trigger *trigger, int keyword, float score) {
    const int rank = kws_ranks[keyword], best_rank = kws_ranks[trigger->keyword];
    return rank == best_rank ? score > trigger->score : rank > best_rank;
}

int kws_trigger_update(kws_trigger *trigger, const float *scores, const float *ages, const float *thresholds) {
    const int64_t step = ++trigger->step;
    int found = 0;
    for (int keyword = 0; keyword < KWS_KEYWORDS; keyword++) {
        if (!(scores[keyword] > thresholds[keyword])) continue;
        const int64_t start = step - (int32_t)ages[keyword];
        if (start < trigger->last_end - KWS_OVERLAP) continue; /* the utterance that has fired */
        if (trigger->due && start >= trigger->end - KWS_OVERLAP && start > trigger->start + KWS_OVERLAP)
            found += kws_trigger_fire(trigger); /* a later utterance */
        if (trigger->due && !beats_the_best(trigger, keyword, scores[keyword])) continue;
        if (!trigger->due || trigger->keyword != keyword) trigger->due = step + kws_patience[keyword];
        trigger->keyword = keyword;
        trigger->score = scores[keyword];
        trigger->start = start;
        trigger->end = step - KWS_END_LAG;
    }
    return step >= trigger->due ? found + kws_trigger_fire(trigger) : found;
}
