"""Bytes on disk to arrays and back: TFRecord framing, Example bytes, tables, compression. No Beam."""
