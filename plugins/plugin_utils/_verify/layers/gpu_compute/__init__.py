"""The layer `gpu_compute` tests each GPU's speed, arithmetic, memory and heat, and compares it with comparable GPUs."""
