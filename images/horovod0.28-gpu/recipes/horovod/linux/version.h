// Gloo's ethtool probe for Linux 4.6 and later does not compile against current kernel headers.
#include_next <linux/version.h>
#undef LINUX_VERSION_CODE
#define LINUX_VERSION_CODE KERNEL_VERSION(4, 5, 0)
