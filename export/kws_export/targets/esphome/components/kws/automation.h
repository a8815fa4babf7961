// The actions and conditions that YAML can name.
#pragma once

#include "kws_component.h"

namespace esphome::kws {

template<typename... Ts> struct StartAction : Action<Ts...>, Parented<Kws> {
  void play(const Ts &...) override { this->parent_->start(); }
};

template<typename... Ts> struct StopAction : Action<Ts...>, Parented<Kws> {
  void play(const Ts &...) override { this->parent_->stop(); }
};

template<typename... Ts> struct IsRunningCondition : Condition<Ts...>, Parented<Kws> {
  bool check(const Ts &...) override { return this->parent_->is_running(); }
};

template<typename... Ts> struct EnableModelAction : Action<Ts...>, Parented<WakeWordModel> {
  void play(const Ts &...) override { this->parent_->enable(); }
};

template<typename... Ts> struct DisableModelAction : Action<Ts...>, Parented<WakeWordModel> {
  void play(const Ts &...) override { this->parent_->disable(); }
};

template<typename... Ts> struct ModelIsEnabledCondition : Condition<Ts...>, Parented<WakeWordModel> {
  bool check(const Ts &...) override { return this->parent_->is_enabled(); }
};

}  // namespace esphome::kws
