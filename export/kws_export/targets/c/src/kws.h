/* Arduino and PlatformIO look for a library in src, which keeps them from building the programs beside it. */
#include "../kws.h"
