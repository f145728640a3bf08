"""Pretrained DINOv2 patch tokens under small heads: the encoder for photographs."""
