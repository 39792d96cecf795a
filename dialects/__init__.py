"""The three levels of IR: `graph`, `loop` and `npu`."""
