"""Reads and writes models: ONNX, TFLite, and IR text with its weights file."""
