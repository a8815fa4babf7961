/* Keyword detection with no heap and no files. Build kws.c, kws_model.c and kws_trigger.c, and link with libm. */
#ifndef KWS_H
#define KWS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kws_config.h"

#ifdef __cplusplus
extern "C" {
#endif

extern const char *const kws_keywords[KWS_KEYWORDS]; /* UTF-8 */
extern const float kws_default_thresholds[KWS_KEYWORDS];

typedef struct {
    int keyword;     /* an index into kws_keywords */
    uint64_t sample; /* samples since the last reset, at the moment of firing */
    float score;     /* the highest until then, from 0 to 1 */
    uint64_t start;  /* the samples between which the phrase itself lies */
    uint64_t end;
} kws_detection;

typedef void kws_handler(const kws_detection *detection, void *context);

extern const int kws_patience[KWS_KEYWORDS]; /* the steps that each waits for a better keyword */
extern const int kws_ranks[KWS_KEYWORDS];    /* a higher rank wins, whatever the scores */

typedef struct {
    int64_t start, end, due; /* in steps since the last reset */
    int keyword;
    float score;
} kws_candidate;

typedef struct {
    kws_handler *handler;
    void *context;
    uint64_t latest;             /* no detection is dated after this sample */
    int64_t step, last_end;      /* in steps since the last reset */
    kws_candidate waiting[2];    /* the best of one utterance, and of the next */
    int count;
} kws_trigger;

/* One stream. It is too large for most stacks: make it static. */
typedef struct {
    float thresholds[KWS_KEYWORDS]; /* a score above its threshold fires; change them at any time */
    float scores[KWS_KEYWORDS];     /* of the last step that was scored */
    /* The rest is private. */
    size_t filled;
    kws_trigger trigger;
    kws_memory memory;
} kws_detector;

/* `handler`, if not NULL, is called with `context` for each detection, from inside kws_process and kws_flush.
   It must not call any function here on the same detector. */
void kws_init(kws_detector *detector, kws_handler *handler, void *context);

/* Take any number of mono samples at KWS_SAMPLE_RATE, and return how many detections they held.
   The model runs each time KWS_FRAME_LENGTH of them have gathered. */
int kws_process(kws_detector *detector, const int16_t *samples, size_t count);

/* End a recording: find a keyword at its very end, then reset. */
int kws_flush(kws_detector *detector);

/* Forget all audio. The thresholds and the handler stay. */
void kws_reset(kws_detector *detector);

/* What the functions above call. Those of the trigger return how many detections they gave to its handler. */
void kws_model_run(kws_memory *memory);
void kws_trigger_reset(kws_trigger *trigger);
int kws_trigger_update(kws_trigger *trigger, const float *scores, const float *ages, const float *thresholds);
int kws_trigger_fire(kws_trigger *trigger);

#ifdef __cplusplus
}
#endif
#endif
