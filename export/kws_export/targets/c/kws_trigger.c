/* From scores to events, as kws does in Python: one an utterance, for the keyword that fits best. */
#include "kws.h"

void kws_trigger_reset(kws_trigger *trigger) {
    trigger->latest = UINT64_MAX;
    trigger->step = trigger->count = 0;
    trigger->last_end = INT32_MIN;
}

static uint64_t sample_at(const kws_trigger *trigger, int64_t step) {
    const uint64_t sample = step > 0 ? (uint64_t)step * KWS_STEP_LENGTH : 0;
    return sample < trigger->latest ? sample : trigger->latest;
}

static void fire_first(kws_trigger *trigger) {
    const kws_candidate best = trigger->waiting[0];
    trigger->waiting[0] = trigger->waiting[1];
    trigger->count--;
    trigger->last_end = best.end;
    const kws_detection detection = {
        .keyword = best.keyword,
        .sample = sample_at(trigger, trigger->step),
        .score = best.score,
        .start = sample_at(trigger, best.start < best.end ? best.start : best.end),
        .end = sample_at(trigger, best.end),
    };
    if (trigger->handler) trigger->handler(&detection, trigger->context);
}

int kws_trigger_fire(kws_trigger *trigger) {
    const int found = trigger->count;
    while (trigger->count) fire_first(trigger);
    return found;
}

static bool is_before(const kws_candidate *candidate, int64_t start) {
    return start >= candidate->end - KWS_OVERLAP && start > candidate->start + KWS_OVERLAP;
}

static bool beats(const kws_candidate *rival, int keyword, float score) {
    const int rank = kws_ranks[keyword], rival_rank = kws_ranks[rival->keyword];
    return rank == rival_rank ? score > rival->score : rank > rival_rank;
}

static bool is_due(const kws_trigger *trigger) {
    for (int place = 0; place < trigger->count; place++)
        if (trigger->step >= trigger->waiting[place].due) return true;
    return false;
}

int kws_trigger_update(kws_trigger *trigger, const float *scores, const float *ages, const float *thresholds) {
    const int64_t step = ++trigger->step;
    int found = 0;
    for (int keyword = 0; keyword < KWS_KEYWORDS; keyword++) {
        if (!(scores[keyword] > thresholds[keyword])) continue;
        const int64_t start = step - (int32_t)ages[keyword];
        if (start < trigger->last_end - KWS_OVERLAP) continue; /* the utterance that has fired */
        int place = 0;
        while (place < trigger->count && is_before(&trigger->waiting[place], start)) place++;
        if (place == 2) fire_first(trigger), found++, place--;
        kws_candidate *rival = &trigger->waiting[place];
        const bool has_rival = place < trigger->count;
        if (has_rival && !beats(rival, keyword, scores[keyword])) continue;
        const int64_t due = has_rival && rival->keyword == keyword ? rival->due : step + kws_patience[keyword];
        *rival = (kws_candidate){start, step - KWS_END_LAG, due, keyword, scores[keyword]};
        trigger->count = place + 1;
    }
    for (; is_due(trigger); found++) fire_first(trigger);
    return found;
}
