"""The emulated CNN Universal Machine, behind the `cnnum` backend."""
