"""ESPHome's side of the `kws` component. Its options, actions and conditions have micro_wake_word's names."""

import json
from pathlib import Path
from typing import Any

import esphome.codegen as cg
import esphome.config_validation as cv
from esphome import automation
from esphome.components import microphone, psram
from esphome.const import CONF_ID, CONF_INTERNAL, CONF_MICROPHONE, CONF_MODEL, CONF_TASK_STACK_IN_PSRAM

DEPENDENCIES = ["microphone"]

# In the order of `kws_keywords`. The phrases themselves are only in the C.
MODELS = json.loads(Path(__file__).with_name("models.json").read_bytes())

namespace = cg.esphome_ns.namespace("kws")
Kws = namespace.class_("Kws", cg.Component)
WakeWordModel = namespace.class_("WakeWordModel")


def _each_once(models: list[dict]) -> list[dict]:
    if len({model[CONF_MODEL] for model in models}) < len(models):
        raise cv.Invalid("A model is listed twice.")
    return models


MODEL_SCHEMA = cv.Schema(
    {
        cv.GenerateID(): cv.declare_id(WakeWordModel),
        cv.Required(CONF_MODEL): cv.All(
            cv.string,
            cv.Any(
                *MODELS, msg=f"This export has only {', '.join(MODELS)}. Run `kws export` with the phrase to add it."
            ),
        ),
        cv.Optional("probability_cutoff"): cv.percentage,
        cv.Optional(CONF_INTERNAL, default=False): cv.boolean,
        cv.Optional("sliding_window_size"): cv.invalid("Remove this: kws scores a whole phrase, with no window."),
    }
)

CONFIG_SCHEMA = cv.All(
    cv.Schema(
        {
            cv.GenerateID(): cv.declare_id(Kws),
            cv.Optional(CONF_MICROPHONE, default={}): microphone.microphone_source_schema(),
            cv.Optional("models", default=MODELS): cv.All(
                cv.ensure_list(cv.maybe_simple_value(MODEL_SCHEMA, key=CONF_MODEL)), cv.Length(min=1), _each_once
            ),
            cv.Optional("on_wake_word_detected"): automation.validate_automation(single=True),
            cv.Optional("stop_after_detection", default=True): cv.boolean,
            cv.Optional(CONF_TASK_STACK_IN_PSRAM): psram.validate_task_stack_in_psram,
            cv.Optional("vad"): cv.invalid("Remove this: kws has no separate voice activity model."),
        }
    ).extend(cv.COMPONENT_SCHEMA),
    cv.only_on(["esp32", "host"]),
)

FINAL_VALIDATE_SCHEMA = cv.Schema(
    {cv.Required(CONF_MICROPHONE): microphone.final_validate_microphone_source_schema("kws", sample_rate=16000)},
    extra=cv.ALLOW_EXTRA,
)


async def to_code(config: dict) -> None:
    component = cg.new_Pvariable(config[CONF_ID])
    await cg.register_component(component, config)
    cg.add(component.set_microphone_source(await microphone.microphone_source_to_code(config[CONF_MICROPHONE])))
    cg.add(component.set_stop_after_detection(config["stop_after_detection"]))
    if config.get(CONF_TASK_STACK_IN_PSRAM):
        psram.request_external_task_stack()
        cg.add(component.set_task_stack_in_psram(True))
    for options in config["models"]:
        model = cg.new_Pvariable(options[CONF_ID], MODELS.index(options[CONF_MODEL]), options[CONF_INTERNAL])
        if "probability_cutoff" in options:
            cg.add(model.set_threshold(options["probability_cutoff"]))
        cg.add(component.add_wake_word_model(model))
    if actions := config.get("on_wake_word_detected"):
        trigger = component.get_wake_word_detected_trigger()
        await automation.build_automation(trigger, [(cg.std_string, "wake_word")], actions)


async def _parented(config: dict, own_id: Any, template_arguments: Any, _: Any) -> Any:
    variable = cg.new_Pvariable(own_id, template_arguments)
    await cg.register_parented(variable, config[CONF_ID])
    return variable


OF_COMPONENT = automation.maybe_simple_id({cv.GenerateID(): cv.use_id(Kws)})
OF_MODEL = automation.maybe_simple_id({cv.Required(CONF_ID): cv.use_id(WakeWordModel)})

for name, kind, schema in [
    ("kws.start", "StartAction", OF_COMPONENT),
    ("kws.stop", "StopAction", OF_COMPONENT),
    ("kws.enable_model", "EnableModelAction", OF_MODEL),
    ("kws.disable_model", "DisableModelAction", OF_MODEL),
]:
    automation.register_action(name, namespace.class_(kind, automation.Action), schema, synchronous=True)(_parented)

for name, kind, schema in [
    ("kws.is_running", "IsRunningCondition", OF_COMPONENT),
    ("kws.model_is_enabled", "ModelIsEnabledCondition", OF_MODEL),
]:
    automation.register_condition(name, namespace.class_(kind, automation.Condition), schema)(_parented)
