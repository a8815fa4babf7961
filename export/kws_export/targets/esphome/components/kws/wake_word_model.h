// One keyword of the export, with the settings that automations can change while the task reads them.
#pragma once

#include <atomic>
#include <string>

#include "esphome/core/helpers.h"
#include "esphome/core/preferences.h"
#include "kws.h"

namespace esphome::kws {

class WakeWordModel {
 public:
  WakeWordModel(int keyword, bool internal)
      : keyword_(keyword), internal_(internal), threshold_(kws_default_thresholds[keyword]) {}

  /// Whether it is enabled outlasts a restart, unless it is internal.
  void restore() {
    if (this->internal_)
      return;
    this->preference_ = global_preferences->make_preference<bool>(fnv1_hash("kws " + this->get_wake_word()));
    if (bool enabled; this->preference_.load(&enabled))
      this->enabled_ = enabled;
  }

  void enable() { this->set_enabled_(true); }
  void disable() { this->set_enabled_(false); }
  bool is_enabled() const { return this->enabled_; }

  int get_keyword() const { return this->keyword_; }
  std::string get_wake_word() const { return kws_keywords[this->keyword_]; }

  float get_threshold() const { return this->threshold_; }
  void set_threshold(float threshold) { this->threshold_ = threshold; }
  /// In 255ths, as in lambdas that were written for micro_wake_word.
  void set_probability_cutoff(uint8_t cutoff) { this->threshold_ = cutoff / 255.0f; }

 protected:
  void set_enabled_(bool enabled) {
    this->enabled_ = enabled;
    if (!this->internal_)
      this->preference_.save(&enabled);
  }

  const int keyword_;
  const bool internal_;
  std::atomic<float> threshold_;
  std::atomic<bool> enabled_{true};
  ESPPreferenceObject preference_;
};

}  // namespace esphome::kws
