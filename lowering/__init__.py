"""Graph to loop to npu: stages, schedules, tiles, buffers and addresses."""
