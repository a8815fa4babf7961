#include "kws_component.h"

#include <cinttypes>

#include "esphome/core/hal.h"
#include "esphome/core/log.h"

#ifdef USE_HOST
#include <thread>
#endif

namespace esphome::kws {

static const char *const TAG = "kws";

static constexpr uint32_t STACK_BYTES = 8192;
static constexpr unsigned TASK_PRIORITY = 3;  // above the main loop, and below the microphone and the network
static constexpr uint32_t IDLE_MS = 10;
static constexpr float NEVER = 2;  // a threshold above every score

void Kws::setup() {
  for (auto *model : this->models_) {
    if (model != nullptr)
      model->restore();
  }
  kws_init(&this->detector_, on_detection, this);
  this->microphone_->add_data_callback([this](const std::vector<uint8_t> &data) { this->on_audio_(data); });
#ifdef USE_ESP32
  if (!this->task_.create(run_task, "kws", STACK_BYTES, this, TASK_PRIORITY, this->task_stack_in_psram_)) {
    ESP_LOGE(TAG, "There is no memory for the detection task");
    this->mark_failed();
  }
#else
  std::thread(run_task, this).detach();
#endif
}

void Kws::dump_config() {
  ESP_LOGCONFIG(TAG, "kws:");
  for (auto *model : this->models_) {
    if (model != nullptr)
      ESP_LOGCONFIG(TAG, "  '%s' above %.2f", model->get_wake_word().c_str(), model->get_threshold());
  }
}

void Kws::stop() {
  this->running_ = false;
  if (this->state_ == DETECTING) {
    this->state_ = STOPPING;
    this->microphone_->stop();
  }
}

void Kws::loop() {
  if (const uint32_t overruns = this->overruns_.exchange(0)) {
    ESP_LOGW(TAG, "Overrun: detection fell behind the microphone, and audio was lost (%" PRIu32 "x)", overruns);
    this->status_momentary_warning("overrun");
  }
  // Read first: once the task has stopped, whatever it heard is in the queue.
  const bool has_stopped = this->state_ == STOPPED;
  while (auto *model = this->detected_.pop()) {
    if (this->state_ != DETECTING || !model->is_enabled())
      continue;
    ESP_LOGD(TAG, "Detected '%s'", model->get_wake_word().c_str());
    this->detected_trigger_.trigger(model->get_wake_word());
    if (this->stop_after_detection_)
      this->stop();
  }
  if (has_stopped && this->running_) {
    this->state_ = DETECTING;
    this->microphone_->start();
  }
}

void Kws::on_audio_(const std::vector<uint8_t> &data) {
  if (this->state_ != DETECTING || this->has_gap_ || data.empty())
    return;
  if (!this->ring_.write(data.data(), data.size() / sizeof(int16_t))) {
    this->has_gap_ = true;
    this->overruns_++;
  }
}

void Kws::run_task(void *component) {
  // It sleeps even when it is behind, or a slow chip would starve the main loop and the watchdog.
  while (true)
    delay(static_cast<Kws *>(component)->detect_() ? 1 : IDLE_MS);
}

size_t Kws::detect_() {
  // The two sides of a gap must not be joined into a phrase that nobody said.
  if (const bool is_stopping = this->state_ == STOPPING; is_stopping || this->has_gap_) {
    this->ring_.clear();
    kws_reset(&this->detector_);
    this->has_gap_ = false;
    if (is_stopping)
      this->state_ = STOPPED;
  }
  if (this->state_ != DETECTING)
    return 0;
  for (int keyword = 0; keyword < KWS_KEYWORDS; keyword++) {
    const auto *model = this->models_[keyword];
    this->detector_.thresholds[keyword] = model != nullptr && model->is_enabled() ? model->get_threshold() : NEVER;
  }
  return this->ring_.read(KWS_FRAME_LENGTH, [this](const int16_t *samples, size_t count) {
    kws_process(&this->detector_, samples, count);
  });
}

void Kws::on_detection(const kws_detection *detection, void *component) {
  auto *self = static_cast<Kws *>(component);
  self->detected_.push(self->models_[detection->keyword]);
}

}  // namespace esphome::kws
