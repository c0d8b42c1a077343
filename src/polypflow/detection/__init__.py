"""Polyp detection: YOLO-LAN and the default detector."""
