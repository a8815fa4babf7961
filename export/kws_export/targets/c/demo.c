/* Reads mono s16le at KWS_SAMPLE_RATE on standard input. For each detection it prints the seconds, the keyword,
   the score, and the seconds at which the phrase starts and ends. */
#include <stdio.h>

#include "kws.h"

static kws_detector detector;

static double seconds(uint64_t sample) { return (double)sample / KWS_SAMPLE_RATE; }

static void print(const kws_detection *detection, void *context) {
    (void)context;
    printf("%.2f\t%s\t%.2f\t%.2f\t%.2f\n", seconds(detection->sample), kws_keywords[detection->keyword],
           (double)detection->score, seconds(detection->start), seconds(detection->end));
    fflush(stdout);
}

int main(int count, char **arguments) {
    if (count > 1) {
        fprintf(stderr, "Usage: %s < AUDIO, which is mono s16le at %d Hz\n", arguments[0], KWS_SAMPLE_RATE);
        return 2;
    }
    kws_init(&detector, print, NULL);
    unsigned char bytes[2];
    while (fread(bytes, sizeof bytes, 1, stdin)) {
        int16_t sample = (int16_t)(bytes[0] + 256 * (bytes[1] - (bytes[1] & 128) * 2));
        kws_process(&detector, &sample, 1);
    }
    kws_flush(&detector);
    if (ferror(stdin)) perror("Standard input");
    return ferror(stdin) != 0;
}
