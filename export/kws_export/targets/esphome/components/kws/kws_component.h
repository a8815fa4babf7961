// The microphone's task fills a ring, a task of our own runs the detector on it, and the main loop runs the automation.
#pragma once

#include <atomic>
#include <bit>
#include <string>

#include "esphome/components/microphone/microphone_source.h"
#include "esphome/core/automation.h"
#include "esphome/core/component.h"
#include "esphome/core/lock_free_queue.h"
#include "esphome/core/static_task.h"
#include "kws.h"
#include "sample_ring.h"
#include "wake_word_model.h"

namespace esphome::kws {

class Kws : public Component {
 public:
  void setup() override;
  void loop() override;
  void dump_config() override;
  float get_setup_priority() const override { return setup_priority::AFTER_CONNECTION; }

  void start() { this->running_ = true; }
  void stop();
  bool is_running() const { return this->running_; }

  void set_microphone_source(microphone::MicrophoneSource *source) { this->microphone_ = source; }
  void set_stop_after_detection(bool stop) { this->stop_after_detection_ = stop; }
  void set_task_stack_in_psram(bool in_psram) { this->task_stack_in_psram_ = in_psram; }
  void add_wake_word_model(WakeWordModel *model) { this->models_[model->get_keyword()] = model; }
  Trigger<std::string> *get_wake_word_detected_trigger() { return &this->detected_trigger_; }

 protected:
  // Only the task leaves STOPPING, so nothing that was heard before a stop is reported after the next start.
  enum State { STOPPED, DETECTING, STOPPING };

  static void run_task(void *component);
  static void on_detection(const kws_detection *detection, void *component);
  void on_audio_(const std::vector<uint8_t> &data);
  size_t detect_();

  microphone::MicrophoneSource *microphone_{nullptr};
  WakeWordModel *models_[KWS_KEYWORDS]{};  // null for a keyword that the YAML leaves out
  Trigger<std::string> detected_trigger_;
  bool running_{false}, stop_after_detection_{true}, task_stack_in_psram_{false};

  std::atomic<State> state_{STOPPED};
  std::atomic<bool> has_gap_{false};
  std::atomic<uint32_t> overruns_{0};  // that have not been reported
  SampleRing<std::bit_ceil<size_t>(KWS_FRAME_LENGTH + KWS_SAMPLE_RATE / 5)> ring_;
  LockFreeQueue<WakeWordModel, 8> detected_;
  kws_detector detector_;  // the task's alone
#ifdef USE_ESP32
  StaticTask task_;
#endif
};

}  // namespace esphome::kws
