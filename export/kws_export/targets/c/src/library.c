/* The whole library, for Arduino and PlatformIO. */
{% for source in sources %}
#include "../{{ source }}"
{% endfor %}
