// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes the name of nvidia-peermem and does nothing, so that loading it can be tested without a GPU. */
#include <linux/errno.h>
#include <linux/module.h>

static int __init standin_init(void)
{
#ifdef STANDIN_STUB
	/* Like a driver built without the RDMA symbols: fail, and log no reason. */
	return -EINVAL;
#else
	return 0;
#endif
}

/* A module without an exit function cannot be unloaded. */
static void __exit standin_exit(void)
{
}

module_init(standin_init);
module_exit(standin_exit);

MODULE_DESCRIPTION("Test stand-in for nvidia-peermem");
MODULE_LICENSE("GPL");
/* This creates /sys/module/nvidia_peermem/version, which NCCL looks for. */
MODULE_VERSION("0.0.1");
