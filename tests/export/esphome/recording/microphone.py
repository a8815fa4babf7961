"""A microphone for ESPHome's host platform, which plays the files that it is told to."""

import esphome.codegen as cg
import esphome.config_validation as cv
from esphome.components import audio, microphone, ring_buffer

# Every microphone loads these two components, which ask for an ESP32 only for parts that the host leaves out.
ring_buffer.DEPENDENCIES.clear()
audio.CONFIG_SCHEMA = cv.Schema({})
audio.include_builtin_idf_component = audio.add_idf_component = lambda *_, **__: None

Recording = cg.esphome_ns.namespace("recording").class_("Recording", microphone.Microphone)


def _mono(config):
    audio.set_stream_limits(min_channels=1, max_channels=1, min_sample_rate=16000, max_sample_rate=16000)(config)
    return config


CONFIG_SCHEMA = cv.All(microphone.MICROPHONE_SCHEMA.extend({cv.GenerateID(): cv.declare_id(Recording)}), _mono)


async def to_code(config):
    await microphone.register_microphone(cg.new_Pvariable(config["id"]), config)
