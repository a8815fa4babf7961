#pragma once

#include <atomic>
#include <fstream>
#include <thread>

#include "esphome/components/microphone/microphone.h"
#include "esphome/core/hal.h"

namespace esphome::recording {

class Recording : public microphone::Microphone {
 public:
  Recording() { this->audio_stream_info_ = audio::AudioStreamInfo(32, 1, 16000); }
  void start() override { this->state_ = microphone::STATE_RUNNING; }
  void stop() override { this->state_ = microphone::STATE_STOPPED; }

  /// From a thread of its own, as the I2S microphone does, with 15 ms between blocks of this many samples.
  void play(const char *path, size_t block = 250) {
    this->is_playing = true;
    std::thread([=, this] {
      std::ifstream file(path, std::ios::binary);
      for (std::vector<uint8_t> data(4 * block); file.read((char *) data.data(), data.size()); delay(15))
        this->data_callbacks_.call(data);
      this->is_playing = false;
    }).detach();
  }

  std::atomic<bool> is_playing{false};
};

}  // namespace esphome::recording
