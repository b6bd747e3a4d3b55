"""A preload that gives any build of PyTorch a second device, as a vendor's plug-in would.

gradfuzz fuzz --engine torch --device lazy --preload examples/python/lazy_device.py
"""

import torch._lazy.ts_backend

torch._lazy.ts_backend.init()
