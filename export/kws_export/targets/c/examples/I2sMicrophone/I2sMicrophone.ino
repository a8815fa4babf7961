// Prints each keyword that an I2S microphone hears, on an ESP32 or ESP32-S3 with version 3 of its Arduino core.
// For an INMP441 or the like, with its L/R pin to ground.
#include <ESP_I2S.h>
#include <kws.h>

const int CLOCK_PIN = 18, WORD_SELECT_PIN = 5, DATA_PIN = 4;
const size_t BLOCK = 160;  // samples

static I2SClass microphone;
static kws_detector detector;

static void heard(const kws_detection *detection, void *) { Serial.println(kws_keywords[detection->keyword]); }

void setup() {
  Serial.begin(115200);
  kws_init(&detector, heard, nullptr);
  microphone.setPins(CLOCK_PIN, WORD_SELECT_PIN, -1, DATA_PIN);
  while (!microphone.begin(I2S_MODE_STD, KWS_SAMPLE_RATE, I2S_DATA_BIT_WIDTH_32BIT, I2S_SLOT_MODE_MONO,
                           I2S_STD_SLOT_LEFT)) {
    Serial.println("I2S did not start. Check the pins.");
    delay(1000);
  }
}

void loop() {
  int32_t slots[BLOCK];
  int16_t samples[BLOCK];
  const size_t count = microphone.readBytes((char *)slots, sizeof slots) / sizeof *slots;
  for (size_t index = 0; index < count; index++) samples[index] = slots[index] >> 16;  // the top of its 24 bits
  kws_process(&detector, samples, count);
}
